"""Labelled data: folders, splits, lists and tables."""

from pathlib import Path

import pytest

from fbaug.data.labelled import label, list_images
from fbaug.errors import UserError
from fbaug.tasks.classify import LabelledSource

from helpers import touch


def classes_in(*folders):
    touch(*(f"d/{folder}/{name}/{number}.jpg" for folder in folders for name in ("cat", "dog") for number in range(2)))


def read(**keys):
    return LabelledSource(root="d", held_out=0.2, label_fraction=1, **keys).read()


def by_file(text, classes=None, **options):
    """What a list with this content says of each file."""
    Path("list.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    data = label(list_images(Path("d"), Path("list.txt"), **options), classes)
    return {name: data.classes[at] if at >= 0 else None for name, at in zip(data.files.names, data.labels, strict=True)}


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train", "val"),
        ("Training", "Testing"),
        ("TRAIN", "valid"),
        ("training_set", "test_set"),
        ("train2017", "val2017"),
    ],
)
def test_splits_are_found_in_any_spelling_and_beside_other_folders(train, test, caplog):
    classes_in(train, test, f"{train}_masks", "extra")
    touch("d/annotations/all.json", "d/cover.jpg")
    training, testing = read()
    assert (training.files.root.name, testing.files.root.name) == (train, test)
    assert training.classes == testing.classes == ["cat", "dog"]
    assert training.labels.tolist() == testing.labels.tolist() == [0, 0, 1, 1]
    assert "left out 5 images of cover.jpg, extra" in caplog.text


def test_of_val_and_test_the_unused_one_is_named(caplog):
    classes_in("train", "val", "test")
    assert read()[1].files.root.name == "test"
    assert "left out 4 images of val" in caplog.text


def test_an_unlabelled_test_folder_is_named_and_val_is_tested_on(caplog):
    classes_in("train", "val")
    touch("d/test/1.jpg")
    assert read()[1].files.root.name == "val"
    assert "left out 1 images of test" in caplog.text


def test_a_class_that_the_test_split_lacks_is_named_and_labels_do_not_shift(train, caplog, capsys):
    classes_in("train")
    touch("d/test/Dog/9.jpg")
    assert read()[1].labels.tolist() == [1]
    train("experiment=classify", "data.root=d", "augment=none", "dry_run=true", output=".")
    assert "no test image, so the scores say nothing of them: cat" in capsys.readouterr().err


def test_a_vehicle_called_train_is_a_class():
    touch("d/bus/1.jpg", "d/train/1.jpg", "d/test_tube/1.jpg")
    assert read()[0].classes == ["bus", "test_tube", "train"]


@pytest.mark.parametrize(
    ("files", "readings"),
    [
        ("train/1.jpg test/1.jpg", "could be splits whose images have no class folders, or classes"),
        (
            "train/steam/1.jpg train/diesel/1.jpg bus/1.jpg",
            "could be a split that holds the classes diesel, steam, or one",
        ),
        ("2019/cat/1.jpg 2019/dog/1.jpg 2020/cat/1.jpg 2020/dog/1.jpg", "could be 2019, 2020; or cat, dog"),
        ("cat/train/1.jpg cat/test/1.jpg dog/train/1.jpg dog/test/1.jpg", "could be cat, dog; or test, train"),
        ("cat/1.jpg dog/1.jpg old/cat/1.jpg old/dog/1.jpg", "could be cat, dog, old; or cat, dog"),
        ("train/x/a/1.jpg train/x/b/1.jpg train/y/a/1.jpg train/y/b/1.jpg val/x/1.jpg", "could be x, y; or a, b"),
        ("train/a/1.jpg Training/a/1.jpg val/a/1.jpg", "could each be the train split"),
        ("val/a/1.jpg test/a/1.jpg", "none of them is for training"),
        ("train/a/1.jpg train/b/1.jpg test/c/1.jpg", "classes of test are not in train"),
        ("Dog/1.jpg dog/2.jpg", "one class or several"),
        ("1.jpg 2.jpg", "no class folders"),
    ],
)
def test_a_tree_with_two_readings_is_refused_with_both(files, readings):
    touch(*(f"d/{name}" for name in files.split()))
    with pytest.raises(UserError, match=readings):
        read()


def test_naming_the_classes_settles_it_and_leaves_out_the_rest(caplog):
    touch(*(f"d/{name}/{day}/1.jpg" for name in ("cat", "dog", "unsorted") for day in ("monday", "tuesday")))
    data, _ = read(classes=["dog", "cat"])
    assert data.labels.tolist() == [1, 1, 0, 0]
    assert "unsorted/monday/" in caplog.text
    with pytest.raises(UserError, match="no training images of cta"):
        read(classes=["dog", "cta"])


@pytest.mark.parametrize(
    "text",
    [
        "cat/my café.jpg 1\ndog/b, 2.jpg 0\n",
        "\ufeffcat/my café.jpg 1\r\n\r\n  \r\ndog/b, 2.jpg 0",
        "cat\\my café.jpg\t1 \n./dog/b, 2.jpg   0\n\n",
        '"cat/my café.jpg" 1\n"dog/b, 2.jpg" 0\n',
        "cat/my cafe\u0301.jpg\u00a01\rdog/b, 2.jpg 0\r",
        "cat/my café.jpg 1\ndog/b, 2.jpg 2\n",
        "# from 2019\ncat/my café.jpg 100001\ndog/b, 2.jpg 100002\n",
        "cat/my café.jpg 1.000e+01\ndog/b, 2.jpg 0.000e+00\n",
        "cat/my café.jpg cat\ndog/b, 2.jpg dog\n",
        'file,label\ncat/my café.jpg,cat\n"dog/b, 2.jpg",dog\n',
        'cat/my café.jpg,cat\n"dog/b, 2.jpg",dog\n',
        "sep=;\nMy photos\n\nAnimal ;Photo ;\n cat ;cat/my café.jpg;\n;;\ndog;dog/b, 2.jpg;\n",
        "path\tclass_id\tclass_name\twidth\ncat/my café.jpg\t7\tcat\t64\ndog/b, 2.jpg\t3\tdog\t64\n",
        ',image,kind\n0,cat/my café.jpg,1.0\n1,"dog/b, 2.jpg",0.0\n',
        'file,label\ncat/my café.jpg,cat\nfile,label\n"dog/b, 2.jpg",dog\n',
    ],
)
def test_a_list_or_table_reads_the_same_however_it_was_saved(text):
    touch("d/cat/my café.jpg", "d/dog/b, 2.jpg")
    assert by_file(text) == {"cat/my café.jpg": "cat", "dog/b, 2.jpg": "dog"}
    assert sorted(read(list="list.txt")[0].classes) == ["cat", "dog"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a.jpg 0\nx.jpg 1", "line 2: no file"),
        (b"x.jpg,0\na.jpg,1", "line 1: no file"),
        (b"a.jpg 0\nb.jpg", "label all or none"),
        (b"a.jpg,cat\nb.jpg,NA", "line 2: no label"),
        (b"a.jpg -1", "whole number"),
        (b"a.jpg,1\na.jpg,1\nb.jpg,#DIV/0!", "line 3: '#DIV/0!' is not a number"),
        (b"a.jpg,cat\nb.jpg,cat\0", "control character"),
        (b"a.jpg,0.37", "whole number"),
        (b"a.jpg 0\nb.jpg 0\n./a.jpg 1", "line 3: a.jpg has the label 1 here, and 0 above"),
        (b"file,label\na.jpg,cat\nb.jpg,Cat.", "'Cat.' and 'cat'"),
        (b"file,label\na.jpg,cat\nb.jpg,dog, small", "more cells than the header"),
        (b"file,colour,shape\na.jpg,red,round\nb.jpg,red,flat", "any of these columns: colour, shape"),
        (b"a.jpg 1 1 0\nb.jpg 1 0 0", "any of these columns"),
        (b"id,label\na,cat", "lists no images"),
        (b"\n", "no images"),
        ("a.jpg 0".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_wrong_list_names_the_cause(content, cause):
    touch("d/a.jpg", "d/b.jpg")
    with pytest.raises(UserError, match=cause):
        by_file(content)


def test_the_column_of_labels_can_be_named():
    touch("d/a.jpg", "d/b.jpg")
    table = "file,colour,Shape\na.jpg,red,round\nb.jpg,red,flat"
    assert by_file(table, label_column="shape") == {"a.jpg": "round", "b.jpg": "flat"}


def test_a_tables_own_split_is_kept():
    touch("d/a.jpg", "d/b.jpg", "d/c.jpg")
    Path("list.csv").write_text("file,part,label\na.jpg,Train,5\nb.jpg,Train,10\nc.jpg,Test,10")
    training, testing = read(list="list.csv")
    assert (training.classes, training.labels.tolist()) == (["5", "10"], [0, 1])
    assert (testing.files.names, testing.labels.tolist()) == (["c.jpg"], [1])


@pytest.mark.parametrize(
    ("text", "classes", "expected"),
    [
        ("dog/1.jpg 0\nAlarm_Clock/1.jpg 1", ["alarm clock", "dog"], ["dog", "alarm clock"]),
        ("dog/x/1.jpg 0\ndog/y/1.jpg 0\ncat/x/1.jpg 1", ["cat", "dog"], ["dog", "dog", "cat"]),
        ("dog/1.jpg 0\nfox/1.jpg 1", ["cat", "dog"], ["dog", None]),
        ("1.jpg 1\n2.jpg 0", ["cat", "dog"], ["dog", "cat"]),
        ("1.jpg 2\n2.jpg 10", ["1", "10", "2"], ["2", "10"]),
        ("1.jpg Dog\n2.jpg sea lion", ["cat", "dog"], ["dog", None]),
    ],
)
def test_labels_meet_a_models_classes_by_name_and_only_else_by_position(text, classes, expected):
    touch(*(f"d/{line.split()[0]}" for line in text.splitlines()))
    assert list(by_file(text, classes).values()) == expected


def test_a_corrected_label_does_not_hide_the_folders_names():
    lines = [f"{name}/{number}.jpg {at}" for at, name in enumerate(["dog", "cat"]) for number in range(20)]
    touch(*(f"d/{line.split()[0]}" for line in lines), "d/dog/really a cat.jpg")
    labels = by_file("\n".join([*lines, "dog/really a cat.jpg 1"]), ["cat", "dog"])
    assert [labels[name] for name in ("dog/0.jpg", "cat/0.jpg", "dog/really a cat.jpg")] == ["dog", "cat", "cat"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("1.jpg 1\n2.jpg 2", "count from 0"), ("dog/1.jpg 0\ndog/2.jpg 1\ncat/1.jpg 1", "dog by its folder, and cat by")],
)
def test_numbers_that_do_not_fit_the_models_classes_are_refused(text, cause):
    touch(*(f"d/{line.split()[0]}" for line in text.splitlines()))
    with pytest.raises(UserError, match=cause):
        by_file(text, ["cat", "dog"])
