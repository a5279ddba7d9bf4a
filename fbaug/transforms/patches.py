"""The two halves of Algorithm 1 on a batch (N, C, H, W), given their draws."""

from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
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
    """Add Gaussian noise, in place, where `masks` (N, H, W) and `cells` (N, rows, cols) are both set; and clip.

    `images` is contiguous, and `std` a share of full scale. Where the grid does not divide the image, cells are
    rounded up and the last ones cut short.
    """
    _, channels, height, width = images.shape
    _, rows, cols = cells.shape
    if height % rows or width % cols:
        padding = (0, -width % cols, 0, -height % rows)
        padded = F.pad(images, padding).contiguous()
        add_cell_noise_(padded, F.pad(masks, padding), cells, std)
        images.copy_(padded[:, :, :height, :width])
        return

    # Seen as one long list of cell-wide pixel rows, a cell is `cell_height` lines of the list in each channel.
    cell_height, cell_width, plane = height // rows, width // cols, height * cols
    image, row, col = np.nonzero(cells)
    in_masks = ((image * plane + row * (cell_height * cols) + col)[:, None] + np.arange(cell_height) * cols).ravel()
    inside = masks.view(torch.uint8).reshape(-1, cell_width).index_select(0, send(in_masks, images.device))
    if images.is_cpu:  # where looking costs no wait, draw no noise for lines that are all background
        wanted = inside.amax(dim=1).numpy().nonzero()[0]
        in_masks, inside = in_masks[wanted], inside.index_select(0, torch.from_numpy(wanted))
    if not in_masks.size:
        return
    in_images = in_masks + in_masks // plane * ((channels - 1) * plane) + np.arange(channels)[:, None] * plane
    chosen, lines = send(in_images.ravel(), images.device), images.view(-1, cell_width)

    clean = lines.index_select(0, chosen).view(channels, -1, cell_width)
    noisy = gaussian_like(clean, std).mul_(inside).add_(clean).clamp_(0, full_scale(images)).to(images.dtype)
    size = cell_width * images.element_size()  # `index_copy_` pays by the element, so it gets wide ones
    word = next(word for word in (torch.int64, torch.int32, torch.int16, torch.uint8) if size % word.itemsize == 0)
    words = size // word.itemsize
    images.view(-1).view(word).view(-1, words).index_copy_(0, chosen, noisy.view(-1).view(word).view(-1, words))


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
