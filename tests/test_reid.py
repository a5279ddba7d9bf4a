import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms.v2.functional import horizontal_flip

from fbaug.errors import UserError
from fbaug.models.backbones import Backbone
from fbaug.models.network import Preprocessing
from fbaug.system.hardware import Hardware
from fbaug.training.supervised import Examples
from reid.crops import MARKET_LAYOUTS, People
from reid.datasets import PeopleSource
from reid.head import build_network
from reid.step import ReidLearner
from reid.task import first_of_each

from helpers import (
    QUICK_REID,
    changed,
    fbaug,
    make_inputs,
    make_msmt17,
    make_network,
    make_people,
    make_veri,
    task,
    weights_in,
)

CPU = Hardware(torch.device("cpu"))


def test_the_network_has_the_papers_size():
    image = Preprocessing(resize=(256, 128), crop=(256, 128), interpolation="bicubic")
    model, schedule = Backbone(backbone="resnet18", pretrained=False), task("experiment=reid_market").train
    network = build_network(model, image, list(map(str, range(751))), schedule)
    assert round(sum(parameter.numel() for parameter in network.parameters()) / 1e6, 1) == 11.8
    assert network.classifier.weight.std().item() == pytest.approx(0.001, rel=0.02)


def test_each_persons_first_image_is_held_out_unless_it_is_the_only_one():
    assert first_of_each(np.array([3, 3, 3, 5, 9, 9])).tolist() == [True, False, False, False, True, False]


def test_junk_is_left_out_and_said(caplog):
    root = make_people("data/Market-1501-v15.09.15")
    (root / "query/Thumbs.db").touch()
    first = min(root.glob("query/*.jpg"))
    first.rename(f"{first}.jpg")
    caplog.set_level("INFO")
    assert task("experiment=reid_market").data.read(False).counts == (16, 3, 10)
    assert "2 junk images" in caplog.text


@pytest.mark.parametrize("with_val", [False, True])
def test_the_pytorch_layout_is_the_same_data(with_val):
    flat = make_people("flat")
    for path in flat.glob("*/*"):
        part = {"bounding_box_train": "train", "bounding_box_test": "gallery"}.get(path.parent.name, "query")
        part = "val" if with_val and part == "train" and "_000000_" in path.name else part
        folder = Path("Market/pytorch", part, path.name.split("_")[0])
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)
    ours, theirs = People.read(flat, MARKET_LAYOUTS[0]), PeopleSource(name="market1501", root=".").read(False)
    assert all(getattr(ours, part).fingerprint == getattr(theirs, part).fingerprint for part in vars(ours))


def test_market_is_not_taken_for_duke():
    make_people("data/Market-1501")
    with pytest.raises(UserError, match="No person crops"):
        task("experiment=reid_duke").data.read(False)


def test_one_camera_is_refused_before_training(refused):
    assert "another camera" in refused("train", "experiment=reid_custom", f"data.root={make_people('d', cameras=1)}")
    assert not Path("outputs").exists()


def test_a_misnamed_crop_is_named():
    root = make_people("d")
    shutil.copy(min(root.glob("query/*")), root / "query/IMG_7.jpg")
    with pytest.raises(UserError, match="IMG_7"):
        People.read(root, MARKET_LAYOUTS[0])


def test_duke_with_each_arm(train):
    make_people("data/DukeMTMC-reID", "{person:04d}_c{camera}_f{shot:07d}.jpg", masks="masks")
    arms = "augment=none,grayscale,erasing,fbaug,fbaug_erasing"
    records = train("-m", "experiment=reid_duke", arms, "masks.root=masks", *QUICK_REID)
    assert {record.arm for record in records if record.masks} == {"fbaug", "fbaug_erasing"}
    assert all(0 < record.scores["duke"]["map"] <= record.scores["duke"]["map_plain"] for record in records)
    assert len({weights["bottleneck.weight"].sum().item() for weights in weights_in("outputs").values()}) == 5


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("msmt17", lambda: make_msmt17("data/MSMT17_V1", "train", "test")),
        ("msmt17", lambda: make_msmt17("data/MSMT17_V2", "mask_train_v2", "mask_test_v2")),
        ("veri776", lambda: make_veri("data/VeRi")),
    ],
)
def test_other_data_sets_train_and_are_scored_as_they_unpack(name, make, train):
    make()
    (record,) = train(f"experiment=reid_{name}", *QUICK_REID)
    assert record.data == {"name": name, "train": 16, "query": 3, "gallery": 10}
    assert (record.changes["data"], record.details["unmatched"]) == ("partial", 0)
    fbaug("evaluate", next(Path("outputs").rglob("model.pt")), "data", "--json", "scores.json")
    assert json.loads(Path("scores.json").read_text()) == record.scores[name]


def test_own_crops_get_the_improved_recipe():
    chosen = [task("experiment=reid_custom", "data.root=.", *extra).train.solver for extra in ([], ["recipe=paper"])]
    assert chosen == ["adam", "sgd"]


def test_own_crops_use_the_masks_beside_them_and_report_unmatched_queries(train):
    root = make_people("crops", masks="crops_masks")
    shutil.copy(min(root.glob("query/*")), root / "query/0099_c1_0.jpg")
    (record,) = train("experiment=reid_custom", "data.root=crops", "augment=fbaug", *QUICK_REID)
    assert record.details == {"queries": 3, "unmatched": 1}
    assert record.masks["count"] == 12


def test_market_with_efficientnet(train):
    make_people("data/Market-1501")
    overrides = ["model=efficientnet_b4", "model.pretrained=false", "budget=cpu", "augment=erasing", *QUICK_REID[1:]]
    (record,) = train("experiment=reid_market", *overrides)
    assert (record.backbone, record.budget, record.changes["data"]) == ("efficientnet_b4", "cpu", "partial")


def test_the_demo_learns_and_draws_its_matches(train, capsys):
    (record,) = train("experiment=reid_demo")
    assert record.scores["digits"]["map"] > 70
    assert "ours - paper" not in capsys.readouterr().out
    colours = {colour for _, colour in Image.open(next(Path("outputs").rglob("matches.png"))).getcolors(1 << 24)}
    assert {(0, 158, 115), (213, 0, 0)} <= colours


def test_a_persons_feature_is_the_unit_sum_of_the_image_and_its_mirror():
    network, images = make_network(CPU).eval(), torch.randint(256, (2, 3, 16, 16), dtype=torch.uint8)
    mirrors = torch.stack([horizontal_flip(image) for image in images])
    total = network(images)[0] + network(mirrors)[0]
    torch.testing.assert_close(network.describe(images), total / total.norm(dim=1, keepdim=True))


def test_the_shift_moves_an_image_by_up_to_its_pixels_each_way_over_black():
    examples = Examples.of(make_inputs(CPU.device), np.arange(12))
    schedule = changed(task("experiment=reid_market").train, shift=2, flip_p=0)
    images = torch.full((600, 3, 16, 16), 100, dtype=torch.uint8)
    images[:, :, 8, 8] = 255
    views = ReidLearner(make_network(CPU), examples, schedule, None).view(images)[:, 0]
    moves = (views == 255).nonzero()[:, 1:] - 8
    assert moves.unique(dim=0).tolist() == [[down, right] for down in range(-2, 3) for right in range(-2, 3)]
    assert torch.equal((views > 0).sum(dim=(1, 2)), (16 - moves.abs()).prod(dim=1))
