"""No copy of a training image is tested on."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fbaug.data.files import Files
from fbaug.data.folders import find_images
from fbaug.data.splits import check_no_leak, draw_split
from fbaug.errors import UserError

from helpers import QUICK_CLASSIFY, QUICK_REID, fbaug, make_classes, make_people, touch


def test_a_label_fraction_is_nested_stratified_and_keeps_the_test_set():
    labels = np.repeat([0, 1, 2], [100, 50, 1])
    (few, test), (many, same_test) = (draw_split(labels, range(151), 0.2, share, seed=0) for share in (0.1, 1))
    assert np.bincount(labels[few]).tolist() == [8, 4, 1]
    assert np.bincount(labels[test]).tolist() == [20, 10]
    assert set(few) < set(many) == set(range(151)) - set(test)
    assert np.array_equal(test, same_test)


@pytest.mark.parametrize("seed", range(5))
def test_copies_stay_on_one_side_even_across_classes(seed):
    rng = np.random.default_rng(seed)
    labels, origins = rng.integers(3, size=200), rng.integers(60, size=200)
    training, test = draw_split(labels, origins.tolist(), 0.2, 1, seed)
    assert sorted([*training, *test]) == list(range(200))
    assert not set(origins[training]) & set(origins[test])
    assert len(set(origins[test])) == pytest.approx(0.2 * len(set(origins)), abs=2)


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_the_variants_that_augment_writes_stay_with_their_original(suffix, train):
    for path in list(make_classes("d", "ab", 5, "d_masks").glob("*/*")):
        Image.open(path).save(path.with_suffix(suffix))
        path.unlink() if suffix != ".png" else None
    fbaug("augment", "d", "copies", "--copies", 3)
    for path in list(Path("copies").glob("*/*")):  # moved and renamed, as people do
        path.rename(Path("d", path.parent.name, f"more {path.name}"))
    files = find_images(Path("d"))
    assert (len(set(files.digests)), len(set(files.origins))) == (40, 10)
    (record,) = train(*QUICK_CLASSIFY, "augment=none", "data.root=d", "data.held_out=0.25")
    assert (record.data["train"], record.data["test"]) == (32, 8)  # one image of each class, with its three variants


def test_a_test_folder_with_copies_is_refused_with_examples(refused):
    make_classes("d/train", "ab", 3)
    make_classes("d/test", "ab", 2, seed=1)
    shutil.copy("d/train/b/2.png", "d/test/b/new.png")
    assert "d/test/b/new.png = d/train/b/2.png" in refused("train", *QUICK_CLASSIFY, "augment=none", "data.root=d")


def test_chance_copies_and_those_of_a_published_set_are_counted(caplog):
    names = [f"{number}.jpg" for number in range(102)]
    touch(*names)
    training, one_copy, two_copies = (Files(Path(), part) for part in (names[:2], names[1:101], names[:100]))
    check_no_leak(training, one_copy)
    assert "1 of 100 test images are copies" in caplog.text
    with pytest.raises(UserError, match="copies of training images"):
        check_no_leak(training, two_copies)
    check_no_leak(training, two_copies, is_published=True)
    assert "2 of 100" in caplog.text


@pytest.mark.parametrize(("part", "cause"), [("bounding_box_train", "of training images"), ("query", "of queries")])
def test_own_crops_with_copies_in_the_gallery_are_refused(part, cause, refused):
    root = make_people("crops")
    shutil.copy(min(root.glob(f"{part}/*")), root / "bounding_box_test/0005_c2_copy.jpg")
    assert cause in refused("train", "experiment=reid_custom", "data.root=crops", "augment=none", *QUICK_REID)
