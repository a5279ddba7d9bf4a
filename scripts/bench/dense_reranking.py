"""k-reciprocal re-ranking (Zhong et al., 2017) with dense matrices and plain loops: the reference for fbaug's."""

import numpy as np


def reranked(queries: np.ndarray, gallery: np.ndarray, k1: int = 20, k2: int = 6, share: float = 0.3) -> np.ndarray:
    """The distances (Q, G) of unit features."""
    points = np.concatenate([queries, gallery])
    distances = 2 - 2 * points @ points.T
    distances /= distances.max(axis=1, keepdims=True)
    ranking = np.argsort(distances, axis=1)[:, : k1 + 1].copy()

    def reciprocal(point: int, k: int) -> set[int]:
        near = ranking[point, : k + 1]
        return set(near[(ranking[near, : k + 1] == point).any(axis=1)].tolist())

    encodings = np.zeros_like(distances)
    for point in range(len(points)):
        own = reciprocal(point, k1)
        members = set(own)
        for other in own:
            theirs = reciprocal(other, round(k1 / 2))
            if len(theirs & own) > 2 / 3 * len(theirs):
                members |= theirs
        weights = np.exp(-distances[point, sorted(members)])
        encodings[point, sorted(members)] = weights / weights.sum()
    expanded = np.stack([encodings[near[:k2]].mean(axis=0) for near in ranking])

    jaccard = np.zeros((len(queries), len(gallery)), np.float32)
    by_member = expanded[len(queries) :].T.copy()
    for query, encoding in enumerate(expanded[: len(queries)]):
        (held,) = encoding.nonzero()
        intersection = np.minimum(encoding[held, None], by_member[held]).sum(axis=0)
        jaccard[query] = 1 - intersection / (2 - intersection)
    return (1 - share) * jaccard + share * distances[: len(queries), len(queries) :]
