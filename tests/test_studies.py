from pathlib import Path

import numpy as np
import pytest
import torch

from fbaug.data import backgrounds
from fbaug.tasks.shortcut import _score_groups

from helpers import TINY, fbaug, read_csv

QUICK = [*TINY, "train.epochs=1", "train.min_epoch_steps=2"]


def test_the_stated_share_of_each_class_gets_its_own_background():
    labels = np.repeat([0, 1], [100, 40])
    photographs = backgrounds.mostly_by_class(labels, 0.95, np.random.default_rng(0))
    assert [(photographs != labels)[labels == label].sum() for label in (0, 1)] == [5, 2]
    assert (backgrounds.mostly_by_class(labels, 1, np.random.default_rng(0)) == labels).all()


def test_nothing_of_an_objects_own_background_is_left():
    rng = np.random.default_rng(0)
    masks, images = rng.random((4, 8, 12)) < 0.3, rng.integers(256, size=(2, 4, 3, 8, 12), dtype=np.uint8)
    images[1] = np.where(masks[:, None], images[0], images[1])
    first, second = (backgrounds.paste(some, masks, [0, 1, 0, 1], np.random.default_rng(1)) for some in images)
    assert (first == second).all()
    assert (first * masks[:, None] == images[0] * masks[:, None]).all()


def test_each_group_counts_alike():
    labels, photographs = torch.tensor([0, 0, 0, 0, 1, 1]), torch.tensor([0, 0, 1, 1, 0, 1])
    scores, _ = _score_groups(torch.tensor([1, 1, 1, 0, 0, 1]).bool(), labels, photographs)
    assert scores == {"agreeing": 100, "group_mean": 62.5, "worst_group": 0}


def test_on_the_digits_the_swap_cures_a_shortcut_that_the_shuffle_leaves(train):
    records = train("-m", "experiment=shortcut_demo", "augment=bps,swap", "rho=1", "train.epochs=2")
    worst = {record.arm: record.scores["digits"]["worst_group"] for record in records}
    assert worst["bps"] < 20 < 50 < worst["swap"]


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("shortcut.classes=[[1],[cat]]", "cat is not among"),
        ("shortcut.classes=[[1],[1,2]]", "on both sides"),
        ("shortcut.domains=[X]", "X is not a domain"),
        ("shortcut.object_share=[0,0]", "needs two images"),
    ],
)
def test_a_shortcut_that_cannot_be_built_is_refused(override, cause, refused):
    assert cause in refused("train", "experiment=shortcut_demo", override)


def test_a_share_of_the_labels_is_scored_on_every_domain_and_plotted(train, tiny_pacs):
    arguments = ["experiment=pacs_labels", f"data.root={tiny_pacs}", f"masks.root={tiny_pacs}/PACS_masks", *QUICK]
    records = train("-m", *arguments, "augment=none,swap", "labels.share=0.3,1")
    assert sorted(record.data["train"] for record in records) == [3, 3, 9, 9]
    assert all(list(record.scores) == ["A2A", "A2P", "A2C", "A2S"] for record in records)
    fbaug("report", "outputs")
    assert len(list(Path("outputs/plots").glob("sweep-*labels_share.png"))) == 1
    averages = [row for row in read_csv("outputs/sweeps.csv") if row["setting"] == "average"]
    assert sorted((row["method"], row["labels.share"]) for row in averages) == [
        (arm, share) for arm in ("none", "swap") for share in ("0.3", "1.0")
    ]
