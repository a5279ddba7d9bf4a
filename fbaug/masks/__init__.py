"""Foreground masks: predicted by U²-Net or SAM 2, or read from a folder."""

from fbaug.masks.source import MaskSource
from fbaug.masks.statistics import MaskStatistics

__all__ = ["MaskSource", "MaskStatistics"]
