"""What is stored is checked when it is read: a cache is made again, and anything else is refused."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from fbaug.data import demo
from fbaug.data.folders import find_images
from fbaug.system.storage import sole_writer

from helpers import QUICK_CLASSIFY, ROOT, assert_same_weights, fbaug, make_classes, records_in, snapshot, weights_in

CLASSIFY = [*QUICK_CLASSIFY, "data.root=d"]


def zero_the_middle(content):
    middle, length = len(content) // 2, min(len(content) // 4, 1 << 16)
    return content[:middle] + bytes(length) + content[middle + length :]


DAMAGE = {
    "emptied": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "zeroed": zero_the_middle,
}


def damage(paths, how):
    paths = list(paths)
    assert paths
    for path in paths:
        path.write_bytes(DAMAGE[how](path.read_bytes()))


@pytest.mark.parametrize("how", DAMAGE)
def test_whatever_is_damaged_in_the_cache_is_made_again(how, train, fresh_cache, bright_segmenter):
    make_classes("d", "ab", 3)
    train(*CLASSIFY, output="first")
    for kind in "npy", "txt", "png":
        damage(fresh_cache.rglob(f"*.{kind}"), how)
        train(*CLASSIFY, output=kind)
        assert_same_weights(weights_in(kind), weights_in("first"))
    assert bright_segmenter.seen == 12


def test_emptied_digests_never_make_two_sets_one(fresh_cache):
    def fingerprints():
        return [find_images(Path(name)).fingerprint for name in "de"]

    make_classes("d", "a", 2), make_classes("e", "a", 2, seed=1)
    before = fingerprints()
    damage(fresh_cache.rglob("*.txt"), "emptied")
    assert fingerprints() == before
    assert before[0] != before[1]


def test_the_demos_pictures_are_painted_again(fresh_cache):
    def paint(studio):
        make_classes(studio.folder, "a", 2)

    before = snapshot(demo._folder("test", paint))
    damage(fresh_cache.glob("demo-*/a/1.png"), "cut")
    assert snapshot(demo._folder("test", paint)) == before


@pytest.mark.parametrize("how", [*DAMAGE, "deleted"])
def test_a_damaged_model_is_refused_and_the_advice_brings_it_back(how, train, refused):
    make_classes("d", "ab", 3, "d_masks")
    train(*CLASSIFY)
    (model,), before = Path("outputs").rglob("model.pt"), weights_in("outputs")
    damage([model], how) if how in DAMAGE else model.unlink()
    assert str(model) in refused("predict", model, "d")
    message = refused("train", *CLASSIFY)
    assert str(model) in message
    assert "delete that run's record.json" in message
    model.with_name("record.json").unlink()
    train(*CLASSIFY)
    assert_same_weights(weights_in("outputs"), before)


def test_a_damaged_record_or_checkpoint_is_named(train, refused):
    make_classes("d", "ab", 3, "d_masks")
    train(*CLASSIFY)
    (record,) = Path("outputs").rglob("record.json")
    damage([record], "cut")
    assert f"{record} is not a run record" in refused("train", *CLASSIFY)
    record.unlink()
    damage([record.with_name("checkpoint.pt")], "zeroed")
    assert "checkpoint.pt is damaged" in refused("train", *CLASSIFY)


def test_a_model_that_lacks_a_part_is_named(refused):
    stored = torch.load(ROOT / "tests/stored/model.pt")
    del stored["weights"]["norm.bias"]
    torch.save(stored, "model.pt")
    assert "model.pt is not a whole fbaug model" in refused("predict", "model.pt", make_classes("d", "a", 1))


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("augment d copies", "copies"),
        ("masks d", "d_masks"),
        ("preview d", "d_preview.png"),
        ("predict model.pt d", "d_predictions.csv"),
        ("export model.pt", "model.onnx"),
        ("report d -o .", "measured.csv"),
    ],
)
def test_of_two_commands_with_one_output_the_second_says_so(command, output, refused):
    make_classes("d", "ab", 1, "d_masks")
    shutil.copy(ROOT / "tests/stored/model.pt", ".")
    before = snapshot(".")
    with sole_writer(Path(output)):
        assert "Another fbaug command is writing" in refused(*command.split())
    assert snapshot(".") == before


def test_a_second_augment_into_the_same_folder_is_refused(refused):
    make_classes("d", "ab", 1, "d_masks")
    fbaug("augment", "d", "copies")
    assert "in use" in refused("augment", "d", "copies", "--seed", 1)


def test_an_own_config_is_used_or_else_refused(train, refused, capsys):
    own = Path("mine/experiment/own.yaml")
    own.parent.mkdir(parents=True)
    own.write_text("# @package _global_\ndefaults: [demo, _self_]\nseed: 77\n")
    shutil.copy(ROOT / "configs/experiment/demo.yaml", own.parent)
    fbaug("train", "--config-dir", "mine", "experiment=own", "dry_run=true")
    assert "seed77" in capsys.readouterr().out
    own.rename(own.with_name("classify.yaml"))
    assert "mine/experiment/classify.yaml" in refused("train", "--config-dir=mine", "experiment=classify")


def train_bound_by_permissions(*arguments):
    def give_up_roots_override():
        drop_from_bounding_set, override_permissions = 24, 1  # PR_CAPBSET_DROP, CAP_DAC_OVERRIDE
        ctypes.CDLL(None).prctl(drop_from_bounding_set, override_permissions, 0, 0, 0)

    command = [sys.executable, ROOT / "train.py", *arguments]
    preexec = give_up_roots_override if os.geteuid() == 0 else None
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=preexec, check=False)


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's permissions")
def test_a_read_only_cache_is_used_and_a_read_only_output_is_named(train, fresh_cache, bright_segmenter, monkeypatch):
    make_classes("d", "ab", 3)
    train(*CLASSIFY, output="first")
    shared = shutil.copytree(fresh_cache, Path("shared cache"))
    monkeypatch.setenv("FBAUG_CACHE", str(shared))
    Path("locked").mkdir()
    for path in Path("locked"), shared, *shared.rglob("*"):
        path.chmod(0o555)

    result = train_bound_by_permissions(*CLASSIFY, "output_dir=second")
    assert result.returncode == 0, result.stderr
    assert records_in("second")[0].history == records_in("first")[0].history
    for mode in [], ["-m"]:
        result = train_bound_by_permissions(*mode, *CLASSIFY, "output_dir=locked")
        assert result.returncode == 1
        assert "Permission denied: locked" in result.stderr
        assert "Traceback" not in result.stderr
