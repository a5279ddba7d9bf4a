"""Resized crops and blurs on a float batch (N, C, H, W), with parameters for each image.

Both are separable filters, and a filter along one axis is a weighted sum of a few pixel rows: `embedding_bag`.
The second axis is filtered after a transposition, so results come back as transposed views.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fbaug.transforms.batch import send

Taps = tuple[np.ndarray, np.ndarray]  # the input rows and their weights for each output row, both (N, rows, taps)


def resized_crop(images: Tensor, boxes: np.ndarray, size: tuple[int, int], flips: np.ndarray) -> Tensor:
    """Cut `boxes` (N, 4: top, left, height, width), resize them to `size` bilinearly with antialiasing, and flip."""
    top, left, height, width = boxes.T
    return _filter(images, _resize_taps(top, height, size[0], False), _resize_taps(left, width, size[1], flips))


def gaussian_blur(images: Tensor, sigmas: np.ndarray, radius: int) -> Tensor:
    """Blur each image with its own σ and a kernel of `2 * radius + 1` pixels, reflecting at the borders."""
    offsets = np.arange(-radius, radius + 1)
    kernels = np.exp(-0.5 * (offsets / sigmas[:, None, None]) ** 2)
    kernels[kernels < 1e-8] = 0  # denormal numbers are slow

    def taps(length: int) -> Taps:
        return np.pad(np.arange(length), radius, "reflect")[
            np.arange(length)[None, :, None] + offsets + radius
        ], kernels

    return _filter(images, taps(images.shape[2]), taps(images.shape[3]))


def _resize_taps(start: np.ndarray, length: np.ndarray, size: int, flips: np.ndarray | bool) -> Taps:
    steps = np.arange(size, dtype=np.float32) + 0.5
    scale = (length / size).astype(np.float32)[:, None]
    centres = np.where(np.reshape(flips, (-1, 1)), steps[::-1], steps) * scale - 0.5
    reach = np.maximum(scale, 1)  # shrinking widens the triangle: that is the antialiasing
    # Taps come first while they are computed, because NumPy is slow along a short last axis.
    rows = np.floor(centres - reach) + np.arange(1, np.ceil(2 * reach.max()) + 1, dtype=np.float32)[:, None, None]
    inside = rows.clip(0, length.astype(np.float32)[:, None] - 1)
    weights = np.maximum(1 - np.abs(rows - centres) / reach, 0) * (rows == inside)
    return (inside.astype(np.int64) + start[:, None]).transpose(1, 2, 0), weights.transpose(1, 2, 0)


def _filter(images: Tensor, vertical: Taps, horizontal: Taps) -> Tensor:
    return _mix_rows(_transposed(_mix_rows(images, *vertical)), *horizontal).mT


def _transposed(images: Tensor) -> Tensor:
    """`images.mT.contiguous()`. As a shuffle of channels that are last in memory, the CPU does it in vector tiles."""
    n, channels, height, width = images.shape
    as_channels = images.view(n, channels, 1, height * width).permute(0, 3, 1, 2)
    return F.channel_shuffle(as_channels, height).permute(0, 2, 3, 1).reshape(n, channels, width, height)


def _mix_rows(images: Tensor, rows: np.ndarray, weights: np.ndarray) -> Tensor:
    n, channels, height, width = images.shape
    device = images.device
    weights = (weights / weights.sum(axis=-1, keepdims=True)).astype(np.float32)
    planes = torch.arange(0, n * channels * height, height, dtype=torch.int32, device=device).view(n, channels, 1, 1)
    indices = planes + send(np.ascontiguousarray(rows, dtype=np.int32), device)[:, None]
    taps = indices.shape[-1]
    shares = send(np.ascontiguousarray(weights), device)[:, None].expand_as(indices).reshape(-1, taps)
    table = images.contiguous().view(-1, width)
    mixed = F.embedding_bag(indices.view(-1, taps), table, mode="sum", per_sample_weights=shares)
    return mixed.view(n, channels, -1, width)
