"""The one image reader and the one mask reader."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike

from PIL import Image, ImageOps
from torch import Tensor

from fbaug.errors import UserError
from fbaug.pictures import Size, image_tensor, mask_tensor, resize_mask, to_foreground, to_rgb


@contextmanager
def _upright(path: str | PathLike[str]) -> Iterator[Image.Image]:
    try:
        # Given a path, Pillow memory-maps a plain TIFF and then turns it the wrong way.
        with open(path, "rb") as file, Image.open(file) as image:
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode == "F":
                raise UserError(f"{path}: floating-point pixels have no fixed range; save it with 8 or 16 bits")
            yield image
    except UserError:
        raise
    except Image.UnidentifiedImageError:
        raise UserError(f"{path}: empty, or not an image") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise UserError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def read_image(path: str | PathLike[str]) -> Image.Image:
    with _upright(path) as image:
        return to_rgb(image)


def read_mask(path: str | PathLike[str]) -> Image.Image:
    with _upright(path) as mask:
        return to_foreground(mask)


def upright_size(path: str | PathLike[str]) -> Size:
    with _upright(path) as image:
        return image.height, image.width


def read_mask_for(path: str | PathLike[str], image_size: Size) -> Image.Image:
    """The mask at `path`, at the size of its image. Another aspect ratio is an error."""
    mask = read_mask(path)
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


def load_mask(path: str | PathLike[str]) -> Tensor:
    """Read a mask as bool (H, W), upright by its EXIF tag, True on the foreground.

    A cut-out's alpha is its mask. In a mask of class indices (0 and 1, or a palette) every non-zero
    class is foreground. Any other mask, soft or JPEG, is thresholded at half.
    """
    return mask_tensor(read_mask(path))


def load_pair(image_path: str | PathLike[str], mask_path: str | PathLike[str]) -> tuple[Tensor, Tensor]:
    """An image, and its mask at the image's size."""
    image = read_image(image_path)
    return image_tensor(image), mask_tensor(read_mask_for(mask_path, (image.height, image.width)))
