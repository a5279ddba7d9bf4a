"""Tools for treating each image of a batch differently without a loop over images.

Parameters are drawn on the host, as small NumPy arrays, and pixels are touched on their own device.
Every shape is then known to the host, so no transform ever waits for a GPU.
"""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

CPU_CHUNK_BYTES = 6 << 20  # a chunk and its intermediates stay in the processor's cache


def host_rng() -> np.random.Generator:
    """A generator seeded from torch's own, so that `torch.manual_seed` and DataLoader's seeding rule it."""
    return np.random.default_rng(int(torch.randint(1 << 62, (), device="cpu")))


def send(values: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """Copy host values to a device without waiting for the work queued there."""
    tensor = torch.from_numpy(values) if isinstance(values, np.ndarray) else values
    if tensor.device == device:
        return tensor
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def chunks(*batches: Tensor) -> Iterable[tuple[Tensor, ...]]:
    """Matching parts of some batches: of cache size on the CPU, going by the first, and whole elsewhere."""
    first, count = batches[0], batches[0].shape[0]
    if not first.is_cpu or first.nbytes <= CPU_CHUNK_BYTES:
        return [batches] if count else []
    step = max(1, CPU_CHUNK_BYTES * count // first.nbytes)
    return zip(*(batch.split(step) for batch in batches), strict=True)


def put_images_(batch: Tensor, which: np.ndarray, images: Tensor) -> None:
    """`batch[which] = images`, for contiguous tensors. `index_copy_` pays by the element, so it gets wide ones."""
    size = batch[0].nbytes
    word = next(word for word in (torch.complex128, torch.int64, torch.int32, torch.uint8) if size % word.itemsize == 0)
    target, source = (part.view(-1).view(word).view(-1, size // word.itemsize) for part in (batch, images))
    target.index_copy_(0, send(which, batch.device), source)


def restore_(changed: Tensor, original: Tensor, mask: Tensor) -> Tensor:
    """Put `original` back into `changed` where the uint8 `mask` is 1: `torch.where`, in arithmetic that vectorises."""
    if changed.is_floating_point():
        return changed.lerp_(original, mask.to(changed.dtype))
    return changed.addcmul_(original - changed, mask)  # wraps around and back


def gather_windows(images: Tensor, which: np.ndarray, corners: np.ndarray, out: Tensor) -> None:
    """Tile `out` (n, C, h, w), which is contiguous, with windows cut from `images[which]`, by copying pixel rows.

    `corners` (n, rows, cols) holds `top * W + left` of each window.
    """
    _, channels, height, width = images.shape
    _, rows, cols = corners.shape
    window_height, window_width = out.shape[2] // rows, out.shape[3] // cols
    windows = (corners + (which * (channels * height * width))[:, None, None])[:, None, :, None, :]
    lines = _line_starts(channels, height, width, window_height, images.device)
    starts = send(windows, images.device) + lines  # (n, C, rows, window_height, cols)
    runs = images.reshape(-1).unfold(0, window_width, 1)  # runs[i] is the values from position i on
    torch.index_select(runs, 0, starts.view(-1), out=out.view(-1, window_width))


@lru_cache(maxsize=64)
def _line_starts(channels: int, height: int, width: int, lines: int, device: torch.device) -> Tensor:
    """Where the first `lines` pixel rows of each channel begin, (C, 1, lines, 1)."""
    return send((np.arange(channels)[:, None, None, None] * height + np.arange(lines)[:, None]) * width, device)
