"""Batched image transforms with a draw per image, for the CPU and the GPU alike."""

from fbaug.transforms.baselines import RandomErasing, RandomGrayscale
from fbaug.transforms.dual_region import DualRegionAugment
from fbaug.transforms.halves import BackgroundPatchShuffle, ForegroundPatchNoise
from fbaug.transforms.views import MocoView, center_view, weak_view

__all__ = [
    "BackgroundPatchShuffle",
    "DualRegionAugment",
    "ForegroundPatchNoise",
    "MocoView",
    "RandomErasing",
    "RandomGrayscale",
    "center_view",
    "weak_view",
]
