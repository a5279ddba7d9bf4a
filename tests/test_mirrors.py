"""Adaptation mirrors images only where that is known not to change their class."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from helpers import QUICK_ADAPT, QUICK_CLASSIFY, TINY, make_classes, save, task


def make_sides(root, seed):
    """Noise with a bright band at the left or at the right."""
    rng = np.random.default_rng(seed)
    for name, band in ("left", slice(0, 8)), ("right", slice(12, 20)):
        for number in range(40):
            image = rng.integers(120, size=(20, 20, 3), dtype=np.uint8)
            image[:, band] += 100
            save(Path(root, name, f"{number}.png"), image)


def test_a_model_that_tells_left_from_right_still_does_after_adaptation(train):
    make_sides("old", seed=0)
    make_sides("new", seed=1)
    train("experiment=classify", "data.root=old", *TINY, "train.epochs=3", "train.lr=1e-2", "train.flip_p=0")
    (model,) = Path("outputs").rglob("model.pt")
    longer = "adapt.epochs=3", "adapt.min_epoch_steps=20", "adapt.lr=3e-3"
    (record,) = train(*QUICK_ADAPT, *longer, f"source_model={model}", "data.root=new", output="adapted")
    assert record.scores[record.setting]["accuracy"] > 95


def test_the_share_of_flips_is_the_source_runs_unless_it_is_given_or_unknown(train):
    def flip_p(model, *overrides):
        adaptation = task("experiment=adapt", f"source_model={model}", "data.root=photos", *overrides)
        return adaptation.settings()["adapt.flip_p"]

    make_classes("photos", ["cat", "dog"], 4, "photos_masks")
    train(*QUICK_CLASSIFY, "data.root=photos", "train.flip_p=0.25")
    (model,) = Path("outputs").rglob("model.pt")
    train(*QUICK_ADAPT, f"source_model={model}", "data.root=photos", output="adapted")
    (adapted,) = Path("adapted").rglob("model.pt")
    shutil.copy(model, "alone.pt")

    assert flip_p(model) == flip_p(model.parent) == flip_p(adapted) == 0.25
    assert flip_p("alone.pt") == 0
    assert flip_p("alone.pt", "adapt.flip_p=0.5") == flip_p(model, "adapt.flip_p=0.5") == 0.5


@pytest.mark.parametrize("budget", ["cpu", "paper"])
def test_a_benchmark_adapts_with_the_flips_of_its_source_training(budget):
    benchmark = task("experiment=benchmark", "data=digits", f"budget={budget}", "source.flip_p=0")
    assert benchmark.adapt.flip_p == 0
