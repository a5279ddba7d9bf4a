"""Which files are images, and which mask is whose."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from fbaug import MaskedImageFolder
from fbaug.data import pacs
from fbaug.data.folders import find_images
from fbaug.data.labelled import read_class_folders
from fbaug.data.pairing import pair_masks
from fbaug.errors import UserError

from helpers import QUICK_CLASSIFY, blob, fbaug, make_classes, save, task, touch


def test_clutter_is_neither_image_nor_class():
    touch("d/a/x.JPG", "d/a/y.jpg.jpg", "d/b/deep/z.png", "d/a/Thumbs.db", "d/.DS_Store", "d/a/._x.jpg", "d/notes.txt")
    touch("d/__MACOSX/a/x.jpg", "d/.ipynb_checkpoints/x.jpg", "d/aa_no_images/readme.md")
    data = read_class_folders(Path("d"))
    assert data.files.names == ["a/x.JPG", "a/y.jpg.jpg", "b/deep/z.png"]
    assert (data.classes, data.labels.tolist()) == (["a", "b"], [0, 0, 1])


def test_files_of_other_kinds_and_folders_without_images_are_named(caplog):
    touch("d/cat/a.jpg", "d/dog/b.HEIC", "d/dog/c.HEIC")
    Path("d/fox").mkdir()
    assert find_images(Path("d")).names == ["cat/a.jpg"]
    assert "2 files that are not images of a known kind (.heic)" in caplog.text
    assert "(dog/, fox/)" in caplog.text


def test_fbaugs_own_output_inside_the_root_is_never_data(train, bright_segmenter, monkeypatch):
    monkeypatch.setenv("FBAUG_CACHE", "d/cache")
    before = find_images(make_classes("d", ["cat", "dog"], 3)).names
    fbaug("masks", "d/cat")
    fbaug("masks", "d/dog", "-o", "d/elsewhere")
    fbaug("preview", "d/cat")
    first = train(*QUICK_CLASSIFY, "data.root=d", output="d/outputs")
    fbaug("report", "d/outputs")
    assert {path.parts[1] for path in Path("d").rglob("*.png")} > {"cache", "cat_masks", "elsewhere", "outputs"}
    assert find_images(Path("d")).names == before
    assert train(*QUICK_CLASSIFY, "data.root=d", output="d/outputs") == first


@pytest.mark.parametrize("masks", ["cat_masks", "cat-mask", "Masks/cat", "annotations", "cat/masks", "cat/gt"])
def test_a_folder_of_masks_is_neither_a_class_nor_part_of_one(masks):
    before = find_images(make_classes("d", ["cat", "dog"], 1)).names
    save(f"d/{masks}/0.png", blob(np.random.default_rng(0), 0)[1])
    assert find_images(Path("d")).names == before


def test_photographs_of_masks_are_a_class():
    classes = ["face", "face_masks", "mask", "no_mask"]
    assert read_class_folders(make_classes("d", classes, 2)).classes == classes


def test_linked_folders_are_followed_and_a_loop_is_not():
    touch("elsewhere/x.jpg", "d/a/y.jpg")
    for link, target in {"d/b": "elsewhere", "d/c": "elsewhere", "d/a/loop": "d"}.items():
        Path(link).symlink_to(Path(target).resolve())
    assert find_images(Path("d")).names == ["a/y.jpg", "b/x.jpg", "c/x.jpg"]


def test_an_image_outside_the_class_folders_is_left_out_and_named(caplog):
    touch("d/a/x.jpg", "d/cover.jpg")
    save("d_masks/a/x.png", blob(np.random.default_rng(0), 0)[1])
    assert read_class_folders(Path("d")).files.names == MaskedImageFolder("d").images.names == ["a/x.jpg"]
    assert "cover.jpg" in caplog.text


@pytest.mark.parametrize("layout", ["PACS", "kfold", "pacs/images", "datasets/PACS/kfold", "."])
def test_pacs_is_found_in_each_layout(layout):
    touch(*(f"root/{place}/{domain}/dog/x.jpg" for domain in pacs.COUNTS for place in (layout, "PACS_masks")))
    assert task("experiment=pacs_single", "data.root=root").data.folder(False) == Path("root", layout)


def test_pacs_labels_never_shift():
    touch("PACS/photo/dog/x.jpg", "PACS/photo/horse/x.jpg", "PACS/sketch/horse/x.jpg", "PACS/cartoon/backup/x.jpg")
    read = task("experiment=pacs_single").data.read
    assert read(Path("PACS"), "P", pacs.CLASSES).labels.tolist() == [0, 4]
    assert read(Path("PACS"), "S", pacs.CLASSES).labels.tolist() == [4]
    with pytest.raises(UserError, match=r"(?s)cartoon.*backup"):
        read(Path("PACS"), "C", pacs.CLASSES)


def test_masks_pair_by_relative_path_and_stem():
    touch("d/a/x.jpg", "d/b/x.JPG", "d/c.jpg", "d/c.png", "d/y.jpg", "d/y.jpg.jpg", "d/é.jpg")
    masks = ["a/x.png", "b/x.jpg", "c.jpg.png", "c.png.png", "y.png", "y.jpg.png", "e\u0301.png"]
    touch(*(f"m/{name}" for name in masks))
    assert pair_masks(find_images(Path("d")), Path("m")).names == masks


@pytest.mark.parametrize("ending", ["_mask", "-mask", "_Mask", "_segmentation", ".jpg_mask"])
def test_masks_pair_with_a_usual_ending(ending):
    touch("d/cat/a.jpg", f"m/cat/a{ending}.png")
    assert pair_masks(find_images(Path("d")), Path("m")).names == [f"cat/a{ending}.png"]


def test_masks_among_their_images_are_not_images_and_can_be_used():
    touch("d/a.png", "d/a_mask.png", "d/ski_mask.png", "d/ski_mask_mask.png")
    images = find_images(Path("d"))
    assert images.names == ["a.png", "ski_mask.png"]
    assert pair_masks(images, Path("d")).names == ["a_mask.png", "ski_mask_mask.png"]


def test_masks_under_other_names_are_not_buried_under_predicted_ones(refused):
    make_classes("d", "ab", 2)
    touch("d_masks/outline of 0.png")
    for command in ["masks", "d"], ["train", *QUICK_CLASSIFY, "data.root=d"]:
        assert "outline of 0.png, and none is named for an image" in refused(*command)
    assert len(list(Path("d_masks").rglob("*"))) == 1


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
    save("d_masks/a/0.png", np.eye(10, 30, dtype=bool))
    with pytest.raises(UserError, match=r"0\.png.*aspect"):
        MaskedImageFolder("d")[0]


def test_the_dataset_refuses_splits_for_classes_and_takes_the_training_sets_classes():
    make_classes("d/train", "abc", 1, "d_masks/train")
    make_classes("d/val", "c", 1, "d_masks/val")
    with pytest.raises(UserError, match="holds the splits train, val"):
        MaskedImageFolder("d")
    assert MaskedImageFolder("d/val", classes=MaskedImageFolder("d/train").classes).labels == [2]
