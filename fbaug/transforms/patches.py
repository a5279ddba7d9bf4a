"""The two halves of Algorithm 1 on a batch (N, C, H, W), given their draws."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from fbaug.transforms.batch import gather_windows, send
from fbaug.transforms.pixels import full_scale

QUANTILES = 1 << 16


def shuffle_patches(images: Tensor, which: np.ndarray, sources: np.ndarray, out: Tensor) -> None:
    """Fill `out` with `images[which]`, with patch number `sources[n, row, col]` at that row and column.

    Patches count row by row. Where the grid does not divide the image, the remainder at the bottom and right stays.
    """
    _, channels, height, width = images.shape
    count, rows, cols = sources.shape
    corners = sources // cols * (height // rows * width) + sources % cols * (width // cols)
    if height % rows or width % cols:
        tiled = out.new_empty(count, channels, height - height % rows, width - width % cols)
        gather_windows(images, which, corners, tiled)
        torch.index_select(images, 0, send(which, images.device), out=out)
        out[:, :, : tiled.shape[2], : tiled.shape[3]] = tiled
    else:
        gather_windows(images, which, corners, out)


def add_cell_noise_(images: Tensor, masks: Tensor, cells: np.ndarray, std: float) -> None:
    """Add Gaussian noise, in place, where uint8 `masks` (N, 1, H, W) and `cells` (N, rows, cols) are both set.

    `images` is contiguous, and `std` a share of full scale. Where the grid does not divide the image, cells are
    rounded up and the last ones cut short.
    """
    n, channels, height, width = images.shape
    _, rows, cols = cells.shape
    device, plane = images.device, height * width
    stripes = send(cells.view(np.uint8).repeat(-(-width // cols), axis=2)[:, None, :, :width], device)
    inside = stripes.index_select(2, _cell_rows(height, rows, device)).bitwise_and_(masks)
    if not images.is_cpu:  # looking for the marked pixels would be a wait
        images.copy_(_clipped(gaussian_like(images, std).mul_(inside), images))
        return
    pixels = inside.numpy().view(bool).ravel().nonzero()[0]
    if n > 1:  # from places in the masks to places in each image's first channel
        pixels += pixels // plane * ((channels - 1) * plane)
    chosen = torch.from_numpy((pixels + np.arange(0, channels * plane, plane)[:, None]).ravel())
    values = images.view(-1)
    clean = values.index_select(0, chosen)
    values.scatter_(0, chosen, _clipped(gaussian_like(clean, std), clean))


def _clipped(noise: Tensor, pixels: Tensor) -> Tensor:
    return noise.add_(pixels).clamp_(0, full_scale(pixels)).to(pixels.dtype)


@lru_cache(maxsize=64)
def _cell_rows(height: int, rows: int, device: torch.device) -> Tensor:
    return send(np.arange(height) // -(-height // rows), device)


def gaussian_like(pixels: Tensor, std: float) -> Tensor:
    """Fresh noise for `pixels`, in their scale: int16 for uint8, float32 for floats.

    Each value is one of 65,536 equally likely Gaussian quantiles, picked by 16 random bits. That is finer than
    8-bit pixels can show, and takes half the time of `torch.randn` on the CPU.
    """
    count = pixels.numel()
    bits = torch.empty(count // 4 + 1, dtype=torch.int64, device=pixels.device).random_(-(1 << 63), None)
    picks = bits.view(torch.uint16)[:count].int()
    return _quantiles(std, pixels.is_floating_point(), pixels.device).index_select(0, picks).view(pixels.shape)


@lru_cache(maxsize=32)
def _quantiles(std: float, floating: bool, device: torch.device) -> Tensor:
    levels = (torch.arange(QUANTILES, dtype=torch.float64, device="cpu") + 0.5) / QUANTILES
    values = (torch.special.ndtri(levels) * std).clamp(-1, 1)  # more than full scale is clipped anyway
    return send(values.float() if floating else (values * 255).round().short(), device)
