import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from fbaug import load_image
from fbaug.data.cache import Pixels, decode_all, decode_images, decode_originals
from fbaug.data.folders import find_images
from fbaug.errors import UserError
from fbaug.system.storage import atomic

from helpers import make_classes, save


def decode(folder, size=(24, 24)):
    return decode_images(find_images(Path(folder)), size, "bilinear")


def test_batches_stream_from_a_memory_map():
    pixels = Pixels(decode(make_classes("d", "ab", 2)), torch.device("cpu"))
    assert isinstance(pixels.array, np.memmap)
    assert torch.equal(pixels[torch.tensor([3, 0])], torch.stack([load_image("d/b/1.png"), load_image("d/a/0.png")]))


def test_the_cache_follows_content_and_size_and_not_the_place():
    first = decode(make_classes("d", "ab", 2))
    written = first.stat().st_mtime_ns
    assert decode(shutil.copytree("d", "moved")) == first
    assert first.stat().st_mtime_ns == written
    assert np.load(decode("d", (8, 12))).shape == (4, 3, 8, 12)


def test_originals_are_kept_only_at_one_size_near_the_resized_one():
    files = find_images(make_classes("d", "ab", 2))
    assert np.array_equal(np.load(decode_originals(files, (12, 30)))[3], load_image("d/b/1.png"))
    assert decode_originals(files, (11, 30)) is None
    save("d/b/2.png", np.zeros((24, 25, 3), dtype=np.uint8))
    assert decode_originals(find_images(Path("d")), (24, 24)) is None


def test_an_edit_that_keeps_the_size_and_the_date_is_seen():
    path = save("d/a.bmp", np.zeros((24, 24, 3), dtype=np.uint8))
    decode("d")
    before = path.stat()
    save(path, np.ones((24, 24, 3), dtype=np.uint8))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (np.load(decode("d")) == 1).all()


def test_all_bad_files_of_all_sets_are_named_at_once(fresh_cache):
    sets = [make_classes(name, "a", 3, seed=seed) for seed, name in enumerate("de")]
    for name in "d/a/0.png", "d/a/2.png", "e/a/1.png":
        Path(name).write_bytes(Path(name).read_bytes()[:200])
    with pytest.raises(UserError, match=r"(?s)d/a/0.png.*d/a/2.png.*e/a/1.png"):
        decode_all([find_images(folder) for folder in sets], (8, 8), "bilinear")
    assert not list(fresh_cache.rglob("*.npy"))


def test_a_failed_write_leaves_the_old_file():
    def write_half():
        with atomic(path) as partial:
            partial.write_text("ne")
            raise OSError("full")

    path = Path("file.txt")
    path.write_text("old")
    with pytest.raises(OSError, match="full"):
        write_half()
    assert [file.read_text() for file in Path().iterdir()] == ["old"]
