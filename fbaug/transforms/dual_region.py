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
from fbaug.transforms.batch import chunks, restore_, send
from fbaug.transforms.patches import add_cell_noise_, shuffle_patches
from fbaug.transforms.samples import transform_sample

Grids = Sequence[int | Sequence[int]]
SKIP = -1  # in place of a grid's number: this half leaves the image as it is


class DualRegionAugment(v2.Transform):
    """Noise patches on the foreground and shuffled patches behind it: `where(mask, noisy, shuffled)`.

    Call it with an image (C, H, W) and its mask (H, W), or with a batch (N, C, H, W) and masks (N, H, W), which gets
    a draw per image. Images are uint8, floats in 0–1, or PIL, of any size, on the CPU or CUDA. It returns the sample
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
        shuffle_empty: Whether an image whose mask is empty is shuffled, as Algorithm 1 has it. Such a mask has
            usually missed the object, which the shuffle then cuts up.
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
        shuffle_empty: bool = True,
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
        self.shuffle_empty = shuffle_empty

    def forward(self, *inputs: Any) -> Any:
        return transform_sample(inputs if len(inputs) > 1 else inputs[0], self.augment_batch)

    def augment_batch(self, images: Tensor, masks: Tensor) -> Tensor:
        """Augment images (N, C, H, W) with bool masks (N, H, W). Nothing is checked, so a GPU is never waited for."""
        images = (images.detach() if images.requires_grad else images).contiguous()
        foreground = masks.view(torch.uint8).clamp(max=1).unsqueeze(1)  # a bool made from Pillow's bytes may hold 255
        result = torch.empty_like(images)
        for part in chunks(images, foreground, result):
            self._augment(*part)
        return result

    def _augment(self, images: Tensor, foreground: Tensor, out: Tensor) -> None:
        n, _, height, width = images.shape
        grids, noise_grids = _fit(self.grids, height, width), _fit(self.noise_grids, height, width)
        # One row of uniform numbers decides all about an image: three gates, two grids, its patches and its cells.
        patches, cells = max(map(math.prod, grids)), max(map(math.prod, noise_grids))
        draws = torch.rand(n, 7 + patches + cells, dtype=torch.float64, device="cpu").numpy()
        gates = draws[:, :3] < (self.p, self.shuffle_p, self.noise_p)
        picks = (draws[:, 3:5] * (len(grids), len(noise_grids))).astype(int)
        shuffles, noises = np.where(gates[:, :1] & gates[:, 1:], picks, SKIP).T

        self._shuffle(draws[:, 5:], grids, shuffles, images, out)
        restore_(out, images, foreground if self.shuffle_empty else _whole_where_empty(foreground))
        for pick in sorted(set(noises.tolist()) - {SKIP}):
            chosen = choose_cells(draws[:, 5 + patches :], noise_grids[pick], self.noise_area)
            chosen[noises != pick] = False
            add_cell_noise_(out, foreground, chosen, self.noise_std)

    def _shuffle(self, draws: np.ndarray, grids: list[Grid], picks: np.ndarray, images: Tensor, out: Tensor) -> None:
        """Fill `out` with the images, each shuffled on the grid that it picked. Those of one grid go together."""
        distinct = sorted(set(picks.tolist()))
        by_grid = out if len(distinct) == 1 else torch.empty_like(out)
        start = 0
        for pick in distinct:
            (which,) = (picks == pick).nonzero()
            group = out if by_grid is out else by_grid[start : (start := start + len(which))]
            if pick == SKIP:
                torch.index_select(images, 0, send(which, out.device), out=group)
            else:
                shuffle_patches(images, which, choose_sources(draws[which], grids[pick], self.shuffle_share), group)
        if by_grid is not out:
            torch.index_select(by_grid, 0, send(picks.argsort(kind="stable").argsort(), out.device), out=out)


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

    def __init__(
        self, p: float = 0.5, *, grids: Grids = (2, 4, 8), shuffle_share: float = 1.0, shuffle_empty: bool = True
    ) -> None:
        super().__init__(p, noise_p=0, grids=grids, shuffle_share=shuffle_share, shuffle_empty=shuffle_empty)


def choose_cells(draws: np.ndarray, grid: Grid, area: tuple[float, float]) -> np.ndarray:
    """From a row of uniform draws for each image, bool (n, rows, cols): a share of the cells, uniform in `area`."""
    cells = math.prod(grid)
    # Rounding up or down at random keeps the mean share exact on coarse grids too.
    counts = draws[:, :1] * ((area[1] - area[0]) * cells) + draws[:, 1:2] + (area[0] * cells - 1)
    return (draws[:, 2 : 2 + cells].argsort() <= counts).reshape(-1, *grid)


def choose_sources(draws: np.ndarray, grid: Grid, moving_share: float) -> np.ndarray:
    """From a row of uniform draws for each image, patch numbers (n, rows, cols): a share of the patches, permuted."""
    patches = math.prod(grid)
    sources = draws[:, :patches].argsort()
    if moving_share < 1:
        moving = sources[:, : round(moving_share * patches)]
        sources = np.tile(np.arange(patches), (len(draws), 1))
        np.put_along_axis(sources, np.sort(moving), moving, axis=1)
    return sources.reshape(-1, *grid)


def _whole_where_empty(foreground: Tensor) -> Tensor:
    """The uint8 masks (N, 1, H, W), with ones in place of each that is empty."""
    is_empty = 1 - foreground.amax(dim=(1, 2, 3), keepdim=True)
    return foreground | is_empty


def _fit(grids: Sequence[Grid], height: int, width: int) -> list[Grid]:
    """A grid is never finer than the pixels."""
    return [(min(rows, height), min(cols, width)) for rows, cols in grids]
