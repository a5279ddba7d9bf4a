"""Algorithm 1 of the paper, and its two halves."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor
from torchvision.transforms import v2

from fbaug.errors import UserError
from fbaug.transforms.arguments import Grid, grid_list, share, share_range
from fbaug.transforms.batch import host_rng, in_chunks, per_choice, select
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
        return in_chunks(self._augment, images, masks, bytes_per_value=2 * images.element_size())

    def _augment(self, images: Tensor, masks: Tensor) -> Tensor:
        rng = host_rng()
        images = images.contiguous()
        gate, noise_gate, shuffle_gate, noise_pick, shuffle_pick = rng.random((5, len(images)))
        active = gate < self.p

        def shuffle(group: Tensor, choice: int) -> Tensor:
            sources = draw_sources(rng, len(group), _fit(self.grids[choice - 1], group), self.shuffle_share)
            return shuffle_patches(group, sources)

        choices = (1 + shuffle_pick * len(self.grids)).astype(int) * (active & (shuffle_gate < self.shuffle_p))
        shuffled = per_choice(choices, images, shuffle)
        result = images.clone() if shuffled is images else select(masks[:, None], images, shuffled)

        is_noisy, picks = active & (noise_gate < self.noise_p), (noise_pick * len(self.noise_grids)).astype(int)
        for pick in sorted(set(picks[is_noisy].tolist())):
            cells = draw_cells(rng, len(picks), _fit(self.noise_grids[pick], images), self.noise_area)
            add_cell_noise_(result, masks, cells & (is_noisy & (picks == pick))[:, None, None], self.noise_std)
        return result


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
    counts = np.floor(rng.uniform(*area, (n, 1)) * cells + rng.random((n, 1)))
    return (rng.random((n, cells)).argsort() < counts).reshape(n, *grid)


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
