"""Resized crops and blurs of some images of a batch (N, C, H, W), with parameters for each. Results are transposed.

Both are separable filters, and a filter along one axis is a weighted sum of a few pixel rows: `embedding_bag`, which
can take them from any image at no cost. The second axis is filtered after a transposition, which is not undone.
"""

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from fbaug.transforms.batch import send
from fbaug.transforms.pixels import full_scale

Taps = tuple[np.ndarray, np.ndarray]  # the input rows and their weights for each output row, both (n, rows, taps)


def resized_crop(
    images: Tensor, which: np.ndarray, boxes: np.ndarray, size: tuple[int, int], flips: np.ndarray
) -> Tensor:
    """Cut `boxes` (n, 4: top, left, height, width) from `images[which]`, resize them to `size` bilinearly with
    antialiasing, and flip. Returns floats in 0–1, (n, C, width, height).
    """
    top, left, height, width = boxes.T
    return _filter(images, which, _resize_taps(top, height, size[0], False), _resize_taps(left, width, size[1], flips))


def gaussian_blur(images: Tensor, which: np.ndarray, sigmas: np.ndarray) -> Tensor:
    """Blur each of `images[which]` with its own σ, out to 3σ and reflecting at the borders. Returns (n, C, W, H)."""
    radii = np.ceil(3 * sigmas)[:, None, None]
    radius = int(radii.max())
    offsets = np.arange(-radius, radius + 1)
    kernels = np.exp(-0.5 * (offsets / sigmas[:, None, None]) ** 2)
    kernels *= (np.abs(offsets) <= radii) & (kernels > 1e-8)  # denormal numbers are slow
    kernels /= kernels.sum(axis=-1, keepdims=True)

    def taps(length: int) -> Taps:
        last = max(length - 1, 1)
        reflected = np.abs((np.arange(-radius, length + radius) + last) % (2 * last) - last).clip(max=length - 1)
        return reflected[np.arange(length)[None, :, None] + (offsets + radius)], kernels

    return _filter(images, which, taps(images.shape[2]), taps(images.shape[3]))


def transposed(images: Tensor) -> Tensor:
    """`images.mT.contiguous()`. As a shuffle of channels that are last in memory, the CPU does it in vector tiles."""
    n, channels, height, width = images.shape
    as_channels = images.view(n, channels, 1, height * width).permute(0, 3, 1, 2)
    return F.channel_shuffle(as_channels, height).permute(0, 2, 3, 1).contiguous().view(n, channels, width, height)


def _resize_taps(start: np.ndarray, length: np.ndarray, size: int, flips: np.ndarray | bool) -> Taps:
    steps = np.arange(size, dtype=np.float32) + 0.5
    scale = (length / size).astype(np.float32)[:, None]
    centres = np.where(np.reshape(flips, (-1, 1)), steps[::-1], steps) * scale - 0.5
    reach = np.maximum(scale, 1)  # shrinking widens the triangle: that is the antialiasing
    # Taps come first while they are computed, because NumPy is slow along a short last axis.
    rows = np.floor(centres - reach) + np.arange(1, np.ceil(2 * reach.max()) + 1, dtype=np.float32)[:, None, None]
    inside = rows.clip(0, length.astype(np.float32)[:, None] - 1)
    weights = np.maximum(1 - np.abs(rows - centres) / reach, 0) * (rows == inside)
    weights /= weights.sum(axis=0)
    return (inside.astype(np.int32) + start[:, None].astype(np.int32)).transpose(1, 2, 0), weights.transpose(1, 2, 0)


def _filter(images: Tensor, which: np.ndarray, vertical: Taps, horizontal: Taps) -> Tensor:
    rows, weights = vertical
    half_done = _mix_rows(images.float(), which, rows, weights / full_scale(images))
    return _mix_rows(transposed(half_done), np.arange(len(which)), *horizontal)


def _mix_rows(images: Tensor, which: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> Tensor:
    _, channels, height, width = images.shape
    device, taps = images.device, rows.shape[-1]
    planes = (which[:, None] * channels + np.arange(channels)).astype(np.int32) * height
    indices = send(planes[..., None, None], device) + send(np.ascontiguousarray(rows, np.int32)[:, None], device)
    shares = send(np.ascontiguousarray(weights, np.float32)[:, None], device).expand_as(indices).reshape(-1, taps)
    table = images.contiguous().view(-1, width)
    mixed = F.embedding_bag(indices.view(-1, taps), table, mode="sum", per_sample_weights=shares)
    return mixed.view(len(which), channels, -1, width)
