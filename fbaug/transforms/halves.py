"""Each half of Algorithm 1 by itself, as in the paper's ablation."""

from collections.abc import Sequence

from fbaug.transforms.arguments import Grids
from fbaug.transforms.dual_region import DualRegionAugment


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
