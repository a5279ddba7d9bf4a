"""Rank-k and mAP by Market-1501's rules, without sorting the gallery.

All the metrics follow from the ranks of a query's true matches. The gallery is counted into narrow bins of distance,
and only the few images that share a bin with a match are sorted.
"""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fbaug.errors import UserError

JUNK = -1
NO_MATCH = "No query has a match in the gallery: a match is the same person on another camera"
MAX_BINS = 1 << 14
CHUNK_SCORES = 1 << 25  # query-gallery pairs held at once, at about 25 bytes each
CACHED_SCORES, CPU_QUERIES = 1 << 20, 64  # the CPU is fastest on small chunks, as long as they have enough rows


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

    (kept,) = (gallery_ids != JUNK).nonzero().T
    if not len(kept):
        raise UserError(NO_MATCH)
    gallery, gallery_ids, gallery_cameras = gallery.index_select(0, kept), gallery_ids[kept], gallery_cameras[kept]
    gallery /= gallery.norm(dim=1, keepdim=True).clamp(min=1e-12)
    sorted_ids, by_person = gallery_ids.sort()

    totals = torch.zeros(6, dtype=torch.float64, device=queries.device)
    step = max(1, CHUNK_SCORES // len(gallery))
    step = min(step, max(CPU_QUERIES, CACHED_SCORES // len(gallery))) if queries.is_cpu else step
    last = min(MAX_BINS, len(gallery) + 2)  # the bin for what is dropped
    for features, ids, cameras in zip(*(part.split(step) for part in (queries, query_ids, query_cameras)), strict=True):
        distances = _products(-F.normalize(features), gallery)  # (q, G), from -1 to 1
        bins = distances.mul(last / 2 - 1).add_(last / 2).to(torch.int64, memory_format=torch.contiguous_format)
        # The row and column of each image of a query's own person. Those from its own camera are dropped.
        firsts, ends = (torch.searchsorted(sorted_ids, ids, right=right) for right in (False, True))
        rows = torch.repeat_interleave(ends - firsts)
        cols = by_person[firsts[rows] + _count_within(rows) - 1]
        bins[rows, cols] = bins[rows, cols].masked_fill(cameras[rows] == gallery_cameras[cols], last)
        rows, cols, ranks = _rank_near(distances, bins, last, rows, cols)
        is_match = ids[rows] == gallery_ids[cols]
        totals += _sums(rows[is_match], ranks[is_match])

    scored, *sums = totals.tolist()
    if not scored:
        raise UserError(NO_MATCH)
    rank1, rank5, rank10, trapezoid, plain = (100 * total / scored for total in sums)
    return Retrieval(rank1, rank5, rank10, trapezoid, plain, int(scored), len(queries) - int(scored))


def _products(queries: Tensor, gallery: Tensor) -> Tensor:
    """`queries @ gallery.T`. On AMD processors torch's convolution does this nearly twice as fast as its BLAS."""
    if not queries.is_cpu:
        return queries @ gallery.T
    pixels = gallery[None, :, None].permute(0, 3, 1, 2)  # (1, D, G, 1), channels last
    return F.conv2d(pixels, queries[:, :, None, None])[0, :, :, 0]


def _rank_near(distances: Tensor, bins: Tensor, last: int, rows: Tensor, cols: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Row, column and rank (from 1) of each image that shares a bin with one at `rows`, `cols`; by row, best first."""
    is_near = torch.zeros(len(bins), last + 1, dtype=torch.bool, device=bins.device)
    is_near[rows, bins[rows, cols]] = True
    is_near[:, last] = False
    one = torch.ones((), dtype=torch.int32, device=bins.device)
    counts = one.new_zeros(is_near.shape).scatter_add_(1, bins, one.expand_as(bins))
    others_ahead = counts.mul_(~is_near).cumsum(dim=1, dtype=torch.int32)

    rows, cols = is_near.gather(1, bins).nonzero().T
    cols = cols[(distances[rows, cols].double() + 4 * rows).argsort(stable=True)]  # each row keeps its stretch
    return rows, cols, others_ahead[rows, bins[rows, cols]] + _count_within(rows)


def _count_within(rows: Tensor) -> Tensor:
    """For sorted row numbers: 1, 2, 3, ... along each row."""
    sizes = rows.bincount()
    return torch.arange(1, len(rows) + 1, device=rows.device) - (sizes.cumsum(0) - sizes)[rows]


def _sums(rows: Tensor, ranks: Tensor) -> Tensor:
    """From the ranks of all matches: the queries that have any, those with one by rank 1, 5 and 10, and both APs."""
    hits, weights = _count_within(rows).double(), 1 / rows.bincount().double()[rows]
    precision = hits / ranks
    before = torch.where(ranks == 1, 1, (hits - 1) / (ranks - 1).clamp(min=1))
    found = [(ranks[hits == 1] <= k).sum() for k in (torch.inf, 1, 5, 10)]
    return torch.stack([*found, (weights * (before + precision) / 2).sum(), (weights * precision).sum()])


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
