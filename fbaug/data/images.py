"""The one image reader and the one mask reader."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps
from torch import Tensor
from torchvision import tv_tensors

from fbaug.data.mask_notes import MaskNote
from fbaug.errors import UserError
from fbaug.images.foreground import Foreground, foreground_of_picture
from fbaug.images.pictures import (
    Size,
    check_uses_16_bits,
    has_16_bit_colour,
    image_tensor,
    mask_tensor,
    resize_mask,
    to_rgb,
)
from fbaug.system.storage import file_digest


@contextmanager
def _opened(path: str | PathLike[str]) -> Iterator[Image.Image]:
    """Whatever goes wrong with the picture names its file."""
    try:
        # Given a path, Pillow memory-maps a plain TIFF and then turns it the wrong way.
        with open(path, "rb") as file, Image.open(file) as image:
            yield image
    except Image.UnidentifiedImageError:
        raise UserError(f"{path}: empty, or not an image") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise UserError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _turn_upright(image: Image.Image) -> None:
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode == "F":
        raise UserError("floating-point pixels have no fixed range; save it with 8 or 16 bits")


def read_image(path: str | PathLike[str]) -> Image.Image:
    with _opened(path) as image:
        is_deep = has_16_bit_colour(image)
        _turn_upright(image)
        if is_deep:
            highest_byte = int(np.asarray(image.convert("RGB")).max())
            check_uses_16_bits(256 * highest_byte + 255)
        return to_rgb(image)


def read_mask(path: str | PathLike[str], foreground: Foreground | None = None) -> Image.Image:
    """A 1-bit picture, with the text that the file carries."""
    with _opened(path) as picture:
        _turn_upright(picture)
        if picture.mode == "1" and foreground is None:
            return picture.copy()
        mask = Image.fromarray(foreground_of_picture(picture, foreground))
        mask.info = picture.info
        return mask


def upright_size(path: str | PathLike[str]) -> Size:
    with _opened(path) as image:
        if image.format != "JPEG" or ExifTags.Base.Orientation in image.getexif():  # else the header has said it
            _turn_upright(image)
        return image.height, image.width


def read_mask_for(
    path: str | PathLike[str], image_path: str | PathLike[str], image_size: Size, foreground: Foreground | None = None
) -> Image.Image:
    """The mask at `path`, at the size of its image. One that was made for another picture is an error."""
    mask = read_mask(path, foreground)
    note = MaskNote.of_unedited(mask)
    if note and note.image != file_digest(Path(image_path)):
        raise UserError(f"{path} was predicted before {image_path} changed; run `fbaug masks` again")
    height, width = image_size
    # Scaling rounds each side, so allow one pixel of the coarser picture.
    if abs(mask.height * width - mask.width * height) > max(height, width, *mask.size):
        raise UserError(
            f"{path}: the mask is {mask.width}×{mask.height} and its image {width}×{height}, another aspect ratio"
        )
    return resize_mask(mask, image_size)


def load_image(path: str | PathLike[str]) -> Tensor:
    """Read an image as uint8 (3, H, W): upright by its EXIF tag, in RGB, with transparency over white."""
    return image_tensor(read_image(path))


def load_mask(path: str | PathLike[str], foreground: Foreground | None = None) -> tv_tensors.Mask:
    """Read a mask as a bool `tv_tensors.Mask` (H, W), upright by its EXIF tag, True on the foreground.

    A cut-out's alpha is its mask. In a mask of a few flat values or colours, all but the background is foreground.
    A soft or JPEG mask is cut at half. `foreground` instead names the values to take, such as `[1, 3]` for trimaps.
    """
    return tv_tensors.Mask(mask_tensor(read_mask(path, foreground)))


def load_pair(
    image_path: str | PathLike[str], mask_path: str | PathLike[str], foreground: Foreground | None = None
) -> tuple[Tensor, Tensor]:
    """An image, and its mask at the image's size."""
    image = read_image(image_path)
    mask = read_mask_for(mask_path, image_path, (image.height, image.width), foreground)
    return image_tensor(image), mask_tensor(mask)


def colour_profile(path: str | PathLike[str]) -> bytes | None:
    """The file's ICC profile, if it is one for RGB pixels."""
    with _opened(path) as image:
        profile = image.info.get("icc_profile")
    return profile if profile and profile[16:20] == b"RGB " else None
