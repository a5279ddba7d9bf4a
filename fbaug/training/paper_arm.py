"""The arms of the paper's tables: Algorithm 1, its halves, and the baselines of Table 4."""

from functools import cached_property
from typing import Any, Self

from pydantic import model_validator
from torch import Tensor

from fbaug.settings import Share
from fbaug.training.arm import Arm
from fbaug.transforms import DualRegionAugment, RandomErasing, RandomGrayscale

_NOISE = {"noise_p", "noise_area", "noise_std", "noise_grids"}
_SHUFFLE = {"shuffle_p", "grids", "shuffle_share", "shuffle_empty", "swap"}
_DUAL_REGION = {"p"} | _NOISE | _SHUFFLE


class PaperArm(Arm):
    """The arguments of `DualRegionAugment`, and the chance of each baseline that follows it."""

    p: Share
    noise_p: Share
    shuffle_p: Share
    noise_area: tuple[Share, Share]
    noise_std: float
    noise_grids: list[int | tuple[int, int]]
    grids: list[int | tuple[int, int]]
    shuffle_share: Share
    shuffle_empty: bool
    swap: bool = False  # not in the paper
    erasing_p: Share
    grayscale_p: Share

    @model_validator(mode="after")
    def _check(self) -> Self:
        _ = self.dual_region
        return self

    @cached_property
    def dual_region(self) -> DualRegionAugment:
        return DualRegionAugment(**self.model_dump(include=_DUAL_REGION))

    @property
    def needs_masks(self) -> bool:
        return self.p > 0 and (self.noise_p > 0 or self.shuffle_p > 0)

    @property
    def needs_batch(self) -> bool:
        return self.swap

    @property
    def is_active(self) -> bool:
        return self.needs_masks or self.erasing_p > 0 or self.grayscale_p > 0

    def describe(self) -> dict[str, Any]:
        """The settings that have an effect, so that a sweep over ρ does not repeat the arms that ignore it."""
        unused = set() if self.swap else {"swap"}
        if not self.noise_p:
            unused |= _NOISE - {"noise_p"}
        if not self.shuffle_p:
            unused |= _SHUFFLE - {"shuffle_p"}
        if not self.noise_p and not self.shuffle_p:
            unused |= _DUAL_REGION
        return self.model_dump(mode="json", exclude={"name"} | unused)

    def __call__(self, images: Tensor, masks: Tensor | None) -> Tensor:
        if self.needs_masks:
            assert masks is not None
            images = self.dual_region.augment_batch(images, masks)
        if self.erasing_p:
            images = RandomErasing(self.erasing_p)(images)
        if self.grayscale_p:
            images = RandomGrayscale(self.grayscale_p)(images)
        return images
