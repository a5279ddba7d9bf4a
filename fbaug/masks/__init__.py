"""Foreground masks: predicted by a segmenter, or read from a folder."""

from fbaug.masks.segmenter import Segmenter
from fbaug.masks.source import MaskSource

__all__ = ["MaskSource", "Segmenter"]
