"""Users' own arms, methods and segmenters. `test_docs.py` runs the examples of docs/extending.md."""

import sys
from importlib import invalidate_caches
from pathlib import Path

import pytest
import torch

from fbaug import load_image
from fbaug.report.rows import sort_into_rows
from fbaug.system import extras

from helpers import QUICK_CLASSIFY, QUICK_PACS, assert_same_weights, fbaug, make_classes, task, weights_in

CLASSIFY = ["--config-dir", "my", *QUICK_CLASSIFY, "data.root=d"]


@pytest.fixture(autouse=True)
def _data(monkeypatch):
    make_classes("d", "ab", 3, "d_masks")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


def write(**files):
    """`augment__mine` is my/augment/mine.yaml, and `code` is my/code.py. Modules are forgotten, as in a new process."""
    for name, text in files.items():
        path = Path("my", *name.split("__")).with_suffix(".yaml" if "__" in name else ".py")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    for name in "own", "own_helper":
        sys.modules.pop(name, None)
    invalidate_caches()


def test_a_torchvision_transform_is_drawn_for_each_image():
    images = torch.randint(256, (1, 3, 16, 16), dtype=torch.uint8).repeat(8, 1, 1, 1)
    arm = task("augment=randaugment").augment
    assert len(arm(images, None).unique(dim=0)) > 5
    assert not arm.needs_masks


def test_an_arm_that_starts_from_the_papers_has_its_own_name(train):
    write(augment__louder="defaults: [fbaug, _self_]\nnoise_std: 0.9")
    (record,) = train(*CLASSIFY, "augment=louder")
    assert (record.arm, record.settings["augment.noise_std"]) == ("louder", 0.9)


@pytest.mark.parametrize("edited", ["own", "own_helper"])
def test_edited_code_is_a_new_run_in_a_row_of_its_own(edited, train):
    code = {"own": "from own_helper import half\ndef arm(images): return half(images)\n"}
    code["own_helper"] = "def half(x): return x // 2\n"
    write(augment__mine="_target_: own.arm", **code)
    assert train(*CLASSIFY, "augment=mine") == train(*CLASSIFY, "augment=mine")
    write(**{edited: code[edited] + "# another\n"})
    assert len(sort_into_rows(train(*CLASSIFY, "augment=mine"))) == 2


def test_an_arm_may_work_in_place_and_draw_from_python_and_numpy(train, tiny_pacs):
    code = "import random, numpy\ndef arm(images): return images.{}(random.randrange(99) + numpy.random.randint(99))"
    weights = []
    for name in "add", "add_":
        write(augment__mine="_target_: own.arm", own=code.format(name))
        arguments = ["experiment=pacs_single", "pairs=P2S", "augment=mine", f"data.root={tiny_pacs}", *QUICK_PACS]
        train("--config-dir", "my", *arguments, output=name)
        weights.append(list(weights_in(f"{name}/pacs_single").values()))
    assert_same_weights(*weights)


def test_the_augment_command_takes_any_arm_with_its_masks():
    write(augment__mine="_target_: own.arm", own="def arm(images, masks): return images * masks[:, None]")
    fbaug("augment", "d", "out", "--arm", "mine", "--config-dir", "my")
    original, result = load_image("d/a/0.png"), load_image("out/a/0.png")
    assert torch.equal(result[:, 6:-6, 6:-6], original[:, 6:-6, 6:-6])
    assert not result[:, :6].any()


def test_the_augment_command_makes_no_masks_for_an_arm_that_needs_none(bright_segmenter):
    make_classes("bare", "a", 3)
    fbaug("augment", "bare", "out", "--arm", "randaugment")
    assert (len(list(Path("out/a").iterdir())), bright_segmenter.seen) == (3, 0)


@pytest.mark.parametrize(
    ("config", "code", "cause"),
    [
        ("strength: 1", "", "needs a _target_"),
        ("_target_: nowhere.arm", "", "--config-dir"),
        ("_target_: own.other", "def arm(images): ...", "own.py has no other"),
        ("_target_: own.arm\nsize: 1", "def arm(images): ...", "cannot be called"),
        ("_target_: own.arm", "def arm(images, size): ...", "'size'"),
        ("_target_: own.Arm\nsize: 1", "class Arm: ...", "Could not make own.Arm"),
        ("_target_: own.arm", "def arm(images): return images / 255", "must return uint8"),
        ("_target_: own.arm", "def arm(images): images.zero_()", "gave NoneType"),
        ("_target_: torchvision.transforms.v2.CenterCrop\nsize: 8", "", "must return uint8"),
    ],
)
def test_a_wrong_arm_is_named(config, code, cause, refused):
    write(augment__mine=config, own=code)
    assert cause in refused("train", *CLASSIFY, "augment=mine")


@pytest.mark.parametrize(
    ("group", "config", "cause"),
    [
        ("method", "_target_: own.Plain", "subclass of fbaug.adaptation.method.Method"),
        ("method", "_target_: fbaug.adaptation.tent.Tent\nsteps: 2", "'steps'"),
        ("masks", "_target_: own.Plain", "subclass of fbaug.masks.segmenter.Segmenter"),
        ("masks", "_target_: fbaug.masks.u2net.U2NetSegmenter\nsteps: 2", "masks.steps: there is no such key"),
        ("data", "root: d\ndomains: {site1: a, site2: b}", "must be letters"),
        ("data", "root: d", "needs data.domains"),
    ],
)
def test_a_wrong_method_segmenter_or_benchmark_is_named(group, config, cause, refused):
    write(own="class Plain: ...", **{f"{group}__mine": config})
    assert cause in refused("train", "--config-dir", "my", f"{group}=mine")


@pytest.mark.parametrize(
    ("extra", "arguments"),
    [
        ("faiss", ["train", "adapt.search=faiss"]),
        ("wandb", ["train", "logger=wandb"]),
        ("onnx", ["export", "model.pt"]),
        ("sam2", ["masks", "d", "--segmenter", "sam2", "-o", "new"]),
    ],
)
def test_a_missing_extra_is_named(extra, arguments, refused, monkeypatch, fresh_cache):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    assert f"pip install '.[{extra}]'" in refused(*arguments)
