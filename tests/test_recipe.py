"""`recipe=improved`, and that `recipe=paper` stays as it is."""

import math
from pathlib import Path

import pytest
import torch

from fbaug.cli import main
from fbaug.models.heads import CosineClassifier, generalised_mean
from fbaug.models.network import Network
from fbaug.report.rows import sort_into_rows
from fbaug.runs.records import Record
from reid.step import SCALE, margin_loss, pair_loss, shuffle_in_groups

from helpers import QUICK_REID, ROOT, make_people, read_csv, task

RECIPES = "paper", "improved"
CROPS = ["experiment=reid_custom", "recipe=paper", "data.root=crops", *QUICK_REID, "train.min_epoch_steps=2"]


def test_groups_are_of_one_person_and_hold_every_image():
    labels = torch.tensor([2] * 9 + [0] + [5] * 4 + [1] * 3)[torch.randperm(17)]
    rows = shuffle_in_groups(labels, 4)
    people = labels[rows].view(-1, 4)
    assert (people == people[:, :1]).all()
    assert sorted(people[:, 0].tolist()) == [0, 1, 2, 2, 2, 5]
    assert rows.unique().tolist() == list(range(17))
    assert not torch.equal(rows, shuffle_in_groups(labels, 4))


def test_the_generalised_mean_of_each_channel():
    maps = torch.tensor([[[1.0, 7], [3, 3]], [[2, 2], [14, -5]]])[None]  # two channels; negatives count as zero
    assert generalised_mean(maps, 2)[0].tolist() == pytest.approx([17**0.5, 51**0.5])
    assert generalised_mean(maps, 1)[0].tolist() == pytest.approx([3.5, 4.5])


def test_a_silent_channel_has_a_gradient_at_the_highest_power():
    maps = torch.zeros(1, 2, 4, 2, requires_grad=True)
    generalised_mean(maps, 6).sum().backward()
    assert maps.grad.isfinite().all()


def test_the_margin_comes_off_the_right_persons_cosine():
    classifier = CosineClassifier(2, 2)
    classifier.weight.data = torch.tensor([[2.0, 0], [0, 5]])
    cosines = classifier(torch.tensor([[3.0, 4], [-10, 0]]))
    torch.testing.assert_close(cosines, torch.tensor([[0.6, 0.8], [-1, 0]]))
    losses = [math.log1p(math.exp(SCALE * (other - right + 0.1))) for right, other in [(0.6, 0.8), (0, -1)]]
    assert margin_loss(cosines, torch.tensor([0, 1]), 0.1, 0).item() == pytest.approx(sum(losses) / 2)


def test_the_pair_loss_sets_each_match_against_each_other_person():
    features, labels = torch.randn(6, 5, generator=torch.Generator().manual_seed(0)), [0, 0, 0, 1, 1, 2]
    cosines, losses = torch.cosine_similarity(features[:, None], features, dim=2), []
    for image, row in enumerate(cosines.tolist()):
        matches = [row[other] for other in range(6) if labels[other] == labels[image] and other != image]
        others = [row[other] for other in range(6) if labels[other] != labels[image]]
        losses.append(math.log1p(sum(math.exp(SCALE * (other - match + 0.1)) for match in matches for other in others)))
    assert pair_loss(features, torch.tensor(labels), 0.1).item() == pytest.approx(sum(losses) / 6, rel=1e-5)


@pytest.mark.parametrize("labels", [[0] * 64, [0, 1] * 32, list(range(64))])
def test_the_pair_loss_has_a_gradient_with_repeated_images_one_person_or_no_match(labels):
    features = torch.randn(2, 8).repeat_interleave(32, dim=0).requires_grad_()
    pair_loss(features, torch.tensor(labels), 0.1).backward()
    assert features.grad.isfinite().all()


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("results/records/*/*/*/*/record.json")), ids=lambda path: path.parent.name
)
def test_todays_configs_give_the_settings_of_each_published_record(path):
    record = Record.read(path)
    choices = {"experiment": record.experiment, "recipe": record.recipe, "augment": record.arm}
    choices |= {} if record.experiment == "adapt" or record.budget == "demo" else {"model": record.backbone}
    choices |= {} if record.budget == "demo" else {"budget": record.budget}
    choices |= {} if record.method == "supervised" else {"method": record.method}
    if record.experiment == "adapt":
        source_flip_p = 0 if record.data_name.startswith("digits") else 0.5  # of the source runs in scripts/grid.py
        choices |= {"source_model": ".", "data.root": ".", "adapt.flip_p": source_flip_p}
    chosen = task(*(f"{key}={'null' if value is None else value}" for key, value in (choices | record.changes).items()))
    assert chosen.settings() | {"adapt.search": None} == record.settings | {"adapt.search": None}


def test_improved_has_rows_of_its_own_beside_the_papers(train):
    make_people("crops", masks="crops_masks")
    train(*CROPS, "augment=erasing")
    records = train("-m", *CROPS, "recipe=improved", "augment=erasing,fbaug")
    assert sorted(record.label for record in records) == ["erasing", "improved+erasing", "improved+fbaug"]
    assert all(("loss/pairs" in record.history[0]) == (record.recipe == "improved") for record in records)
    assert not any("train.solver" in record.changes for record in records)
    assert len({arm.label.partition("+image")[0] for arm in sort_into_rows(records)}) == 3


def test_an_improved_model_describes_people_by_its_backbones_channels(train):
    make_people("crops")
    train(*CROPS, "recipe=improved")  # its arm needs no masks
    (model,) = Path("outputs").rglob("model.pt")
    backbone = Network.load(model).backbone
    assert backbone.forward_features(torch.zeros(1, 3, 64, 32)).shape == (1, 64, 4, 2)
    assert {layer.dilation for layer in backbone.modules() if isinstance(layer, torch.nn.Conv2d)} == {(1, 1)}
    main(["predict", str(model), "crops/query", "-o", "features.csv"])
    assert list(read_csv("features.csv")[0])[1:] == [f"f{index}" for index in range(64)]


@pytest.mark.parametrize("change", ["bottleneck=true", "cosine_margin=null", "pair_margin=null", "pool_power=1"])
def test_each_option_can_be_changed_alone(train, change):
    make_people("crops")
    (record,) = train(*CROPS, "recipe=improved", f"train.{change}")
    (model,) = Path("outputs").rglob("model.pt")
    features = Network.load(model).describe(torch.zeros(1, 3, 32, 16))
    assert features.shape[1] == (512 if change == "bottleneck=true" else 64)
    assert ("loss/pairs" in record.history[0]) == (change != "pair_margin=null")


def test_an_option_that_is_turned_off_makes_a_row_of_its_own(train):
    make_people("crops")
    records = train("-m", *CROPS, "recipe=improved", "train.pool_power=1,3")
    assert {record.changes.get("train.pool_power", "unchanged") for record in records} == {1, "unchanged"}
    assert ["pool_power=1" in arm.label for arm in sort_into_rows(records)].count(True) == 1


@pytest.mark.parametrize("backbone", ["test_vit", "swin_tiny_patch4_window7_224"])
def test_the_generalised_mean_needs_a_feature_map(refused, backbone):
    make_people("crops")
    model = ["model=resnet18", f"model.backbone={backbone}", "model.pretrained=false", "image.resize=32"]
    arguments = [
        "experiment=reid_custom",
        "recipe=paper",
        "data.root=crops",
        "augment=none",
        "train.pool_power=3",
        *model,
    ]
    assert "train.pool_power=1" in refused("train", *arguments)


@pytest.mark.parametrize("budget", ["cpu", "paper"])
def test_improved_on_pacs_is_guided_from_the_papers_source_model_and_needs_no_masks(budget):
    paper, improved = (task("experiment=pacs_single", f"recipe={name}", f"budget={budget}") for name in RECIPES)
    assert (improved.method_name, improved.augment.needs_masks) == ("guided", False)
    assert (improved.model, improved.image, improved.source) == (paper.model, paper.image, paper.source)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["experiment=classify", "data.root=photos"], "no recipe=improved"),
        (["experiment=adapt", "data.root=photos", "source_model=model.pt"], "no recipe=improved"),
        (["experiment=reid_demo", "train.batch_size=30"], "must divide"),
        (["experiment=reid_demo", "train.images_per_person=1"], "pair loss"),
        (["experiment=reid_demo", "train.pool_power=7"], "pool_power"),
    ],
)
def test_what_the_recipe_cannot_do_is_refused(refused, overrides, cause):
    assert cause in refused("train", "recipe=improved", *overrides)
