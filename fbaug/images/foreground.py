"""The one rule for which pixels of a mask are foreground, in a file or in a tensor.

A mask of a few flat values is a label map: all but its background is foreground. A mask of many shades is cut at half.
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image

Foreground = Sequence[int | tuple[int, int, int]]  # grey values or palette indices, and RGB colours

ALWAYS_LABELS = 3  # so few different values are labels, flat or not
MAX_INDEX = 32  # and so are whole numbers up to this one
MAX_LABELS = 127  # more different values are shades
FLAT_SHARE = 0.25  # a value is flat if this share of its pixels equal their next neighbours
LOSSY_FORMATS = {"JPEG", "MPO", "AVIF"}  # their values are never exact
BLACK, WHITE = 0x000000, 0xFFFFFF


def foreground_of_values(values: np.ndarray, is_lossy: bool = False) -> np.ndarray:
    """Bool (H, W) from numbers (H, W)."""
    highest = values.max()
    is_marked = values != 0
    if not is_lossy and _is_binary(values, is_marked, highest):
        return is_marked
    full_scale = _full_scale(values, highest)
    above_half = values >= full_scale / 2
    if is_lossy:
        return above_half
    levels, regions = _regions(values)
    are_indices = levels[-1] <= MAX_INDEX and (levels == levels.round()).all()
    if not (are_indices or _are_labels(regions, len(levels))):
        return above_half
    if levels[0] == 0:
        return is_marked
    # Nothing is black: a dark and a light shade, or else a map without background, whose void may be at full scale.
    are_two_shades = len(levels) == 2 and levels[0] < full_scale / 2 <= levels[1] < full_scale
    is_one_shade = len(levels) == 1 and full_scale == 1
    return above_half if are_two_shades or is_one_shade else is_marked


def foreground_of_picture(mask: Image.Image, foreground: Foreground | None = None) -> np.ndarray:
    """Bool (H, W). `foreground` names the values to take, and then no rule applies."""
    if foreground is not None:
        return _named_values(mask, foreground)
    if mask.has_transparency_data:
        alpha = np.asarray(mask.convert("RGBA").getchannel("A"))
        if alpha.min() < 255:
            return foreground_of_values(alpha)
    is_lossy = mask.format in LOSSY_FORMATS
    if mask.mode == "1":
        return np.asarray(mask.convert("L")) != 0
    if mask.mode == "L" or mask.mode.startswith(("I", "F")):
        return foreground_of_values(np.asarray(mask), is_lossy)

    red, green, blue = (np.asarray(band) for band in mask.convert("RGB").split())
    brightness = np.maximum(np.maximum(red, green), blue)
    if mask.mode == "P" and not brightness.any():  # indices that were saved without their colours
        return foreground_of_values(np.asarray(mask))
    if is_lossy or ((red == green) & (green == blue)).all():
        return foreground_of_values(brightness, is_lossy)
    colours = _packed(red, green, blue)
    levels, regions = _regions(colours)
    if not _are_labels(regions, len(levels)):
        return brightness >= 128
    for background in BLACK, WHITE:
        if background in levels:
            return colours != background
    if mask.mode == "P":
        return np.asarray(mask) != 0
    return foreground_of_values(brightness)


def _full_scale(values: np.ndarray, highest: float) -> int:
    """1, 255 or 65,535, whichever first holds the values. Floats may overshoot 1, as after a bicubic resize."""
    if highest <= (MAX_INDEX if values.dtype.kind == "f" else 1):
        return 1
    return 255 if highest < 512 else 65535


def _is_binary(values: np.ndarray, is_marked: np.ndarray, highest: float) -> bool:
    """Zero and one other value: the usual mask, told in a fraction of the time that counting its values takes."""
    return not is_marked.all() and np.array_equal(is_marked, values == highest)


def _regions(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different values in rising order, and each pixel's place among them."""
    levels = np.flatnonzero(np.bincount(values.ravel())) if values.dtype == np.uint8 else np.unique(values)
    return levels, np.searchsorted(levels, values) if len(levels) <= MAX_LABELS else values


def _are_labels(regions: np.ndarray, count: int) -> bool:
    """Whether the `count` different values are very few, or few and mostly flat."""
    if count <= ALWAYS_LABELS or count > MAX_LABELS:
        return count <= ALWAYS_LABELS
    corner = regions[:-1, :-1]
    is_inside = (corner == regions[1:, :-1]) & (corner == regions[:-1, 1:]) & (corner == regions[1:, 1:])
    pixels = np.bincount(regions.ravel(), minlength=count)
    flat_pixels = np.bincount(corner[is_inside], minlength=count)
    return bool((flat_pixels >= FLAT_SHARE * pixels).mean() > 0.5)


def _named_values(mask: Image.Image, foreground: Foreground) -> np.ndarray:
    numbers = [value for value in foreground if not isinstance(value, Sequence)]
    colours = [value for value in foreground if isinstance(value, Sequence)]
    if len(mask.getbands()) == 1 and mask.mode != "1":
        is_named = np.isin(np.asarray(mask), numbers)
    else:
        is_named = np.zeros((mask.height, mask.width), dtype=bool)
        colours += [(number, number, number) for number in numbers]
    if colours:
        pixels = _packed(*(np.asarray(band) for band in mask.convert("RGB").split()))
        is_named |= np.isin(pixels, _packed(*np.array(colours).T))
    return is_named


def _packed(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> np.ndarray:
    """Each colour as one number."""
    return red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue
