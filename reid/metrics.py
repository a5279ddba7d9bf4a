"""Rank-k and mAP by Market-1501's rules. All of them follow from the ranks of each query's true matches."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fbaug.errors import UserError
from fbaug.models.similarity import products

JUNK = -1
NO_MATCH = "No query has a match in the gallery: a match is the same person on another camera"


@dataclass(frozen=True)
class Retrieval:
    """Percentages over the queries that have a match."""

    rank1: float
    rank5: float
    rank10: float
    map: float  # the trapezoid form of Market's own script, which the paper reports
    map_plain: float  # the mean precision at the hits, as torchreid and fast-reid report it
    queries: int  # scored
    unmatched: int  # left out: their person is on no other camera in the gallery


@torch.no_grad()
def evaluate(
    query_features: Any,
    query_ids: Any,
    query_cameras: Any,
    gallery_features: Any,
    gallery_ids: Any,
    gallery_cameras: Any,
    *,
    rerank: bool = False,
) -> Retrieval:
    """Rank the gallery (G, D) for each query (Q, D) by cosine, on the device of the features.

    Arguments are tensors or arrays. For each query, junk (id -1) and its own person on its own camera are dropped.
    Equal scores rank in the gallery's order. With `rerank`, k-reciprocal re-ranking takes the cosine's place.
    """
    queries, query_ids, query_cameras = _side("query", query_features, query_ids, query_cameras, None)
    gallery, gallery_ids, gallery_cameras = _side(
        "gallery", gallery_features, gallery_ids, gallery_cameras, queries.device
    )
    if queries.shape[1] != gallery.shape[1]:
        raise UserError(f"Query features have {queries.shape[1]} numbers and gallery features {gallery.shape[1]}")

    (kept,) = (gallery_ids != JUNK).nonzero()
    if not len(kept):
        raise UserError(NO_MATCH)
    gallery, gallery_ids, gallery_cameras = gallery[kept], gallery_ids[kept], gallery_cameras[kept]
    gallery /= gallery.norm(dim=1, keepdim=True).clamp(min=1e-12)

    measure = _reranked_distances if rerank else _distances
    ranks = []
    for query, distances in enumerate(measure(F.normalize(queries), gallery)):
        (of_person,) = (gallery_ids == query_ids[query]).nonzero()
        is_own_camera = gallery_cameras[of_person] == query_cameras[query]
        distances[of_person[is_own_camera]] = np.inf
        if len(matches := of_person[~is_own_camera]):
            ranks.append(_ranks(matches, distances))
    if not ranks:
        raise UserError(NO_MATCH)
    return _summary(ranks, unmatched=len(queries) - len(ranks))


def _distances(queries: Tensor, gallery: Tensor) -> Iterator[np.ndarray]:
    """For each unit query in turn, minus its cosine with each unit feature of the gallery."""
    for scores in products(-queries, gallery):
        yield from scores.cpu().numpy()


def _reranked_distances(queries: Tensor, gallery: Tensor) -> Iterator[np.ndarray]:
    from reid.reranking import reranked_distances  # SciPy changes the warning filters when it is imported

    return reranked_distances(queries, gallery)


def _ranks(matches: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """The ranks of the gallery's rows `matches`, from 1 and in rising order."""
    own = distances[matches]
    in_order = np.sort(distances)
    ahead = in_order.searchsorted(own)
    for tied in np.flatnonzero(in_order.searchsorted(own, "right") > ahead + 1):
        ahead[tied] += np.count_nonzero(distances[: matches[tied]] == own[tied])
    return np.sort(ahead) + 1


def _summary(ranks_by_query: list[np.ndarray], unmatched: int) -> Retrieval:
    first_ranks = np.array([ranks[0] for ranks in ranks_by_query])
    rank1, rank5, rank10 = (100 * float(np.mean(first_ranks <= k)) for k in (1, 5, 10))

    counts = np.array([len(ranks) for ranks in ranks_by_query])
    ranks = np.concatenate(ranks_by_query)
    hits = np.concatenate([np.arange(1, count + 1) for count in counts])  # up to and with each match
    precision = hits / ranks
    precision_before = np.where(ranks == 1, 1, (hits - 1) / np.maximum(ranks - 1, 1))
    weights = 1 / counts.repeat(counts)  # so that each query counts alike
    trapezoid = 100 * float(np.average((precision_before + precision) / 2, weights=weights))
    plain = 100 * float(np.average(precision, weights=weights))
    return Retrieval(rank1, rank5, rank10, trapezoid, plain, len(ranks_by_query), unmatched)


def _side(
    name: str, features: Any, ids: Any, cameras: Any, device: torch.device | None
) -> tuple[Tensor, np.ndarray, np.ndarray]:
    features = torch.as_tensor(features, device=device).float()
    ids, cameras = (torch.as_tensor(values).long().cpu().numpy() for values in (ids, cameras))
    if features.ndim != 2 or not features.numel() or not ids.shape == cameras.shape == features.shape[:1]:
        shapes = ", ".join(str(tuple(values.shape)) for values in (features, ids, cameras))
        raise UserError(f"The {name} needs features (N, D), ids (N,) and cameras (N,) with N > 0, not {shapes}")
    if not features.sum(dim=1).isfinite().all():
        raise UserError(f"The {name} features hold NaN or infinity")
    return features, ids, cameras
