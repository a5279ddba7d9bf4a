"""Algorithm 1 of the paper, and its two halves."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision.transforms import v2

from fbaug.errors import UserError
from fbaug.transforms.arguments import Grid, grid_list, share, share_range
from fbaug.transforms.batch import chunks, host_rng, restore_, send
from fbaug.transforms.patches import add_cell_noise_, shuffle_patches
from fbaug.transforms.samples import transform_sample

Grids = Sequence[int | Sequence[int]]


class DualRegionAugment(v2.Transform):
    """Noise patches on the foreground and shuffled patches behind it: `where(mask, noisy, shuffled)`.

    Call it with an image (C, H, W) and its mask (H, W), or with a batch (N, C, H, W) and masks (N, H, W), which gets
    a draw per image. Images are uint8, floats in 0–1, or PIL, of any size and on any device. It returns the sample
    with a new image; the mask and any labels pass through. Draws follow `torch.manual_seed`.

    Args:
        p: The paper's ρ: the probability that an image is augmented.
        noise_p: The probability that an augmented image gets the noise.
        shuffle_p: The probability that an augmented image gets the shuffle.
        noise_area: The range of the share of cells that get noise, drawn uniformly.
        noise_std: The deviation of the Gaussian noise, as a share of full scale.
        noise_grids: The grids that cut an image into noise cells; one is drawn for each image.
            A grid is `n` for n×n, or `(rows, columns)`.
        grids: The grids that cut an image into patches to shuffle; one is drawn for each image.
        shuffle_share: The share of the patches that take part in the shuffle.
    """

    def __init__(
        self,
        p: float = 0.5,
        *,
        noise_p: float = 1.0,
        shuffle_p: float = 1.0,
        noise_area: Sequence[float] = (0.02, 0.4),
        noise_std: float = 0.5,
        noise_grids: Grids = (8,),
        grids: Grids = (2, 4, 8),
        shuffle_share: float = 1.0,
    ) -> None:
        super().__init__()
        if not 0 <= noise_std <= 10:
            raise UserError(f"noise_std is a share of full scale (0.5 is 128 of 255), from 0 to 10, not {noise_std}")
        self.p = share("p", p)
        self.noise_p = share("noise_p", noise_p)
        self.shuffle_p = share("shuffle_p", shuffle_p)
        self.noise_area = share_range("noise_area", noise_area)
        self.noise_std = float(noise_std)
        self.noise_grids = grid_list("noise_grids", noise_grids)
        self.grids = grid_list("grids", grids)
        self.shuffle_share = share("shuffle_share", shuffle_share)

    def forward(self, *inputs: Any) -> Any:
        return transform_sample(inputs if len(inputs) > 1 else inputs[0], self.augment_batch)

    def augment_batch(self, images: Tensor, masks: Tensor) -> Tensor:
        """Augment images (N, C, H, W) with bool masks (N, H, W). Nothing is checked, so a GPU is never waited for."""
        rng = host_rng()
        images = images.detach().contiguous()
        result = torch.empty_like(images)
        for part in chunks(images):
            self._augment(rng, images[part], masks[part], result[part])
        return result

    def _augment(self, rng: np.random.Generator, images: Tensor, masks: Tensor, out: Tensor) -> None:
        # Each image picks a grid for each half, numbered from 1; 0 leaves it as it is.
        draws = rng.random((5, images.shape[0]))
        gates = (draws[0] < self.p) & (draws[1:3] < [[self.shuffle_p], [self.noise_p]])
        shuffles, noises = (1 + draws[3:] * [[len(self.grids)], [len(self.noise_grids)]]).astype(int) * gates
        self._shuffle(rng, shuffles, images, masks, out)
        for pick in sorted(set(noises.tolist()) - {0}):
            cells = draw_cells(rng, len(noises), _fit(self.noise_grids[pick - 1], images), self.noise_area)
            add_cell_noise_(out, masks, cells & (noises == pick)[:, None, None], self.noise_std)

    def _shuffle(self, rng: np.random.Generator, picks: np.ndarray, images: Tensor, masks: Tensor, out: Tensor) -> None:
        """Fill `out` with `where(mask, image, shuffled)`. The images of each grid are shuffled together."""
        distinct = sorted(set(picks.tolist()))
        if distinct == [0]:
            out.copy_(images)
            return
        by_grid = out if len(distinct) == 1 else torch.empty_like(out)
        start = 0
        for pick in distinct:
            (which,) = (picks == pick).nonzero()
            grid = _fit(self.grids[pick - 1], images) if pick else (1, 1)
            sources = draw_sources(rng, len(which), grid, self.shuffle_share)
            shuffle_patches(images, which, sources, by_grid[start : start + len(which)])
            start += len(which)
        if by_grid is not out:
            torch.index_select(by_grid, 0, send(picks.argsort(kind="stable").argsort(), out.device), out=out)
        restore_(out, images, masks.unsqueeze(1))


class ForegroundPatchNoise(DualRegionAugment):
    """The noise alone: `where(mask, noisy, image)`. Arguments and calls are those of `DualRegionAugment`."""

    def __init__(
        self,
        p: float = 0.5,
        *,
        noise_area: Sequence[float] = (0.02, 0.4),
        noise_std: float = 0.5,
        noise_grids: Grids = (8,),
    ) -> None:
        super().__init__(p, shuffle_p=0, noise_area=noise_area, noise_std=noise_std, noise_grids=noise_grids)


class BackgroundPatchShuffle(DualRegionAugment):
    """The shuffle alone: `where(mask, image, shuffled)`. Arguments and calls are those of `DualRegionAugment`."""

    def __init__(self, p: float = 0.5, *, grids: Grids = (2, 4, 8), shuffle_share: float = 1.0) -> None:
        super().__init__(p, noise_p=0, grids=grids, shuffle_share=shuffle_share)


def draw_cells(rng: np.random.Generator, n: int, grid: Grid, area: tuple[float, float]) -> np.ndarray:
    """Bool (n, rows, cols): for each image, a share of the cells drawn uniformly from `area`."""
    cells = math.prod(grid)
    # Rounding up or down at random keeps the mean share exact on coarse grids too.
    draws = rng.random((n, cells + 2))
    counts = draws[:, -1:] * ((area[1] - area[0]) * cells) + draws[:, -2:-1] + (area[0] * cells - 1)
    return (draws[:, :cells].argsort() <= counts).reshape(n, *grid)


def draw_sources(rng: np.random.Generator, n: int, grid: Grid, moving_share: float) -> np.ndarray:
    """Patch numbers (n, rows, cols): for each image, a uniform permutation of a uniform share of its patches."""
    patches = math.prod(grid)
    sources = rng.random((n, patches)).argsort()
    if moving_share < 1:
        moving = sources[:, : round(moving_share * patches)]
        sources = np.tile(np.arange(patches), (n, 1))
        np.put_along_axis(sources, np.sort(moving), moving, axis=1)
    return sources.reshape(n, *grid)


def _fit(grid: Grid, images: Tensor) -> Grid:
    """A grid is never finer than the pixels."""
    return min(grid[0], images.shape[2]), min(grid[1], images.shape[3])
