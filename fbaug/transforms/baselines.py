"""The baselines of Table 4, on a uint8 batch (N, 3, H, W): one rectangle an image is erased or turned grey."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fbaug.transforms.batch import host_rng, restore_, send
from fbaug.transforms.color import luma
from fbaug.transforms.pixels import IMAGENET_MEAN
from fbaug.transforms.views import place_boxes

AREA = (0.02, 0.4)
ASPECT = (0.3, 1 / 0.3)
TRIES = 20


def draw_rectangles(images: Tensor, p: float) -> Tensor:
    """uint8 (N, 1, H, W): with probability `p` a rectangle, as Zhong et al. (2020) draw it."""
    rng = host_rng()
    n, _, height, width = images.shape
    areas = height * width * rng.uniform(*AREA, (n, TRIES))
    aspects = rng.uniform(*ASPECT, (n, TRIES))
    boxes = place_boxes(rng, np.sqrt(areas * aspects), np.sqrt(areas / aspects), (height, width), fallback=(0, 0))
    top, left, box_height, box_width = (boxes * (rng.random((n, 1)) < p)).T[..., None]
    rows = (top <= np.arange(height)) & (np.arange(height) < top + box_height)
    cols = (left <= np.arange(width)) & (np.arange(width) < left + box_width)
    inside = send(rows, images.device)[:, None, :, None] & send(cols, images.device)[:, None, None, :]
    return inside.view(torch.uint8)


@dataclass(frozen=True)
class RandomErasing:
    """Fill a rectangle with ImageNet's mean colour (Zhong et al., 2020)."""

    p: float = 0.5

    def __call__(self, images: Tensor) -> Tensor:
        mean = send(np.rint(np.multiply(IMAGENET_MEAN, 255)).astype(np.uint8), images.device)
        return restore_(images.clone(), mean.view(3, 1, 1), draw_rectangles(images, self.p))


@dataclass(frozen=True)
class RandomGrayscale:
    """Turn a rectangle grey (Gong et al., 2021)."""

    p: float = 0.5

    def __call__(self, images: Tensor) -> Tensor:
        grey = luma(images.float()).round_().to(torch.uint8)
        return restore_(images.clone(), grey, draw_rectangles(images, self.p))
