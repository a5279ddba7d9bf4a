"""Tools for treating each image of a batch differently without a loop over images.

Parameters are drawn on the host, as small NumPy arrays, and pixels are touched on their own device.
Every shape is then known to the host, so no transform ever waits for a GPU.
"""

from collections.abc import Callable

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
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def chunks(batch: Tensor) -> list[slice]:
    """Cache-sized parts of a batch on the CPU, and the whole of it elsewhere."""
    count = batch.shape[0]
    step = max(1, CPU_CHUNK_BYTES * count // max(1, batch.nbytes) if batch.is_cpu else count)
    return [slice(start, start + step) for start in range(0, count, step)]


def per_choice(choices: np.ndarray, images: Tensor, function: Callable[[Tensor, int], Tensor]) -> Tensor:
    """Call `function(group, choice)` once for the images of each choice; those of choice 0 stay as they are.

    Returns `images` itself when every choice is 0.
    """
    counts = np.bincount(choices, minlength=1).tolist()
    if max(counts) == len(images):
        choice = len(counts) - 1
        return function(images, choice) if choice else images
    order = np.argsort(choices, kind="stable")
    groups = images.index_select(0, send(order, images.device)).split(counts)
    results = [function(group, choice) if choice else group for choice, group in enumerate(groups) if len(group)]
    return torch.cat(results).index_select(0, send(np.argsort(order), images.device))


def restore_(changed: Tensor, original: Tensor, mask: Tensor) -> Tensor:
    """Put `original` back into `changed` where `mask` is set: `torch.where`, in arithmetic that the CPU vectorises."""
    if changed.is_floating_point():
        return changed.lerp_(original, mask.view(torch.uint8).to(changed.dtype))
    return changed.sub_(original).mul_(1 - mask.view(torch.uint8)).add_(original)  # wraps around and back


def gather_windows(images: Tensor, which: np.ndarray, corners: np.ndarray, out: Tensor) -> None:
    """Tile `out` (n, C, h, w), which is contiguous, with windows cut from `images[which]`, by copying pixel rows.

    `corners` (n, rows, cols) holds `top * W + left` of each window.
    """
    _, channels, full_height, full_width = images.shape
    _, rows, cols = corners.shape
    height, width, plane = out.shape[2] // rows, out.shape[3] // cols, full_height * full_width
    windows = (corners + which[:, None, None] * (channels * plane))[:, None, :, None, :]
    lines = np.arange(0, channels * plane, plane)[:, None] + np.arange(0, height * full_width, full_width)
    starts = send(windows, images.device) + send(lines[:, None, :, None], images.device)  # (n, C, rows, height, cols)
    runs = images.reshape(-1).unfold(0, width, 1)  # runs[i] is the `width` values from position i on
    torch.index_select(runs, 0, starts.view(-1), out=out.view(-1, width))
