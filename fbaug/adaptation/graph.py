"""The graph of nearest neighbours among images, and label propagation over it (Zhou et al., 2004)."""

import warnings

import torch
import torch.nn.functional as F
from torch import Tensor

from fbaug.models.similarity import nearest

COSINE_POWER = 3  # of an edge's weight, as in Iscen et al. (2019)
STEPS = 60  # of the propagation; 0.95 to this power is 0.05


def centred(features: Tensor) -> Tensor:
    """Unit features (N, D), less what all images have in common."""
    return F.normalize(features - features.mean(dim=0))


def neighbour_graph(points: Tensor, neighbours: int) -> Tensor:
    """The sparse matrix D^-½ A D^-½ (N, N), where A joins each unit point and its nearest others, both ways."""
    count = len(points)
    cosines, others = nearest(points, points, min(neighbours + 1, count))  # each finds itself too
    own = torch.arange(count, device=points.device)[:, None].expand_as(others)
    weights = cosines.clamp(min=0).pow(COSINE_POWER) * (others != own)

    starts = torch.cat([own.flatten(), others.flatten()])
    ends = torch.cat([others.flatten(), own.flatten()])
    weights = weights.flatten().repeat(2)
    degrees = weights.new_zeros(count).index_add_(0, starts, weights).clamp(min=1e-12)
    normalised = weights / (degrees[starts] * degrees[ends]).sqrt()
    with warnings.catch_warnings(action="ignore"):  # torch calls its compressed layout a beta
        edges = torch.sparse_coo_tensor(torch.stack([starts, ends]), normalised, (count, count), check_invariants=False)
        return edges.coalesce().to_sparse_csr()


def propagate(graph: Tensor, seeds: Tensor, reach: float) -> Tensor:
    """Spread scores (N, classes) along the edges. At each step an image takes this `reach` from its neighbours."""
    scores = seeds
    for _ in range(STEPS):
        scores = reach * (graph @ scores) + (1 - reach) * seeds
    return scores
