"""A PIL picture of any mode as 8-bit RGB, and the way of images and masks to and from tensors."""

import re

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from fbaug.errors import UserError

Size = tuple[int, int]  # height, width

DARK_16_BITS = 1 << 14  # a 16-bit picture that stays below this may hold 10, 12 or 14 bits


def to_rgb(image: Image.Image) -> Image.Image:
    """The picture as a viewer shows it on white, in 8-bit RGB."""
    if image.mode.startswith("I"):
        values = np.asarray(image)
        if values.min() < 0 or values.max() > 65535:
            raise UserError(f"its values span {values.min()} to {values.max()}; save it with 8 or 16 unsigned bits")
        if values.any():
            check_uses_16_bits(int(values.max()))
        image = Image.fromarray((values / np.float32(257)).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def has_16_bit_colour(image: Image.Image) -> bool:
    """Pillow keeps only the high bytes of such a file. Ask before the pixels are loaded."""
    return any(re.search(r"RGB\w?;16[BLN]", str(tile.args)) for tile in getattr(image, "tile", [])[:1])


def check_uses_16_bits(brightest: int) -> None:
    if brightest < DARK_16_BITS:
        raise UserError(
            f"it has 16 bits, but no value above {brightest:,} of 65,535. It may be very dark, or hold 8 to 14 bits "
            "from a camera or scanner. Scale all images by one factor (16 for 12 bits), or save them with 8 bits"
        )


def resize_mask(mask: Image.Image, size: Size) -> Image.Image:
    if (mask.height, mask.width) == size:
        return mask
    return mask.convert("L").resize(size[::-1], Image.Resampling.BILINEAR).convert("1", dither=Image.Dither.NONE)


def image_tensor(image: Image.Image) -> Tensor:
    """A grey or RGB picture as uint8 (C, H, W)."""
    planes = bytearray().join(image.tobytes("raw", band) for band in image.getbands())
    return torch.from_numpy(np.frombuffer(planes, np.uint8).reshape(-1, image.height, image.width))


def mask_tensor(mask: Image.Image) -> Tensor:
    """A 1-bit picture as bool (H, W)."""
    shades = np.frombuffer(mask.tobytes("raw", "L"), np.uint8)  # True is 255, which torch does not take for a bool
    return torch.from_numpy(shades.reshape(mask.height, mask.width) != 0)


def to_pil(pixels: Tensor) -> Image.Image:
    """uint8 (1 or 3, H, W) as a picture."""
    planes = np.ascontiguousarray(pixels.cpu().numpy())
    bands = [Image.frombuffer("L", plane.shape[::-1], plane) for plane in planes]
    return bands[0].copy() if len(bands) == 1 else Image.merge("RGB", bands)
