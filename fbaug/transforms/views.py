"""The test, weak and strong views of AdaContrast, on a uint8 batch (N, 3, H, W), with a draw per image."""

import math
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from fbaug.images.pictures import Size
from fbaug.transforms.color import color_jitter_, luma
from fbaug.transforms.geometry import gaussian_blur, resized_crop
from fbaug.transforms.kernels import change_some_, crop, in_chunks
from fbaug.transforms.sampling import host_rng, permutations, place_boxes

JITTER_P, GREY_P, BLUR_P = 0.8, 0.2, 0.5
BLUR_SIGMA = (0.1, 2.0)  # in pixels of a 224 px view
JITTER_LOW, JITTER_HIGH = (0.6, 0.6, 0.6, -0.1), (1.4, 1.4, 1.4, 0.1)  # brightness, contrast, saturation, hue


def center_view(batch: Tensor, size: Size) -> Tensor:
    """The test view: the centre of images or masks."""
    top, left = (round((full - part) / 2) for full, part in zip(batch.shape[-2:], size, strict=True))
    return batch[..., top : top + size[0], left : left + size[1]]


def weak_view(images: Tensor, size: Size, flip_p: float = 0.5) -> Tensor:
    """A random crop and a flip; uint8."""
    rng = host_rng()
    count, _, height, width = images.shape
    tops = rng.integers(height - size[0] + 1, size=count)
    lefts = rng.integers(width - size[1] + 1, size=count)
    is_flipped = rng.random(count) < flip_p

    views = crop(images, tops, lefts, size)
    change_some_(views, is_flipped, lambda some: some.flip(-1))
    return views


@dataclass(frozen=True)
class MocoView:
    """MoCo v2's strong view: resized crop and flip, colour jitter, grey and blur; float in 0–1."""

    size: Size
    min_scale: float = 0.2
    flip_p: float = 0.5

    def __call__(self, images: Tensor) -> Tensor:
        return in_chunks(self._view, images)

    def _view(self, images: Tensor) -> Tensor:
        rng = host_rng()
        count, _, height, width = images.shape
        boxes = draw_boxes(rng, count, (height, width), self.min_scale)
        is_flipped = rng.random(count) < self.flip_p
        is_jittered = rng.random(count) < JITTER_P
        factors = rng.uniform(JITTER_LOW, JITTER_HIGH, (count, 4))
        orders = permutations(rng, count, 4)
        is_grey = rng.random(count) < GREY_P
        is_blurred = rng.random(count) < BLUR_P
        sigmas = rng.uniform(*BLUR_SIGMA, count) * min(self.size) / 224

        views = resized_crop(images, boxes, self.size, is_flipped)
        color_jitter_(views, is_jittered, factors, orders)
        change_some_(views, is_grey, luma)
        change_some_(views, is_blurred, gaussian_blur, sigmas)
        return views


def draw_boxes(rng: np.random.Generator, count: int, size: Size, min_scale: float) -> np.ndarray:
    """Boxes (N, 4: top, left, height, width) as `RandomResizedCrop` draws them: the first of ten tries that fits."""
    areas = math.prod(size) * rng.uniform(min_scale, 1, (count, 10))
    ratios = np.exp(rng.uniform(math.log(3 / 4), math.log(4 / 3), (count, 10)))
    return place_boxes(rng, np.sqrt(areas / ratios), np.sqrt(areas * ratios), size, fallback=size)
