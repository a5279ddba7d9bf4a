"""torchvision's colour changes on a float RGB batch (N, 3, H, W) in 0–1, with a factor for each image.

Each of the four changes may overwrite the images that it is given.
"""

import numpy as np
import torch
from torch import Tensor

from fbaug.system.transfer import send
from fbaug.transforms.kernels import change_some_


def luma(images: Tensor) -> Tensor:
    """The grey value (N, 1, H, W), with torchvision's weights."""
    red, green, blue = images.split(1, dim=1)
    return red.mul(0.2989).add_(green, alpha=0.587).add_(blue, alpha=0.114)


def color_jitter_(images: Tensor, chosen: np.ndarray, factors: np.ndarray, orders: np.ndarray) -> None:
    """`ColorJitter` on the `chosen` images. `factors` (N, 4) are of brightness, contrast, saturation and hue, and
    `orders` (N, 4) lists those four for each image from first to last.
    """
    for turn in orders.T:
        for number, change in enumerate([_brightness, _contrast, _saturation, _hue]):
            change_some_(images, chosen & (turn == number), change, factors[:, number])


def _brightness(images: Tensor, factors: np.ndarray) -> Tensor:
    return images.mul_(_for_each(images, factors)).clamp_(0, 1)


def _contrast(images: Tensor, factors: np.ndarray) -> Tensor:
    return _blend(images, luma(images).mean(dim=(2, 3), keepdim=True), factors)


def _saturation(images: Tensor, factors: np.ndarray) -> Tensor:
    return _blend(images, luma(images), factors)


def _blend(images: Tensor, grey: Tensor, factors: np.ndarray) -> Tensor:
    """`factor * image + (1 - factor) * grey`."""
    grey_part = grey.mul_(_for_each(images, 1 - factors))
    return images.mul_(_for_each(images, factors)).add_(grey_part).clamp_(0, 1)


def _hue(images: Tensor, shifts: np.ndarray) -> Tensor:
    """Turn the hue by a share of the colour circle, without the branches of a trip through HSV."""
    red, green, blue = images.split(1, dim=1)
    lowest = torch.minimum(red, green).clamp_(max=blue)
    chroma = torch.maximum(red, green).clamp_(min=blue).sub_(lowest)

    # The way from red along the colour hexagon, whose sides have the length `chroma`, signed by its direction.
    way = (green + blue).sub_(red).sub_(lowest).add_(chroma).copysign_(green - blue)
    hue = way.div_(chroma.clamp_(min=1e-12)).mul_(1 / 6)
    turned = hue.add_(_for_each(images, shifts + 1)).frac_()

    # Red is lowest at a hue of 1/2; green and blue are highest at 1/3 and 2/3. Each stays so for a sixth of a turn
    # either way, and reaches its other extreme in the next sixth.
    centres = send(np.array([1 / 2, 1 / 3, 2 / 3], np.float32)[:, None, None], images.device)
    distances = torch.sub(turned, centres, out=images).abs_().clamp_(1 / 6, 1 / 3)
    torch.addcmul(lowest - chroma, distances[:, :1], chroma, value=6, out=images[:, :1])
    torch.addcmul(lowest.add_(chroma, alpha=2), distances[:, 1:], chroma, value=-6, out=images[:, 1:])
    return images


def _for_each(images: Tensor, values: np.ndarray) -> Tensor:
    """A number for each image, (N, 1, 1, 1) on their device."""
    return send(values.astype(np.float32)[:, None, None, None], images.device)
