"""The test, weak and strong views of AdaContrast, on a uint8 batch (N, 3, H, W), with a draw per image."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fbaug.pictures import Size
from fbaug.transforms.batch import chunks, gather_windows, host_rng, per_choice
from fbaug.transforms.color import color_jitter, luma
from fbaug.transforms.geometry import gaussian_blur, resized_crop

JITTER_P, GREY_P, BLUR_P = 0.8, 0.2, 0.5
GREY, BLUR = 1, 2  # bits of a choice


def center_view(batch: Tensor, size: Size) -> Tensor:
    """The test view: the centre of images or masks."""
    top, left = (round((full - part) / 2) for full, part in zip(batch.shape[-2:], size, strict=True))
    return batch[..., top : top + size[0], left : left + size[1]]


def weak_view(images: Tensor, size: Size, flip_p: float = 0.5) -> Tensor:
    """A random crop and a flip; uint8."""
    rng = host_rng()
    n, channels, height, width = images.shape
    corners = rng.integers(height - size[0] + 1, size=n) * width + rng.integers(width - size[1] + 1, size=n)
    crops = images.new_empty(n, channels, *size)
    gather_windows(images, np.arange(n), corners[:, None, None], crops)
    return per_choice(rng.random(n) < flip_p, crops, lambda group, _: group.flip(-1))


@dataclass(frozen=True)
class MocoView:
    """MoCo v2's strong view: resized crop, colour jitter, grey, blur and flip; float in 0–1."""

    size: Size
    min_scale: float = 0.2
    flip_p: float = 0.5

    def __call__(self, images: Tensor) -> Tensor:
        views = images.new_empty(len(images), 3, *self.size[::-1], dtype=torch.float32)
        for part in chunks(views):
            views[part] = self._transposed_view(images[part])
        return views.mT

    def _transposed_view(self, images: Tensor) -> Tensor:
        # The crop leaves its pixels transposed in memory. What follows treats both axes alike, so it works on them so.
        rng = host_rng()
        n, _, height, width = images.shape
        pixel = min(self.size) / 224  # the blur is given in pixels of a 224 px view

        def grey_and_blur(group: Tensor, choice: int) -> Tensor:
            changed = luma(group) if choice & GREY else group
            if choice & BLUR:
                changed = gaussian_blur(changed, rng.uniform(0.1, 2.0, len(group)) * pixel, math.ceil(6 * pixel))
            return changed.expand_as(group)

        flip, jitter, grey, blur = rng.random((4, n)) < [[self.flip_p], [JITTER_P], [GREY_P], [BLUR_P]]
        boxes = draw_boxes(rng, n, (height, width), self.min_scale)
        factors = rng.uniform([0.6, 0.6, 0.6, -0.1], [1.4, 1.4, 1.4, 0.1], (n, 4))
        views = resized_crop(images.float().mul_(1 / 255), boxes, self.size, flip).mT
        views = color_jitter(views, factors, rng.random((n, 4)).argsort(), jitter)
        return per_choice(grey * GREY + blur * BLUR, views, grey_and_blur)


def draw_boxes(rng: np.random.Generator, n: int, size: Size, min_scale: float) -> np.ndarray:
    """Boxes (n, 4: top, left, height, width) as `RandomResizedCrop` draws them: the first of ten tries that fits."""
    areas = math.prod(size) * rng.uniform(min_scale, 1, (n, 10))
    ratios = np.exp(rng.uniform(math.log(3 / 4), math.log(4 / 3), (n, 10)))
    return place_boxes(rng, np.sqrt(areas / ratios), np.sqrt(areas * ratios), size, fallback=size)


def place_boxes(
    rng: np.random.Generator, heights: np.ndarray, widths: np.ndarray, size: Size, fallback: Size
) -> np.ndarray:
    """Of each image's tries (n, tries) take the first that fits into `size`, and place it uniformly."""
    tries = np.stack([heights, widths], axis=-1).round().astype(np.int64)
    fits = (tries.min(axis=-1) > 0) & (tries[..., 0] <= size[0]) & (tries[..., 1] <= size[1])
    sides = np.where(fits.any(axis=1, keepdims=True), tries[np.arange(len(tries)), fits.argmax(axis=1)], fallback)
    return np.concatenate([rng.integers(np.subtract(size, sides) + 1), sides], axis=1)
