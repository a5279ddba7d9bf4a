"""Resized crops and blurs of a batch (N, C, H, W), with parameters for each image."""

import numpy as np
from torch import Tensor

from fbaug.images.pictures import Size
from fbaug.transforms.kernels import Taps, filter_separably
from fbaug.transforms.pixels import full_scale


def resized_crop(images: Tensor, boxes: np.ndarray, size: Size, flips: np.ndarray) -> Tensor:
    """Cut out `boxes` (N, 4: top, left, height, width), resize them to `size` and mirror those that `flips` marks.

    The resize is bilinear, with antialiasing. The result is floats in 0–1.
    """
    top, left, height, width = boxes.T
    rows, row_weights = _resize_taps(top, height, size[0], flips=False)
    vertical = rows, row_weights / full_scale(images)
    horizontal = _resize_taps(left, width, size[1], flips)
    return filter_separably(images.float(), vertical, horizontal)


def gaussian_blur(images: Tensor, sigmas: np.ndarray) -> Tensor:
    """Blur each float image with its own σ, out to 3σ and reflecting at the borders."""
    radii = np.ceil(3 * sigmas)[:, None, None]
    radius = int(radii.max())
    offsets = np.arange(-radius, radius + 1)
    kernels = np.exp(-0.5 * (offsets / sigmas[:, None, None]) ** 2)
    kernels *= (np.abs(offsets) <= radii) & (kernels > 1e-8)  # denormal numbers are slow
    kernels /= kernels.sum(axis=-1, keepdims=True)

    def taps(length: int) -> Taps:
        reflected = np.pad(np.arange(length), radius, mode="reflect")
        return reflected[np.arange(length)[None, :, None] + (offsets + radius)], kernels

    return filter_separably(images, taps(images.shape[2]), taps(images.shape[3]))


def _resize_taps(start: np.ndarray, length: np.ndarray, size: int, flips: np.ndarray | bool) -> Taps:
    """A triangle filter from each image's stretch of `length` lines to `size` lines."""
    steps = np.arange(size, dtype=np.float32) + 0.5
    scale = (length / size).astype(np.float32)[:, None]
    centres = np.where(np.reshape(flips, (-1, 1)), steps[::-1], steps) * scale - 0.5
    reach = np.maximum(scale, 1)  # shrinking widens the triangle: that is the antialiasing
    # Taps come first while they are computed, because NumPy is slow along a short last axis.
    lines = np.floor(centres - reach) + np.arange(1, np.ceil(2 * reach.max()) + 1, dtype=np.float32)[:, None, None]
    inside = lines.clip(0, length.astype(np.float32)[:, None] - 1)
    weights = np.maximum(1 - np.abs(lines - centres) / reach, 0) * (lines == inside)
    weights /= weights.sum(axis=0)
    return (inside.astype(np.int32) + start[:, None].astype(np.int32)).transpose(1, 2, 0), weights.transpose(1, 2, 0)
