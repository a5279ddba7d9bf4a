"""`recipe=improved`, and that `recipe=paper` stays as it is."""

from pathlib import Path

import hydra
import pytest
import torch
from omegaconf import OmegaConf

from fbaug.cli import main
from fbaug.records import Record
from fbaug.report.arms import sort_into_arms
from fbaug.training.network import Network
from reid.learner import shuffle_in_groups, triplet

from helpers import QUICK_PACS, QUICK_REID, ROOT, make_people, read_csv

CROPS = ["experiment=reid_custom", "data.root=crops", *QUICK_REID, "train.min_epoch_steps=2"]


def test_groups_are_of_one_person_and_hold_every_image():
    labels = torch.tensor([2] * 9 + [0] + [5] * 4 + [1] * 3)[torch.randperm(17)]
    rows = shuffle_in_groups(labels, 4)
    people = labels[rows].view(-1, 4)
    assert (people == people[:, :1]).all()
    assert sorted(people[:, 0].tolist()) == [0, 1, 2, 2, 2, 5]
    assert rows.unique().tolist() == list(range(17))
    assert not torch.equal(rows, shuffle_in_groups(labels, 4))


def test_the_triplet_loss_takes_the_hardest_pair_of_each_image():
    features = torch.tensor([[0.0], [1.0], [3.0], [4.0], [9.0]])
    # Farthest match less nearest other: 3 - 4, 2 - 3, 3 - 1, 5 - 1, 5 - 6.
    assert triplet(features, torch.tensor([0, 0, 0, 1, 1]), 0.5).item() == pytest.approx((2.5 + 4.5) / 5)


@pytest.mark.parametrize("labels", [[0] * 64, [0, 1] * 32])
def test_the_triplet_loss_has_a_gradient_with_repeated_images_or_one_person(labels):
    features = torch.randn(2, 8).repeat_interleave(32, dim=0).requires_grad_()
    triplet(features, torch.tensor(labels), 0.3).backward()
    assert features.grad.isfinite().all()


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("results/records/*/*/*/*/record.json")), ids=lambda path: path.parent.name
)
def test_todays_configs_give_the_settings_of_each_published_record(path):
    record = Record.read(path)
    arm = record.settings.get("augment.name")
    overrides = [f"experiment={record.experiment}", f"budget={record.budget}", f"model={record.backbone}"]
    overrides += [f"augment={arm or record.method}", f"recipe={record.method if arm else 'paper'}"]
    overrides += [f"{key}={value}" for key, value in record.changes.items()]
    with hydra.initialize_config_dir(str(ROOT / "configs"), version_base="1.3"):
        config = OmegaConf.to_container(hydra.compose("config", overrides), resolve=True)
    job = hydra.utils.get_class(config["_target_"])(**{key: config[key] for key in config if key[0] != "_"})
    assert job.settings() == record.settings


def test_improved_has_rows_of_its_own_beside_the_papers(train):
    make_people("crops", masks="crops_masks")
    train(*CROPS, "augment=erasing")
    records = train("-m", *CROPS, "recipe=improved", "augment=erasing,fbaug")
    assert sorted(record.method for record in records) == ["erasing", "improved", "improved"]
    assert all(("loss/triplet" in record.history[0]) == (record.method == "improved") for record in records)
    assert not any("train.solver" in record.changes for record in records)
    assert len({arm.label.partition("+image")[0] for arm in sort_into_arms(records)}) == 3


def test_an_improved_model_describes_people_with_the_backbones_own_width(train):
    make_people("crops")
    train(*CROPS, "recipe=improved")  # its arm needs no masks
    (model,) = Path("outputs").rglob("model.pt")
    assert Network.load(model).backbone.forward_features(torch.zeros(1, 3, 64, 32)).shape == (1, 64, 4, 2)
    main(["predict", str(model), "crops/query", "-o", "features.csv"])
    assert list(read_csv("features.csv")[0])[1:] == [f"f{index}" for index in range(64)]


@pytest.mark.parametrize("budget", ["cpu", "paper"])
def test_improved_adapts_on_pacs_without_masks(train, tiny_pacs, budget):
    arguments = ["experiment=pacs_single", "pairs=P2S", f"data.root={tiny_pacs}", *QUICK_PACS]
    (record,) = train(*arguments, "recipe=improved", f"budget={budget}")
    assert (record.method, record.settings["augment.name"], record.masks) == ("improved", "moco", None)
    assert record.settings["adapt.decay"] == "cosine"
    assert "adapt.decay" not in record.changes


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["experiment=classify", "data.root=photos"], "no recipe=improved"),
        (["experiment=adapt", "data.root=photos", "source_model=model.pt"], "no recipe=improved"),
        (["experiment=reid_demo", "train.batch_size=30"], "must divide"),
        (["experiment=reid_demo", "train.images_per_person=1"], "triplet"),
    ],
)
def test_what_the_recipe_cannot_do_is_refused(refused, overrides, cause):
    assert cause in refused("train", "recipe=improved", *overrides)
