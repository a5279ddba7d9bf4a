"""Foreground masks: predicted by U²-Net or SAM 2, or read from a folder."""

from fbaug.masks.source import MaskSource

__all__ = ["MaskSource"]
