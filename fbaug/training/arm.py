"""The `augment` config: one arm of a table."""

from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, model_validator
from torch import Tensor

from fbaug.settings import Settings, Share, option
from fbaug.transforms import DualRegionAugment, RandomErasing, RandomGrayscale

_NOISE = {"noise_p", "noise_area", "noise_std", "noise_grids"}
_SHUFFLE = {"shuffle_p", "grids", "shuffle_share", "shuffle_empty"}
_DUAL_REGION = {"p"} | _NOISE | _SHUFFLE


class Augment(Settings):
    """The arguments of `DualRegionAugment`, and the chance of each baseline that follows it."""

    name: Annotated[str, Field(pattern=r"^\w+$")]
    p: Share
    noise_p: Share
    shuffle_p: Share
    noise_area: tuple[Share, Share]
    noise_std: float
    noise_grids: list[int | tuple[int, int]]
    grids: list[int | tuple[int, int]]
    shuffle_share: Share
    shuffle_empty: bool = option(True)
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
    def is_active(self) -> bool:
        return self.needs_masks or self.erasing_p > 0 or self.grayscale_p > 0

    def describe(self) -> dict[str, Any]:
        """The settings that have an effect, so that a sweep over ρ does not repeat the arms that ignore it."""
        unused = set() if self.noise_p or self.shuffle_p else set(_DUAL_REGION)
        unused |= (set() if self.noise_p else _NOISE - {"noise_p"}) | (
            set() if self.shuffle_p else _SHUFFLE - {"shuffle_p"}
        )
        return self.model_dump(mode="json", exclude={"name"} | unused)

    def __call__(self, images: Tensor, masks: Tensor | None) -> Tensor:
        """Augment a uint8 batch; `masks` may be None unless `needs_masks`."""
        if self.needs_masks:
            assert masks is not None
            images = self.dual_region.augment_batch(images, masks)
        if self.erasing_p:
            images = RandomErasing(self.erasing_p)(images)
        if self.grayscale_p:
            images = RandomGrayscale(self.grayscale_p)(images)
        return images
