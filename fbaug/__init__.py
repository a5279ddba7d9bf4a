"""Dual-region augmentation: noise patches on the foreground, shuffled patches behind it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fbaug.data.dataset import MaskedImageFolder
    from fbaug.data.images import load_image, load_mask
    from fbaug.transforms import BackgroundPatchShuffle, DualRegionAugment, ForegroundPatchNoise

__version__ = "0.1.0"
__all__ = [
    "BackgroundPatchShuffle",
    "DualRegionAugment",
    "ForegroundPatchNoise",
    "MaskedImageFolder",
    "load_image",
    "load_mask",
]

# Names load on first use, so that `fbaug --help` and `fbaug report` do not wait for torch.
_MODULES = {"MaskedImageFolder": "data.dataset", "load_image": "data.images", "load_mask": "data.images"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'fbaug' has no attribute {name!r}")
    return getattr(import_module(f"fbaug.{_MODULES.get(name, 'transforms')}"), name)
