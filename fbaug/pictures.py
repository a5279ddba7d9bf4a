"""What a PIL picture of any mode means, as an image or as a mask, and its way to and from tensors."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

Size = tuple[int, int]  # height, width

MAX_CLASS_INDEX = 32  # a lossless grey mask with no higher value holds class indices, not shades


def _eight_bits(image: Image.Image) -> Image.Image:
    return Image.fromarray((np.asarray(image) / np.float32(257)).round().clip(0, 255).astype(np.uint8))


def to_rgb(image: Image.Image) -> Image.Image:
    """The picture as a viewer shows it on white, in 8-bit RGB."""
    if image.mode.startswith("I"):
        image = _eight_bits(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def to_foreground(mask: Image.Image) -> Image.Image:
    """The foreground of a mask as a 1-bit image, by the rules of `load_mask`."""
    if mask.has_transparency_data:
        alpha = np.asarray(mask.convert("RGBA").getchannel("A"))
        if alpha.min() < 255:
            return Image.fromarray(alpha >= 128)
    if mask.mode == "1":
        return mask.copy()
    if mask.mode.startswith("I") and np.asarray(mask).max() > 255:
        mask = _eight_bits(mask)
    if mask.mode == "L":
        values = np.asarray(mask)
    else:
        red, green, blue = (np.asarray(band) for band in mask.convert("RGB").split())
        values = np.maximum(np.maximum(red, green), blue)
        # A grey palette is only a way to compress a grey picture; a coloured one paints class indices.
        if mask.mode == "P" and ((red != green) | (green != blue)).any():
            return Image.fromarray(np.asarray(mask) != 0)
    is_indices = values.max() <= (1 if mask.format == "JPEG" else MAX_CLASS_INDEX)
    return Image.fromarray(values != 0 if is_indices else values >= 128)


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
