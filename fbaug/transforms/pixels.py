"""From pixel values to a network's input."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def full_scale(images: Tensor) -> int:
    """The value of white: 255 for uint8 and 1 for floats."""
    return 1 if images.is_floating_point() else 255


class Normalize(nn.Module):
    """uint8 or 0–1 float (N, 3, H, W) -> standardised float32 in channels-last memory."""

    def __init__(self, mean: Sequence[float] = IMAGENET_MEAN, std: Sequence[float] = IMAGENET_STD) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.tensor(mean).view(3, 1, 1), persistent=False)
        self.std = nn.Buffer(torch.tensor(std).view(3, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        scaled = images.to(torch.float32, copy=True).mul_(1 / (self.std * full_scale(images)))
        return scaled.sub_(self.mean / self.std).contiguous(memory_format=torch.channels_last)
