"""k-reciprocal re-ranking (Zhong et al., 2017). Its sets are rows of sparse matrices, so memory grows linearly."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from fbaug.models.similarity import products
from fbaug.system.joining import join, join_each

K1, K2, LAMBDA = 20, 6, 0.3  # the paper's values for Market-1501
OVERLAP = 2 / 3
PAIRS_AT_ONCE = 1 << 13


def reranked_distances(queries: Tensor, gallery: Tensor) -> Iterator[np.ndarray]:
    """For each unit query in turn, its distance to each unit feature of the gallery (equation 12)."""
    points = torch.cat([queries, gallery])
    ranking, farthest = _ranking(points)
    encodings = _encode(_expanded_sets(ranking), points, farthest)
    nearby = _as_sets(ranking[:, :K2])
    encodings = nearby @ encodings / min(K2, len(points))  # local query expansion, equation 11
    holders = encodings[len(queries) :].T.tocsr()  # for each point, the gallery's images whose encoding has it

    cosines = (row for chunk in products(queries, gallery) for row in chunk.cpu().numpy())
    for query, cosine in enumerate(cosines):
        own = slice(*encodings.indptr[query : query + 2])
        others = holders[encodings.indices[own]]
        smaller = np.minimum(others.data, encodings.data[own].repeat(np.diff(others.indptr)))
        intersection = np.bincount(others.indices, smaller, minlength=len(gallery))
        jaccard = 1 - intersection / (2 - intersection)  # equation 10; each encoding sums to 1
        original = _squared_distance(cosine) / farthest[query]
        yield (1 - LAMBDA) * jaccard + LAMBDA * original


def _squared_distance(cosine: np.ndarray) -> np.ndarray:
    return 2 - 2 * cosine


def _ranking(points: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Each point, followed by its K1 nearest; and its distance to the farthest, by which the authors' code scales."""

    def chunks() -> Iterator[tuple[Tensor, Tensor]]:
        start = 0
        for cosines in products(points, points):
            least = cosines.amin(dim=1)
            cosines.diagonal(start).fill_(torch.inf)  # first even among copies of itself
            yield cosines.topk(min(K1 + 1, len(points))).indices, least
            start += len(cosines)

    nearest, least_cosines = (whole.cpu().numpy() for whole in join_each(chunks(), len(points)))
    return nearest, _squared_distance(least_cosines).clip(min=1e-6)


def _as_sets(members: np.ndarray) -> csr_array:
    """From the members (N, k) of each point's set to a matrix (N, N) of zeros and ones."""
    count, size = members.shape
    owners = np.arange(count).repeat(size)
    return csr_array((np.ones(members.size, np.float32), (owners, members.ravel())), shape=(count, count))


def _reciprocal_sets(ranking: np.ndarray, k: int) -> csr_array:
    """R(p, k): the k nearest of p that also have p among their k nearest (equation 3)."""
    near = _as_sets(ranking[:, : k + 1])
    return near * near.T


def _expanded_sets(ranking: np.ndarray) -> csr_array:
    """R*(p, k): R(p, k), and R(q, k/2) for each q in it whose set lies mostly within it (equation 4)."""
    whole, half = _reciprocal_sets(ranking, K1), _reciprocal_sets(ranking, round(K1 / 2))
    shared = ((whole @ half.T) * whole).tocsr()  # at (p, q): the size of R(p, k) ∩ R(q, k/2)
    shared.data = (shared.data > OVERLAP * half.sum(axis=1, dtype=np.float64)[shared.indices]).astype(np.float32)
    return whole + shared @ half


def _encode(sets: csr_array, points: Tensor, farthest: np.ndarray) -> csr_array:
    """Each member of a set weighs exp(-distance) (equation 7), and each set sums to 1."""
    owners, members = sets.nonzero()
    pairs = torch.from_numpy(np.stack([owners, members], axis=1)).to(points.device, torch.int64)
    parts = ((points[some[:, 0]] * points[some[:, 1]]).sum(dim=1) for some in pairs.split(PAIRS_AT_ONCE))
    cosines = join(parts, len(pairs))
    weights = np.exp(-_squared_distance(cosines.cpu().numpy()) / farthest[owners])
    totals = np.bincount(owners, weights)
    return csr_array((weights / totals[owners], (owners, members)), shape=sets.shape)
