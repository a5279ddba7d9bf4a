"""The index arithmetic that treats each image of a batch (N, C, H, W) differently, without a loop over images.

Pixels stay on their own device, and the parameters are NumPy arrays on the host.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from fbaug.images.pictures import Size
from fbaug.system.joining import join
from fbaug.system.transfer import send
from fbaug.transforms.pixels import full_scale
from fbaug.transforms.sampling import gaussian_like

CPU_CHUNK_BYTES = 5 << 19  # a chunk and its intermediates stay in the processor's cache
PROBES = 32  # a mask is read at about this many points each way to tell which patches are clear of it

Taps = tuple[np.ndarray, np.ndarray]  # for each output line, the input lines and their weights; both (N, lines, taps)


class Patches(NamedTuple):
    """A value for each patch of the images that share a grid. Patches are numbered row by row."""

    images: np.ndarray  # (n,): their places in the batch, in rising order
    values: np.ndarray  # (n, rows, cols)


def in_chunks(function: Callable[..., Tensor], images: Tensor, *others: Tensor) -> Tensor:
    """`function(images, *others)`; on the CPU a few images at a time, which is faster."""
    if not images.is_cpu or images.nbytes <= CPU_CHUNK_BYTES:
        return function(images, *others)
    step = max(1, CPU_CHUNK_BYTES // images[0].nbytes)
    chunks = zip(*(batch.split(step) for batch in (images, *others)), strict=True)
    return join((function(*chunk) for chunk in chunks), len(images))


def change_some_(images: Tensor, chosen: np.ndarray, change: Callable[..., Tensor], *parameters: np.ndarray) -> None:
    """`images[chosen] = change(images[chosen], parameters[chosen])`, for a bool (N,)."""
    (which,) = chosen.nonzero()
    if len(which):
        some = images.index_select(0, send(which, images.device))
        _put_(images, which, change(some, *(values[which] for values in parameters)))


def _put_(batch: Tensor, which: np.ndarray, images: Tensor) -> None:
    """`batch[which] = images`. On the CPU torch would copy value by value, where NumPy copies whole lines."""
    if _suits_numpy(batch):
        batch.numpy()[which] = images.numpy()
    else:
        batch.index_copy_(0, send(which, batch.device), images.expand(-1, *batch.shape[1:]))


def _suits_numpy(images: Tensor) -> bool:
    return images.is_cpu and images.dtype != torch.bfloat16


def where(masks: Tensor, inside: Tensor, outside: Tensor) -> Tensor:
    """`torch.where` for bool masks (N, H, W), in arithmetic that the CPU vectorises. It overwrites `outside`."""
    ones = masks.view(torch.uint8).clamp(max=1).unsqueeze(1)  # a bool made from Pillow's bytes may hold 255
    if outside.is_floating_point():
        return outside.lerp_(inside, ones.to(outside.dtype))
    all_bits = ones.neg_()  # 255
    return outside.bitwise_xor_((outside ^ inside).bitwise_and_(all_bits))


def full_where_empty(masks: Tensor) -> Tensor:
    """The bool masks (N, H, W), with a full one in place of each that is empty."""
    values = masks.view(torch.uint8)
    is_empty = values.amax(dim=(1, 2), keepdim=True) == 0
    return (values | is_empty.view(torch.uint8)).view(torch.bool)


def inside_boxes(boxes: np.ndarray, size: Size, device: torch.device) -> Tensor:
    """Bool masks (N, H, W) of boxes (N, 4: top, left, height, width)."""
    top, left, height, width = boxes.T[..., None]
    rows, cols = np.arange(size[0]), np.arange(size[1])
    in_rows = (top <= rows) & (rows < top + height)
    in_cols = (left <= cols) & (cols < left + width)
    return send(in_rows[:, :, None], device) & send(in_cols[:, None, :], device)


def crop(images: Tensor, tops: np.ndarray, lefts: np.ndarray, size: Size) -> Tensor:
    """A window of `size` from each image."""
    corners = tops * images.shape[3] + lefts
    return _tile(images, np.arange(len(images)), send(corners[:, None, None], images.device), size)


def move_patches(images: Tensor, orders: Sequence[Patches], avoid: Tensor | None = None) -> Tensor:
    """A copy of the images, with the patch that `orders` names at each place.

    Where a grid does not divide the image, the remainder at the bottom and right stays. With bool masks (N, H, W)
    to `avoid`, only the patches that are clear of them are used, each as often as it takes.
    """
    count, _, height, width = images.shape
    parts = []
    for which, order in orders:
        _, rows, cols = order.shape
        numbers = send(order, images.device)
        if avoid is not None:
            numbers = _among_clear_patches(numbers, avoid, which)
        corners = _patch_corners(height, width, rows, cols, images.device).take(numbers)
        parts.append((which, _tile(images, which, corners, (height // rows, width // cols))))

    fill_all = sum(len(which) for which, tiled in parts if tiled.shape[2:] == (height, width)) == count
    if fill_all and len(parts) == 1:
        return parts[0][1]
    moved = torch.empty_like(images) if fill_all else images.clone()
    for which, tiled in parts:
        _put_(moved[:, :, : tiled.shape[2], : tiled.shape[3]], which, tiled)
    return moved


def _among_clear_patches(numbers: Tensor, masks: Tensor, which: np.ndarray) -> Tensor:
    """Turn patch numbers (n, rows, cols) into those of patches that `masks[which]` leaves clear, or of the clearest."""
    count, rows, cols = numbers.shape
    sample = masks.view(torch.uint8)[:, :: max(1, masks.shape[1] // PROBES), :: max(1, masks.shape[2] // PROBES)]
    cover = F.adaptive_avg_pool2d(sample.index_select(0, send(which, masks.device)).float(), (rows, cols)).flatten(1)
    clearest_first = cover.argsort(dim=1, stable=True)
    clear_count = (cover == 0).sum(dim=1, keepdim=True).clamp(min=1)
    return clearest_first.gather(1, numbers.flatten(1) % clear_count).view(count, rows, cols)


def hide(images: Tensor, masks: Tensor) -> Tensor:
    """Paint the bool masks (N, H, W) mid-grey. It overwrites `images`."""
    grey_line = images.new_full(images.shape[-1:], full_scale(images) / 2)  # the CPU vectorises no single value
    return where(masks, grey_line, images)


def full_except(masks: Tensor, which: Sequence[np.ndarray]) -> Tensor:
    """The bool masks (N, H, W), with a full one in place of each that is in none of the lists `which`."""
    is_full = np.ones((len(masks), 1, masks.shape[2]), dtype=np.uint8)
    for places in which:
        is_full[places] = 0
    if not is_full.any():
        return masks
    return (masks.view(torch.uint8) | send(is_full, masks.device)).view(torch.bool)


@lru_cache(maxsize=256)
def _patch_corners(height: int, width: int, rows: int, cols: int, device: torch.device) -> Tensor:
    """`top * width + left` of each patch."""
    tops, lefts = np.arange(rows) * (height // rows), np.arange(cols) * (width // cols)
    return send((tops[:, None] * width + lefts).ravel(), device)


def _tile(images: Tensor, which: np.ndarray, corners: Tensor, window: Size) -> Tensor:
    """Lay windows of `images[which]` side by side. `corners` (n, rows, cols) holds `top * width + left` of each."""
    _, channels, height, width = images.shape
    count, rows, cols = corners.shape
    first_pixels = corners + send((which * (channels * height * width))[:, None, None], images.device)
    lines = _line_starts(channels, height, width, window[0], images.device)
    starts = first_pixels.view(count, 1, rows, 1, cols) + lines  # (n, C, rows, window height, cols)
    runs = images.reshape(-1).unfold(0, window[1], 1)  # runs[i] is one line of a window, from position i on
    return runs.index_select(0, starts.view(-1)).view(count, channels, rows * window[0], cols * window[1])


@lru_cache(maxsize=64)
def _line_starts(channels: int, height: int, width: int, lines: int, device: torch.device) -> Tensor:
    """Where the first `lines` pixel rows of each channel begin, (C, 1, lines, 1)."""
    return send((np.arange(channels)[:, None, None, None] * height + np.arange(lines)[:, None]) * width, device)


def add_noise(images: Tensor, patches: Sequence[Patches], std: float, rng: Generator, within: Tensor) -> Tensor:
    """The contiguous images with clipped Gaussian noise on the marked patches. `std` is a share of full scale.

    Noise is added only `within` the bool masks (N, H, W), since nothing else of it is kept.
    """
    if not patches:
        return images
    is_noisy = _marked_pixels(patches, within)
    if not _suits_numpy(images):  # on a GPU, looking for the marked pixels would be a wait
        white = full_scale(images)
        noise = torch.randn(images.shape, device=images.device).mul_(is_noisy.unsqueeze(1) * (std * white))
        noisy = noise.add_(images).clamp_(0, white)
        return (noisy if images.is_floating_point() else noisy.round_()).to(images.dtype)

    count, channels, height, width = images.shape
    plane = height * width
    (places,) = is_noisy.numpy().ravel().nonzero()
    if count > 1:  # from places in the masks to places in the first channel of each image
        places += places // plane * ((channels - 1) * plane)
    in_all_channels = (places + np.arange(0, channels * plane, plane)[:, None]).ravel()
    clean = images.numpy().take(in_all_channels)
    changed = gaussian_like(rng, clean, std) + clean
    black, white = changed.dtype.type(0), changed.dtype.type(full_scale(images))
    clipped = changed.clip(black, white, out=changed).astype(clean.dtype, copy=False)
    return images.view(-1).scatter(0, torch.from_numpy(in_all_channels), torch.from_numpy(clipped)).view_as(images)


def _marked_pixels(patches: Sequence[Patches], masks: Tensor) -> Tensor:
    """Bool (N, H, W). Where a grid does not divide the image, its patches are rounded up and the last cut short."""
    count, height, width = masks.shape
    marked = masks.new_zeros(count, height, width, dtype=torch.uint8) if len(patches[0].images) < count else None
    for which, values in patches:
        _, rows, cols = values.shape
        stripes = values.view(np.uint8).repeat(math.ceil(width / cols), axis=2)[:, :, :width]  # (n, rows, W)
        pixels = send(stripes, masks.device).index_select(1, _patch_of_each_row(height, rows, masks.device))
        if marked is None:
            marked = pixels
        else:
            _put_(marked, which, pixels)
    assert marked is not None
    return marked.bitwise_and_(masks.view(torch.uint8)).view(torch.bool)


@lru_cache(maxsize=64)
def _patch_of_each_row(height: int, rows: int, device: torch.device) -> Tensor:
    return send(np.arange(height) // math.ceil(height / rows), device)


def filter_separably(images: Tensor, vertical: Taps, horizontal: Taps) -> Tensor:
    """Make each row of the float images a weighted sum of a few rows, and then each column one of a few columns."""
    if images.is_cpu:
        by_rows = _mix_rows(images, *vertical)
        return _transposed(_mix_rows(_transposed(by_rows), *horizontal))
    return _filter_by_matrices(images, vertical, horizontal)


def _filter_by_matrices(images: Tensor, vertical: Taps, horizontal: Taps) -> Tensor:
    """A GPU multiplies by matrices that are mostly zeros sooner than it gathers a few lines."""
    count, channels, height, width = images.shape
    by_rows = _as_matrices(vertical, count, height, images.device).unsqueeze(1) @ images
    by_both = by_rows.view(count, -1, width) @ _as_matrices(horizontal, count, width, images.device).mT
    return by_both.view(count, channels, by_rows.shape[2], -1)


def _as_matrices(taps: Taps, count: int, length: int, device: torch.device) -> Tensor:
    """The weight of each of `length` input lines in each output line, (N, lines, length)."""
    lines = send(np.ascontiguousarray(taps[0], np.int64), device).expand(count, -1, -1)
    weights = send(np.ascontiguousarray(taps[1], np.float32), device).expand_as(lines)
    return weights.new_zeros(count, lines.shape[1], length).scatter_add_(2, lines, weights)


def _mix_rows(images: Tensor, rows: np.ndarray, weights: np.ndarray) -> Tensor:
    """A weighted sum of a few rows of a table is what `embedding_bag` computes."""
    count, channels, height, width = images.shape
    device, taps = images.device, rows.shape[-1]
    first_rows = np.arange(count * channels, dtype=np.int32).reshape(count, channels, 1, 1) * height
    indices = send(first_rows, device) + send(np.ascontiguousarray(rows, np.int32)[:, None], device)
    shares = send(np.ascontiguousarray(weights, np.float32)[:, None], device).expand_as(indices).reshape(-1, taps)
    table = images.contiguous().view(-1, width)
    mixed = F.embedding_bag(indices.view(-1, taps), table, mode="sum", per_sample_weights=shares)
    return mixed.view(count, channels, -1, width)


def _transposed(images: Tensor) -> Tensor:
    """`images.mT.contiguous()`. As a shuffle of channels that are last in memory, the CPU does it in vector tiles."""
    count, channels, height, width = images.shape
    as_channels = images.view(count, channels, 1, height * width).permute(0, 3, 1, 2)
    return F.channel_shuffle(as_channels, height).permute(0, 2, 3, 1).contiguous().view(count, channels, width, height)
