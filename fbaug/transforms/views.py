"""The test, weak and strong views of AdaContrast, on a uint8 batch (N, 3, H, W), with a draw per image."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fbaug.images.pictures import Size
from fbaug.transforms.batch import chunks, gather_windows, host_rng, put_images_, send
from fbaug.transforms.color import color_jitter_, hue_turns, luma
from fbaug.transforms.geometry import gaussian_blur, resized_crop, transposed

JITTER_P, GREY_P, BLUR_P = 0.8, 0.2, 0.5
BLUR_SIGMA = (0.1, 2.0)  # in pixels of a 224 px view
NO_JITTER, JITTER = np.array([1, 1, 1, 0]), np.array([0.4, 0.4, 0.4, 0.1])  # brightness, contrast, saturation, hue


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
    (flipped,) = (rng.random(n) < flip_p).nonzero()
    put_images_(crops, flipped, crops.index_select(0, send(flipped, images.device)).flip(-1))
    return crops


@dataclass(frozen=True)
class MocoView:
    """MoCo v2's strong view: resized crop, colour jitter, grey, blur and flip; float in 0–1."""

    size: Size
    min_scale: float = 0.2
    flip_p: float = 0.5

    def __call__(self, images: Tensor) -> Tensor:
        rng = host_rng()
        views = images.new_empty(len(images), 3, *self.size, dtype=torch.float32)
        for out, part in chunks(views, images):
            self._view(rng, part, out)
        return views

    def _view(self, rng: np.random.Generator, images: Tensor, out: Tensor) -> None:
        n, _, height, width = images.shape
        flip, jitter, grey, blur = rng.random((4, n)) < [[self.flip_p], [JITTER_P], [GREY_P], [BLUR_P]]
        boxes = draw_boxes(rng, n, (height, width), self.min_scale)
        order = rng.random((n, 4)).argsort()

        # The crop sorts the images as the jitter needs them, and transposes them. The last step undoes both.
        places = np.where(jitter, hue_turns(order), 4).argsort(kind="stable")
        views = resized_crop(images, places, boxes[places], self.size, flip[places])
        if count := jitter.sum():
            factors = rng.uniform(NO_JITTER - JITTER, NO_JITTER + JITTER, (count, 4))
            color_jitter_(views[:count], factors, order[places[:count]])
        if grey.any():
            greyed = send(grey[places].nonzero()[0], out.device)
            views.index_copy_(0, greyed, luma(views.index_select(0, greyed)).expand(-1, 3, -1, -1))

        (blurred,), (sharp,) = blur[places].nonzero(), (~blur[places]).nonzero()
        if len(blurred):
            sigmas = rng.uniform(*BLUR_SIGMA, len(blurred)) * min(self.size) / 224
            put_images_(out, places[blurred], gaussian_blur(views, blurred, sigmas))
        if len(sharp):
            put_images_(out, places[sharp], transposed(views.index_select(0, send(sharp, views.device))))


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
