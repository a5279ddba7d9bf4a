"""Colour changes on a float RGB batch (N, 3, H, W) in 0–1, with parameters for each image."""

import numpy as np
import torch
from torch import Tensor

from fbaug.transforms.batch import send

BRIGHTNESS, CONTRAST, SATURATION, HUE = range(4)


def luma(images: Tensor) -> Tensor:
    """The grey value (N, 1, H, W), with torchvision's weights."""
    red, green, blue = images.split(1, dim=1)
    return red.mul(0.2989).add_(green, alpha=0.587).add_(blue, alpha=0.114)


def color_jitter(images: Tensor, factors: np.ndarray, order: np.ndarray, chosen: np.ndarray) -> Tensor:
    """torchvision's `ColorJitter` on the `chosen` images. `factors` (N, 4) are brightness, contrast, saturation
    and hue; `order` (N, 4) lists each image's operations from first to last.

    The first three are all a blend with something grey, so one pass does any of them for every image. Sorted by
    the turn at which their hue changes, the images that are due form a slice between two such passes.
    """
    hue_turns = np.where(chosen, (order == HUE).argmax(axis=1), 4)
    by_turn = np.argsort(hue_turns, kind="stable")
    bounds = np.searchsorted(hue_turns[by_turn], np.arange(5))
    if not (count := bounds[4]):
        return images
    factors, order = factors[by_turn[:count]].astype(np.float32), order[by_turn[:count]]
    blends = order[order != HUE].reshape(-1, 3)
    settings = np.stack([1 - np.take_along_axis(factors, blends, 1), blends == SATURATION, blends == CONTRAST])
    amounts, to_grey, to_mean = send(settings, images.device)[..., None, None, None]
    shifts = send(factors, images.device)[:, HUE, None, None, None]

    result = images.index_select(0, send(by_turn, images.device))
    changing = result[:count]
    for turn in range(4):
        due = slice(bounds[turn], bounds[turn + 1])
        if due.start < due.stop:
            _shift_hue_(changing[due], shifts[due])
        if turn < 3:
            grey = luma(changing)
            mean = grey.mean(dim=(2, 3), keepdim=True)
            changing.lerp_(grey.mul_(to_grey[:, turn]).add_(mean * to_mean[:, turn]), amounts[:, turn]).clamp_(0, 1)
    return result.index_select(0, send(np.argsort(by_turn), images.device))


def _shift_hue_(images: Tensor, shifts: Tensor) -> None:
    """Turn the hue in place, without the branches of a trip through HSV."""
    red, green, blue = images.split(1, dim=1)
    low = torch.minimum(torch.minimum(red, green), blue)
    chroma = torch.maximum(torch.maximum(red, green), blue).sub_(low)
    # The way from red along the colour hexagon, whose sides have the length `chroma`, signed by its direction.
    way = (green + blue).sub_(red).sub_(low).add_(chroma).copysign_(green - blue)
    six_sides = chroma.mul_(6).clamp_(min=1e-12)
    # A channel is highest within a sixth of a turn of its own hue, and lowest beyond a third.
    own_hues = torch.arange(3, device=images.device).view(3, 1, 1) / 3
    torch.add(way.div_(six_sides), shifts + 2 - own_hues, out=images)
    images.frac_().sub_(0.5).abs_().clamp_(1 / 6, 1 / 3)
    torch.addcmul(low.sub_(six_sides, alpha=1 / 6), images, six_sides, out=images)
