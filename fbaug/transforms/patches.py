"""The two halves of Algorithm 1 on a batch (N, C, H, W), given their draws. Inputs are never changed."""

from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fbaug.transforms.batch import gather_windows, send
from fbaug.transforms.pixels import full_scale

QUANTILES = 1 << 16


def shuffle_patches(images: Tensor, sources: np.ndarray) -> Tensor:
    """Put patch number `sources[n, row, col]` of image `n` at that row and column; patches count row by row.

    Where the grid does not divide the image, the remainder at the bottom and right stays in place.
    """
    height, width = images.shape[2:]
    _, rows, cols = sources.shape
    patch_height, patch_width = height // rows, width // cols
    corners = sources // cols * (patch_height * width) + sources % cols * patch_width
    shuffled = gather_windows(images, corners, patch_height, patch_width)
    if shuffled.shape == images.shape:
        return shuffled
    result = images.clone()
    result[:, :, : rows * patch_height, : cols * patch_width] = shuffled
    return result


def add_cell_noise(images: Tensor, cells: np.ndarray, std: float) -> Tensor:
    """Add Gaussian noise, `std` as a share of full scale, to the cells marked in `cells` (N, rows, cols); clip.

    Where the grid does not divide the image, cells are rounded up and the last ones cut short.
    """
    _, channels, height, width = images.shape
    _, rows, cols = cells.shape
    result = F.pad(images, (0, -width % cols, 0, -height % rows)).contiguous()  # always a copy
    cell_height, cell_width = result.shape[2] // rows, result.shape[3] // cols

    # Seen as one long list of cell-wide pixel rows, a cell is `channels * cell_height` entries of the list.
    lines = result.view(-1, cell_width)
    plane = rows * cell_height * cols
    image, row, col = np.nonzero(cells)
    firsts = send(image * (channels * plane) + row * (cell_height * cols) + col, images.device)
    offsets = send((np.arange(channels)[:, None] * plane + np.arange(cell_height) * cols).ravel(), images.device)
    chosen = (firsts[:, None] + offsets).view(-1)

    clean = lines.index_select(0, chosen)
    noisy = gaussian_like(clean, std).add_(clean).clamp_(0, full_scale(images)).to(images.dtype)
    if len(chosen):
        _words(lines).index_copy_(0, chosen, _words(noisy))
    return result[:, :, :height, :width]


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


def _words(lines: Tensor) -> Tensor:
    """The same bytes as the widest integers that fit a line: `index_copy_` pays for each element."""
    size = lines.shape[1] * lines.element_size()
    word = next(word for word in (torch.int64, torch.int32, torch.int16, torch.uint8) if size % word.itemsize == 0)
    return lines.view(-1).view(word).view(len(lines), -1)
