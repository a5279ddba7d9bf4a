"""The layers that `recipe=improved` puts after a ReID backbone."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def generalised_mean(maps: Tensor, power: float) -> Tensor:
    """Feature maps (N, C, H, W) -> (N, C). It nears the maximum as `power` grows (Radenović et al., 2018)."""
    return maps.clamp(min=1e-6).pow(power).mean(dim=(2, 3)).pow(1 / power)


class CosineClassifier(nn.Module):
    """The cosine between a feature and each class's direction."""

    def __init__(self, feature_size: int, classes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.01 * torch.randn(classes, feature_size))

    def forward(self, features: Tensor) -> Tensor:
        return F.linear(F.normalize(features), F.normalize(self.weight))
