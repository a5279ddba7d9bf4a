"""The layers that `recipe=improved` puts after a ReID backbone."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def pool_parts(maps: Tensor, stripes: int, power: float) -> Tensor:
    """Feature maps (N, C, H, W) -> (N, (1 + stripes) * C): the whole map, then each horizontal stripe from the top.

    Each part is a generalised mean (Radenović et al., 2018), which nears the maximum as `power` grows.
    """
    rows = maps.clamp(min=1e-6).pow(power).mean(dim=3)
    parts = torch.cat([F.adaptive_avg_pool1d(rows, count) for count in (1, stripes) if count], dim=2)
    return parts.pow(1 / power).transpose(1, 2).flatten(1)


class CosineClassifier(nn.Module):
    """One direction for each class, in each of the equal `parts` of a feature."""

    def __init__(self, feature_size: int, classes: int, parts: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.01 * torch.randn(parts, classes, feature_size // parts))

    def cosines(self, features: Tensor) -> Tensor:
        """(N, classes, parts)."""
        parts = F.normalize(features.unflatten(1, (len(self.weight), -1)), dim=2)
        return torch.einsum("npd,pcd->ncp", parts, F.normalize(self.weight, dim=2))

    def forward(self, features: Tensor) -> Tensor:
        return self.cosines(features).mean(dim=2)
