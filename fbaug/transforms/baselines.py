"""The baselines of Table 4, on a uint8 batch (N, 3, H, W): one rectangle an image is erased or turned grey."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fbaug.system.transfer import send
from fbaug.transforms.color import luma
from fbaug.transforms.kernels import inside_boxes, where
from fbaug.transforms.pixels import IMAGENET_MEAN
from fbaug.transforms.sampling import host_rng, place_boxes

AREA = (0.02, 0.4)
ASPECT = (0.3, 1 / 0.3)
TRIES = 20


def draw_rectangles(images: Tensor, p: float) -> Tensor:
    """Bool (N, H, W): with probability `p` a rectangle, as Zhong et al. (2020) draw it."""
    rng = host_rng()
    count, _, height, width = images.shape
    areas = height * width * rng.uniform(*AREA, (count, TRIES))
    aspects = rng.uniform(*ASPECT, (count, TRIES))
    boxes = place_boxes(rng, np.sqrt(areas * aspects), np.sqrt(areas / aspects), (height, width), fallback=(0, 0))
    boxes[rng.random(count) >= p] = 0
    return inside_boxes(boxes, (height, width), images.device)


@dataclass(frozen=True)
class RandomErasing:
    """Fill a rectangle with ImageNet's mean colour (Zhong et al., 2020)."""

    p: float = 0.5

    def __call__(self, images: Tensor) -> Tensor:
        mean = send(np.rint(np.multiply(IMAGENET_MEAN, 255)).astype(np.uint8), images.device)
        return where(draw_rectangles(images, self.p), mean.view(3, 1, 1), images.clone())


@dataclass(frozen=True)
class RandomGrayscale:
    """Turn a rectangle grey (Gong et al., 2021)."""

    p: float = 0.5

    def __call__(self, images: Tensor) -> Tensor:
        grey = luma(images.float()).round_().to(torch.uint8)
        return where(draw_rectangles(images, self.p), grey, images.clone())
