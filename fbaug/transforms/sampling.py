"""Random draws for each image of a batch.

They are made on the host, as NumPy arrays. Every shape is then known to the host, so no transform waits for a GPU.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import torch
from numpy.random import Generator

from fbaug.images.pictures import Size
from fbaug.transforms.arguments import Grid

QUANTILES = 1 << 16


def host_rng() -> Generator:
    """A generator seeded from torch's own, so that `torch.manual_seed` and DataLoader's seeding rule it."""
    return np.random.default_rng(int(torch.randint(1 << 62, (), device="cpu")))


def choose_grids(
    rng: Generator, grids: Sequence[Grid], size: Size, among: np.ndarray
) -> Iterator[tuple[Grid, np.ndarray]]:
    """Each image that `among` marks picks a grid. Yields each grid, no finer than the pixels, with its images."""
    (images,) = among.nonzero()
    picks = (rng.random(len(images)) * len(grids)).astype(int)
    for pick in sorted(set(picks.tolist())):
        rows, cols = grids[pick]
        yield (min(rows, size[0]), min(cols, size[1])), images[picks == pick]


def choose_patches(rng: Generator, grid: Grid, shares: np.ndarray) -> np.ndarray:
    """Bool (n, rows, cols): for each image, its share of the patches."""
    patches = grid[0] * grid[1]
    counts = (shares * patches + rng.random(len(shares))).astype(int)  # rounding at random keeps the mean share exact
    ranks = permutations(rng, len(shares), patches)
    return (ranks < counts[:, None]).reshape(-1, *grid)


def permute_patches(rng: Generator, grid: Grid, count: int, moving_share: float) -> np.ndarray:
    """Patch numbers (count, rows, cols), of which a random `moving_share` are permuted among themselves."""
    patches = grid[0] * grid[1]
    orders = permutations(rng, count, patches)
    if moving_share < 1:
        moving = orders[:, : round(moving_share * patches)]
        orders = np.tile(np.arange(patches), (count, 1))
        np.put_along_axis(orders, np.sort(moving), moving, axis=1)
    return orders.reshape(count, *grid)


def permutations(rng: Generator, count: int, length: int) -> np.ndarray:
    return rng.random((count, length)).argsort()


def place_boxes(rng: Generator, heights: np.ndarray, widths: np.ndarray, size: Size, fallback: Size) -> np.ndarray:
    """Of each image's tries (n, tries), place the first that fits uniformly: (n, 4: top, left, height, width)."""
    tries = np.stack([heights, widths], axis=-1).round().astype(np.int64)
    fits: np.ndarray = np.all((tries > 0) & (tries <= size), axis=-1)
    first_fitting = tries[np.arange(len(tries)), fits.argmax(axis=1)]
    sides = np.where(fits.any(axis=1, keepdims=True), first_fitting, fallback)
    corners = rng.integers(np.subtract(size, sides) + 1)
    return np.concatenate([corners, sides], axis=1)


def gaussian_like(rng: Generator, pixels: np.ndarray, std: float) -> np.ndarray:
    """Noise for `pixels`, in their scale: int16 for uint8, float32 for floats.

    Each value is one of 65,536 equally likely Gaussian quantiles, picked by 16 random bits. That is finer than
    8-bit pixels can show, and many times as fast as `rng.normal`.
    """
    picks = rng.bit_generator.random_raw(pixels.size // 4 + 1).view(np.uint16)[: pixels.size]
    return _quantiles(std, pixels.dtype == np.uint8).take(picks.reshape(pixels.shape))


@lru_cache(maxsize=32)
def _quantiles(std: float, for_uint8: bool) -> np.ndarray:
    levels = (torch.arange(QUANTILES, dtype=torch.float64, device="cpu") + 0.5) / QUANTILES
    values = (torch.special.ndtri(levels) * std).clamp(-1, 1).numpy()  # more than full scale is clipped anyway
    return np.rint(values * 255).astype(np.int16) if for_uint8 else values.astype(np.float32)
