"""Rank-k and mAP by Market-1501's rules, without sorting the gallery.

All the metrics follow from the ranks of a query's true matches. A match's rank is one more than the number of
images ahead of it, so it is enough to find, for each wrong image, between which two matches it falls.
"""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fbaug.errors import UserError

JUNK = -1
CHUNK_SCORES = 1 << 25  # query-gallery pairs held at once, at 20 bytes each
CHUNK_QUERIES = {"cpu": 128, "cuda": 2048}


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
) -> Retrieval:
    """Rank the gallery (G, D) for each query (Q, D) by cosine, on the device of the features.

    Arguments are tensors or arrays. For each query, junk (id -1) and its own person on its own camera are dropped.
    Equal scores rank in the gallery's order.
    """
    queries, query_ids, query_cameras = _side("query", query_features, query_ids, query_cameras, None)
    gallery, gallery_ids, gallery_cameras = _side(
        "gallery", gallery_features, gallery_ids, gallery_cameras, queries.device
    )
    if queries.shape[1] != gallery.shape[1]:
        raise UserError(f"Query features have {queries.shape[1]} numbers and gallery features {gallery.shape[1]}")
    device = queries.device

    # The gallery sorted by person: a query's candidates are `count` entries from `first` on.
    sorted_ids, by_person = gallery_ids.sort()
    first = torch.searchsorted(sorted_ids, query_ids)
    count = (torch.searchsorted(sorted_ids, query_ids, right=True) - first) * (query_ids != JUNK)
    # In float64 the position fits below the last bit of a float32 score, and settles ties. Junk comes last.
    offsets = (torch.arange(len(gallery), device=device).double() * 2.0**-52).masked_fill(
        gallery_ids == JUNK, torch.inf
    )
    scales = -1 / gallery.norm(dim=1).clamp(min=1e-12)

    totals = torch.zeros(6, dtype=torch.float64, device=device)
    step = max(1, min(CHUNK_QUERIES.get(device.type, 128), CHUNK_SCORES // len(gallery)))
    for rows in count.argsort().split(step):  # queries with equally many candidates share a chunk
        slots = torch.arange(max(1, int(count[rows].max())), device=device)
        candidates = by_person[(first[rows, None] + slots).clamp(max=len(gallery) - 1)]  # (q, P)
        is_person = slots < count[rows, None]
        is_match = is_person & (gallery_cameras[candidates] != query_cameras[rows, None])
        distances = (F.normalize(queries[rows]) @ gallery.T).mul_(scales).double().add_(offsets)  # (q, G)
        totals += _sums(_match_ranks(distances, candidates, is_person, is_match), is_match.sum(dim=1))

    scored, *sums = totals.tolist()
    if not scored:
        raise UserError("No query has a match in the gallery: a match is the same person on another camera")
    rank1, rank5, rank10, trapezoid, plain = (100 * total / scored for total in sums)
    return Retrieval(rank1, rank5, rank10, trapezoid, plain, int(scored), len(queries) - int(scored))


def _match_ranks(distances: Tensor, candidates: Tensor, is_person: Tensor, is_match: Tensor) -> Tensor:
    """(q, P): the rank, from 1, of each query's best match, second best, and so on; then meaningless values."""
    own = distances.gather(1, candidates)
    matches = own.masked_fill(~is_match, torch.inf).sort().values
    ahead = torch.zeros(len(own), own.shape[1] + 1, dtype=torch.int64, device=own.device)
    # Count every image by the number of matches that it does not beat, then take the person's own images out again.
    places = torch.searchsorted(matches, distances, right=True)
    ahead.scatter_add_(1, places, ahead.new_ones(()).expand_as(places))
    ahead.scatter_add_(1, places.gather(1, candidates), -is_person.long())
    return (ahead[:, :-1] + 1).cumsum(dim=1)


def _sums(ranks: Tensor, matches: Tensor) -> Tensor:
    """Over a chunk's queries that have a match: their number, hits by rank 1, 5 and 10, and both average precisions."""
    hits = torch.arange(1, ranks.shape[1] + 1, device=ranks.device).double()
    weights = (hits <= matches[:, None]).double() / matches[:, None].clamp(min=1)
    precision = hits / ranks
    before = torch.where(ranks == 1, 1, (hits - 1) / (ranks - 1).clamp(min=1))
    found = [((matches > 0) & (ranks[:, 0] <= k)).sum() for k in (1, 5, 10)]
    return torch.stack(
        [(matches > 0).sum(), *found, (weights * (before + precision) / 2).sum(), (weights * precision).sum()]
    )


def _side(
    name: str, features: Any, ids: Any, cameras: Any, device: torch.device | None
) -> tuple[Tensor, Tensor, Tensor]:
    features = torch.as_tensor(features, device=device).float()
    ids, cameras = (torch.as_tensor(values, device=features.device).long().contiguous() for values in (ids, cameras))
    if features.ndim != 2 or not features.numel() or not ids.shape == cameras.shape == features.shape[:1]:
        shapes = ", ".join(str(tuple(values.shape)) for values in (features, ids, cameras))
        raise UserError(f"The {name} needs features (N, D), ids (N,) and cameras (N,) with N > 0, not {shapes}")
    if not features.sum(dim=1).isfinite().all():
        raise UserError(f"The {name} features hold NaN or infinity")
    return features, ids, cameras
