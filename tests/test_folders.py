import shutil
from pathlib import Path

import numpy as np
import pytest

from fbaug import MaskedImageFolder
from fbaug.data import pacs
from fbaug.data.files import find_images
from fbaug.data.labelled import read_class_folders, read_labelled_list, read_list
from fbaug.data.pairing import pair_masks
from fbaug.errors import UserError

from helpers import make_classes, save


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def test_clutter_is_neither_image_nor_class():
    touch("d/a/x.JPG", "d/a/y.jpg.jpg", "d/b/deep/z.png", "d/a/Thumbs.db", "d/.DS_Store", "d/a/._x.jpg", "d/notes.txt")
    touch("d/__MACOSX/a/x.jpg", "d/.ipynb_checkpoints/x.jpg", "d/aa_no_images/readme.md")
    data = read_class_folders(Path("d"))
    assert data.files.names == ["a/x.JPG", "a/y.jpg.jpg", "b/deep/z.png"]
    assert (data.classes, data.labels.tolist()) == (["a", "b"], [0, 0, 1])


def test_files_of_other_kinds_are_counted(caplog):
    touch("d/a.jpg", "d/b.HEIC")
    caplog.set_level("INFO")
    find_images(Path("d"))
    assert ".heic" in caplog.text


def test_linked_folders_are_followed_and_a_loop_is_not():
    touch("elsewhere/x.jpg", "d/a/y.jpg")
    for link, target in {"d/b": "elsewhere", "d/c": "elsewhere", "d/a/loop": "d"}.items():
        Path(link).symlink_to(Path(target).resolve())
    assert find_images(Path("d")).names == ["a/y.jpg", "b/x.jpg", "c/x.jpg"]


def test_an_image_outside_the_class_folders_is_left_out_and_named(caplog):
    touch("d/a/x.jpg", "d/cover.jpg", "d_masks/a/x.png")
    assert read_class_folders(Path("d")).files.names == MaskedImageFolder("d").images.names == ["a/x.jpg"]
    assert "cover.jpg" in caplog.text
    with pytest.raises(UserError, match="no class folders"):
        read_class_folders(Path("d/a"))


@pytest.mark.parametrize("layout", ["PACS", "kfold", "pacs/images", "datasets/PACS/kfold", "."])
def test_pacs_is_found_in_each_layout(layout):
    touch(*(f"root/{place}/{domain}/dog/x.jpg" for domain in pacs.COUNTS for place in (layout, "PACS_masks")))
    assert pacs.locate(Path("root")) == Path("root", layout)


def test_pacs_labels_never_shift():
    touch("PACS/photo/dog/x.jpg", "PACS/photo/horse/x.jpg", "PACS/sketch/horse/x.jpg", "PACS/cartoon/backup/x.jpg")
    assert pacs.read_domain(Path("PACS"), "photo", pacs.CLASSES).labels.tolist() == [0, 4]
    assert pacs.read_domain(Path("PACS"), "sketch", pacs.CLASSES).labels.tolist() == [4]
    with pytest.raises(UserError, match="cartoon/backup"):
        pacs.read_domain(Path("PACS"), "cartoon", pacs.CLASSES)


@pytest.mark.parametrize(
    "text",
    [
        "cat/my café.jpg 1\ndog/b 2.jpg 0\n",
        "\ufeffcat/my café.jpg 1\r\n\r\n  \r\ndog/b 2.jpg 0",
        "cat\\my café.jpg\t1 \n./dog/b 2.jpg   0\n\n",
        '"cat/my café.jpg" 1\n"dog/b 2.jpg" 0\n',
        "cat/my cafe\u0301.jpg\u00a01\rdog/b 2.jpg 0\r",
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(text):
    touch("d/cat/my café.jpg", "d/dog/b 2.jpg")
    Path("list.txt").write_bytes(text.encode())
    data = read_labelled_list(Path("list.txt"), Path("d"))
    assert data.files.names == ["cat/my café.jpg", "dog/b 2.jpg"]
    assert (data.labels.tolist(), data.classes) == ([1, 0], ["dog", "cat"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a.jpg 0\nb.jpg 1", "line 2: no file"),
        (b"a.jpg 0\na.jpg", "label all or none"),
        (b"a.jpg -1", "whole number"),
        (b"\n", "no images"),
        ("a.jpg 0".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_wrong_list_names_the_cause(content, cause):
    touch("d/a.jpg")
    Path("list.txt").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        read_list(Path("list.txt"), Path("d"))


def test_masks_pair_by_relative_path_and_stem():
    touch("d/a/x.jpg", "d/b/x.JPG", "d/c.jpg", "d/c.png", "d/y.jpg", "d/y.jpg.jpg", "d/é.jpg")
    masks = ["a/x.png", "b/x.jpg", "c.jpg.png", "c.png.png", "y.png", "y.jpg.png", "e\u0301.png"]
    touch(*(f"m/{name}" for name in masks))
    assert pair_masks(find_images(Path("d")), Path("m")).names == masks


def test_missing_and_ambiguous_masks_are_named_together():
    touch("d/x.jpg", "d/y.jpg", "m/y.png", "m/y.bmp")
    with pytest.raises(UserError, match=r"x.jpg: no m/x.png\n.*y.jpg: several"):
        pair_masks(find_images(Path("d")), Path("m"))


def test_the_dataset_finds_masks_beside_the_folder_or_its_parent():
    make_classes("d/train", ["b", "a"], 2, "d_masks/train")
    dataset = MaskedImageFolder("d/train")
    image, mask, label = dataset[3]
    assert (len(dataset), dataset.classes, label) == (4, ["a", "b"], 1)
    assert np.array_equal(image[0] == 250, mask)
    assert MaskedImageFolder("d/train/a")[0][2] == -1
    shutil.move("d_masks", "other")
    assert len(MaskedImageFolder("d/train", "other")) == 4
    with pytest.raises(UserError, match="fbaug masks"):
        MaskedImageFolder("d/train")


def test_a_mask_of_the_wrong_shape_is_named_by_the_dataset():
    make_classes("d", ["a"], 1)
    save("d_masks/a/0.png", np.ones((10, 30), dtype=bool))
    with pytest.raises(UserError, match=r"0\.png.*aspect"):
        MaskedImageFolder("d")[0]
