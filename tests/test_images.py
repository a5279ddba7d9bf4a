"""Files as users really save them give the result of a clean one."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from fbaug import load_image, load_mask
from fbaug.data.images import load_pair
from fbaug.errors import UserError

from helpers import save

MASK = np.zeros((32, 48), dtype=bool)
MASK[:16, :24] = True
GREY = np.where(MASK, 200, 40).astype(np.uint8)
RGB = np.stack([GREY, 255 - GREY, GREY // 2], axis=-1)


def read(path):
    image = load_image(path)
    assert image.dtype == torch.uint8
    return image.permute(1, 2, 0).numpy().astype(int)


def palette(indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(colours)
    return image


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_exif_turns_image_and_mask_upright(suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert np.abs(read(save(f"a.{suffix}", np.rot90(GREY), exif=exif)) - GREY[..., None]).mean() < 3
    assert np.array_equal(load_mask(f"a.{suffix}"), MASK)


@pytest.mark.parametrize(
    ("name", "picture", "expected"),
    [
        ("grey.png", GREY, GREY[..., None]),
        ("bits.png", MASK, MASK[..., None] * 255),
        ("palette.png", Image.fromarray(RGB).quantize(2), RGB),
        ("cmyk.tif", Image.fromarray(RGB).convert("CMYK"), RGB),
        ("opaque.png", Image.fromarray(RGB).convert("RGBA"), RGB),
        ("sixteen.png", GREY.astype(np.uint16) * 257, GREY[..., None]),
        ("sixteen.tif", GREY.astype(np.uint16) * 257, GREY[..., None]),
        ("sixteen.pgm", GREY.astype(np.uint16) * 257, GREY[..., None]),
        ("sketch.png", np.dstack([RGB * 0, MASK.astype(np.uint8) * 255]), ~MASK[..., None] * 255),
        ("grey_alpha.png", np.dstack([GREY * 0, MASK.astype(np.uint8) * 255]), ~MASK[..., None] * 255),
    ],
)
def test_image_modes(name, picture, expected):
    assert np.array_equal(read(save(name, picture)), np.broadcast_to(expected, RGB.shape))


def test_a_transparent_palette_entry_goes_over_white():
    path = save("a.png", palette(MASK, [0, 0, 0, 255, 0, 0]), transparency=0)
    assert np.array_equal(read(path), np.where(MASK[..., None], [255, 0, 0], 255))


@pytest.mark.parametrize(
    ("name", "picture"),
    [
        ("bits.png", MASK),
        ("lossy.jpg", MASK.astype(np.uint8) * 255),
        ("soft.png", GREY),
        ("zero_one.png", MASK.astype(np.uint8)),
        ("grey_indices.png", (MASK * np.arange(1, 4).repeat(16)).astype(np.uint8)),
        ("sixteen.png", GREY.astype(np.uint16) * 257),
        ("sixteen_zero_one.png", MASK.astype(np.uint16)),
        ("classes.png", palette(MASK * np.arange(1, 4).repeat(16), [0, 0, 0, 0, 0, 64, 0, 64, 0, 64, 0, 0])),
        ("white_first.png", palette(~MASK, [255, 255, 255, 0, 0, 0])),
        ("red.png", (MASK[..., None] * [255, 0, 0]).astype(np.uint8)),
        ("cut_out.png", np.dstack([255 - RGB, GREY])),
        ("opaque.png", Image.fromarray(GREY).convert("RGBA")),
    ],
)
def test_mask_forms(name, picture):
    mask = load_mask(save(name, picture))
    assert mask.dtype == torch.bool
    assert np.array_equal(mask.view(torch.uint8), MASK)


def test_a_mask_at_another_resolution_is_resized_and_another_shape_is_named():
    image = save("image.png", RGB)
    assert np.array_equal(load_pair(image, save("half.png", MASK[::2, ::2]))[1], MASK)
    with pytest.raises(UserError, match=r"square.png.*32×32.*48×32"):
        load_pair(image, save("square.png", MASK[:, :32]))


@pytest.mark.parametrize("reader", [load_image, load_mask])
def test_a_bad_file_is_named(reader):
    whole = save("whole.jpg", np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)).read_bytes()
    Path("cut.jpg").write_bytes(whole[: len(whole) // 2])
    Path("empty.png").touch()
    save("float.tif", GREY.astype(np.float32))
    for name in "cut.jpg", "empty.png", "absent.png", "float.tif":
        with pytest.raises(UserError, match=name):
            reader(name)


def test_too_many_pixels_are_refused_from_the_header():
    content = bytearray(save("huge.png", GREY).read_bytes())
    content[16:24] = struct.pack(">II", 20_000, 20_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    Path("huge.png").write_bytes(content)
    with pytest.raises(UserError, match=r"huge.png.*400000000 pixels.*limit"):
        load_image("huge.png")


def write_16_bit_colour(path, values):
    """Pillow reads such a PNG file, and cannot write one."""
    height, width, _ = values.shape
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", width, height, 16, 2, 0, 0, 0), b"IDAT" + zlib.compress(rows), b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    return path


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_fewer_bits_in_a_16_bit_file_are_refused_with_the_cause(bits):
    grey, colour = (values.astype(np.uint16) << bits - 8 for values in (GREY, RGB))
    for path in save("grey.png", grey), save("grey.tif", grey), write_16_bit_colour("colour.png", colour):
        with pytest.raises(UserError, match=f"{path}: it has 16 bits, but no value above"):
            load_image(path)
    assert np.array_equal(read(write_16_bit_colour("whole.png", RGB.astype(np.uint16) * 257)), RGB)


def test_negative_values_are_not_clipped():
    with pytest.raises(UserError, match="span -1000"):
        load_image(save("scan.tif", np.where(MASK, 30000, -1000).astype(np.int32)))
