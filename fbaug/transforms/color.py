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


def hue_turns(order: np.ndarray) -> np.ndarray:
    """When each image's hue changes, from 0 to 3."""
    return (order == HUE).argmax(axis=1)


def color_jitter_(images: Tensor, factors: np.ndarray, order: np.ndarray) -> None:
    """torchvision's `ColorJitter`, in place. `factors` (N, 4) are brightness, contrast, saturation and hue; `order`
    (N, 4) lists each image's operations from first to last. The images are sorted by their `hue_turns`.

    The first three are all a blend with something grey, so one pass does any of them for every image. The images
    whose hue is due form a slice between two such passes.
    """
    bounds = np.searchsorted(hue_turns(order), np.arange(5)).tolist()
    blends = order[order != HUE].reshape(-1, 3)
    settings = np.stack([1 - np.take_along_axis(factors, blends, 1), blends == SATURATION, blends == CONTRAST])
    amounts, to_grey, to_mean = send(settings.astype(np.float32).mT[..., None, None, None], images.device)
    shifts = send(factors[:, HUE, None, None, None].astype(np.float32), images.device)
    for turn in range(4):
        due = slice(bounds[turn], bounds[turn + 1])
        if due.start < due.stop:
            _shift_hue_(images[due], shifts[due])
        if turn < 3:
            grey = luma(images)
            mean = grey.mean(dim=(2, 3), keepdim=True).mul_(to_mean[turn])
            images.lerp_(grey.mul_(to_grey[turn]).add_(mean), amounts[turn]).clamp_(0, 1)


def _shift_hue_(images: Tensor, shifts: Tensor) -> None:
    """Turn the hue in place, without the branches of a trip through HSV."""
    red, green, blue = images.split(1, dim=1)
    low, high = torch.minimum(red, green), torch.maximum(red, green)
    chroma = high.clamp_(min=blue).sub_(low.clamp_(max=blue))
    # The way from red along the colour hexagon, whose sides have the length `chroma`, signed by its direction.
    way = (green + blue).sub_(red).sub_(low).add_(chroma).copysign_(green.sub_(blue))
    hue = torch.addcdiv(shifts + 1, way, chroma.clamp_(min=1e-12), value=1 / 6, out=way).frac_()
    # Each channel is flat within a sixth of a turn of some hue and beyond a third: red lowest, the others highest.
    centres = send(np.array([1 / 2, 1 / 3, 2 / 3], np.float32)[:, None, None], images.device)
    torch.sub(hue, centres, out=images).abs_().clamp_(1 / 6, 1 / 3)
    torch.addcmul(low.sub_(chroma), red, chroma, value=6, out=red)
    torch.addcmul(low.add_(chroma, alpha=3), images[:, 1:], chroma, value=-6, out=images[:, 1:])
