import re
import shutil
from pathlib import Path

import pytest
import torch
import yaml

from fbaug import load_image
from fbaug.cli import main
from fbaug.models.network import Network, Preprocessing
from fbaug.plugins import locate
from fbaug.runs.records import Record
from fbaug.training.classifier import build_classifier
from fbaug.transforms import MocoView

from helpers import (
    QUICK_PACS,
    QUICK_REID,
    ROOT,
    assert_same_weights,
    make_classes,
    make_msmt17,
    make_people,
    make_veri,
    read_csv,
    task,
    weights_in,
)


@pytest.fixture
def pacs(tiny_pacs):
    return [*QUICK_PACS, f"data.root={tiny_pacs}", f"masks.root={tiny_pacs}/PACS_masks"]


def test_the_demo_mends_its_domain_shift(train, capsys):
    (record,) = train()
    assert record.scores["T2F"]["accuracy"] > record.scores["T2F"]["source_only"] + 8
    printed = capsys.readouterr().out
    assert "a demo" in printed
    assert "ours - paper" not in printed
    assert list(Path("outputs").rglob("augmentation.png"))


def test_a_row_of_table_1(train, pacs, capsys):
    records = train("experiment=pacs_single", "budget=cpu", "model.pretrained=false", *pacs[1:])
    assert sorted(record.setting for record in records) == ["A2C", "A2P", "A2S", "P2A", "P2C", "P2S"]
    assert len(list(Path("outputs/pacs_source").rglob("record.json"))) == 2
    printed = capsys.readouterr().out
    assert all(part in printed for part in ("budget=cpu", "data=partial", "source only", "average"))
    assert "ours - paper" not in printed  # it has overrides

    record = records[0]
    scores, accuracies = record.scores[record.setting], [row["accuracy"] for row in record.history]
    assert scores == {"source_only": accuracies[0], "accuracy": accuracies[2], "oracle": max(accuracies[1:])}
    per_class = record.details["per_class"][record.setting]
    assert list(per_class) == ["dog", "horse", "person"]
    assert sum(per_class.values()) / 3 == pytest.approx(scores["accuracy"])
    assert (record.settings["augment.p"], record.changes["adapt.queue_size"]) == (0.8, 128)
    assert "adapt.lr" not in record.changes

    (folder,) = Path("outputs").rglob(f"*{record.id[:10]}")
    assert yaml.safe_load((folder / "config.yaml").read_text())["adapt"]["epochs"] == 2
    assert [row["epoch"] for row in read_csv(folder / "metrics.csv")] == ["0", "1", "2"]
    assert torch.load(folder / "checkpoint.pt", weights_only=True)["epoch"] == 2
    assert Network.load(folder).spec.classes[4] == "horse"


def test_multi_target_adapts_one_model_and_scores_each_domain(train, pacs):
    (record,) = train("experiment=pacs_multi", "pairs=[P2ACS]", *pacs)
    assert list(record.scores) == ["P2A", "P2C", "P2S"]
    assert (record.data["images"], record.settings["augment.p"]) == (36, 0.5)


def test_the_ablation_shares_its_source_model_and_its_cells(train, pacs):
    records = train("-m", "experiment=pacs_ablation", "pairs=[P2S]", *pacs)
    assert sorted(record.arm for record in records) == ["bps", "fbaug", "fpn", "moco"]
    assert len({record.details["source_run"] for record in records}) == 1
    assert train("experiment=pacs_single", "pairs=[P2S]", *pacs) == records


def test_only_arms_that_need_masks_predict_them(train, pacs, u2net_file, fresh_cache):
    arguments = ["experiment=pacs_single", "pairs=P2S", *pacs[:-1], f"masks.weights={u2net_file}", "masks.size=32"]
    train(*arguments, "augment=moco")
    assert not (fresh_cache / "masks").exists()
    train(*arguments)
    assert len(list(fresh_cache.glob("masks/*/*/*.png"))) == 12


def test_scrambled_target_labels_give_the_same_weights(train, tiny_pacs):
    shutil.copytree(tiny_pacs / "PACS", "scrambled")
    files = sorted(Path("scrambled/sketch").glob("*/*"))
    for place, path in enumerate(files):  # other labels, with the images in the same order
        moved = Path("scrambled/sketch", "elephant" if place < 7 else "house", f"{place:02d}.png")
        moved.parent.mkdir(exist_ok=True)
        path.rename(moved)
    weights = []
    for name, root in {"true": tiny_pacs, "false": "scrambled"}.items():
        train("experiment=pacs_single", "pairs=P2S", "augment=moco", *QUICK_PACS, f"data.root={root}", output=name)
        weights.append(list(weights_in(f"{name}/pacs_single").values()))
    assert_same_weights(*weights)


def test_a_cell_is_named_by_settings_and_content_and_not_by_paths(train, pacs, tiny_pacs):
    arguments = ["experiment=pacs_single", "pairs=P2S", *pacs]
    first = train(*arguments)
    shutil.copytree(tiny_pacs, "moved")
    moved = [*arguments, "data.root=moved", "masks.root=moved/PACS_masks"]
    assert train(*moved, "augment.p=0.8", "device=cpu") == first
    assert len(train(*moved, "augment.p=0.3")) == 2
    shutil.copy("moved/PACS/sketch/dog/0.png", "moved/PACS_masks/sketch/dog/0.png")
    assert len(train(*moved)) == 3
    shutil.copy("moved/PACS/photo/dog/0.png", "moved/PACS/photo/dog/1.png")
    records = train(*moved)
    assert len(records) == 4
    assert first[0] in records


def test_rho_does_not_repeat_the_baseline(train, pacs):
    assert len(train("-m", "experiment=pacs_single", "pairs=P2S", "augment=moco", "augment.p=0.2,0.4", *pacs)) == 1


def test_the_source_model_is_its_best_epoch(train, pacs):
    train("experiment=pacs_single", "pairs=P2S", "augment=moco", *pacs, "source.epochs=3")
    (folder,) = Path("outputs/pacs_source").glob("*/*/*")
    record, state = Record.read(folder / "record.json"), torch.load(folder / "checkpoint.pt")["learner"]
    assert state["best.accuracy"] == max(row["accuracy"] for row in record.history)
    assert torch.equal(Network.load(folder).bottleneck.weight, state["best.network.bottleneck.weight"])


@pytest.mark.parametrize(("arm", "side"), [("moco", 24), ("fbaug", 16)])
def test_plain_moco_crops_the_original_and_the_augmentation_the_test_view(
    train, pacs, tiny_pacs, monkeypatch, arm, side
):
    given, view = [], MocoView.__call__
    monkeypatch.setattr(MocoView, "__call__", lambda self, images: given.extend(images) or view(self, images))
    train("experiment=pacs_single", "pairs=P2S", f"augment={arm}", *pacs)
    assert {image.shape for image in given} == {(3, side, side)}
    originals = {load_image(path).numpy().tobytes() for path in tiny_pacs.glob("PACS/sketch/*/*")}
    assert ({image.numpy().tobytes() for image in given} == originals) == (arm == "moco")


def test_efficientnet_trains_with_the_ports_stochastic_depth_and_momentum():
    model = task("model=efficientnet_b4", "model.pretrained=false").model
    layers = list(build_classifier(model, Preprocessing(resize=32, crop=32, interpolation="bicubic"), "ab").modules())
    assert {layer.momentum for layer in layers if isinstance(layer, torch.nn.BatchNorm2d)} == {0.01}
    # The rate rises linearly over the 32 blocks.
    assert max(getattr(layer, "drop_prob", 0) for layer in layers) == pytest.approx(0.2 * 31 / 32)


def test_a_nan_loss_stops_the_run_without_a_record(refused, pacs):
    assert "NaN" in refused("train", "experiment=pacs_single", "pairs=P2S", *pacs, "adapt.lr=1e30")
    assert not list(Path("outputs/pacs_single").rglob("record.json"))


def test_the_paper_budget_is_the_default_and_a_cpu_is_pointed_to_the_other(train, pacs, capsys):
    (record,) = train("experiment=pacs_single", "pairs=P2S", "device=cpu", *pacs)
    assert (record.budget, record.settings["adapt.batch_size"]) == ("paper", 128)
    assert "pass budget=cpu" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("adapt.epoch=3", "no key adapt.epoch. Did you mean adapt.epochs?"),
        ("+adapt.epoch=3", "adapt.epoch: there is no such key"),
        ("adapt.epochs=0", "adapt.epochs=0"),
        ("adapt.lr=fast", "adapt.lr=fast"),
        ("adapt.queue_size=4", "hold a batch"),
        ("augment.p=1.5", "augment.p=1.5"),
        ("augment.grids=[0]", "grids"),
        ("augment=none", "augment=moco"),
        ("augment=fbag", "fbaug"),
        ("method=tnet", "tent"),
        ("experiment=pacs_single pairs=[P2AC]", "multi_target=true"),
        ("experiment=pacs_single pairs=[P2P]", "P2P"),
        ("experiment=pacs_multi pairs=[P2S]", "P2ACS"),
        ("image.crop=500", "does not fit"),
        ("model.backbone=resnet19", "resnet19"),
        ("model=resnet18 model.backbone=inception_v3 model.pretrained=false", "image.crop"),
        ("masks.weights=absent.pth", "absent.pth"),
        ("device=cuda:99", "cuda:99"),
        ("experiment=classify", "data.root"),
        ("experiment=adapt data.root=.", "source_model"),
    ],
)
def test_a_wrong_config_fails_with_a_short_message(overrides, cause, refused):
    message = refused("train", *overrides.split())
    assert cause in message
    assert len(message) < 700


RUNS = {"benchmark": 6, "pacs_single": 6, "pacs_multi": 2, "pacs_ablation": 24, "pacs_sweep": 9}
RUNS |= {"pacs_labels": 1, "shortcut": 1}


@pytest.mark.parametrize("budget", ["paper", "cpu"])
@pytest.mark.parametrize("experiment", sorted(path.stem for path in ROOT.glob("configs/experiment/*")))
def test_a_dry_run_of_every_experiment_lists_its_runs_and_trains_nothing(experiment, budget, tiny_pacs, capsys):
    make_classes("d", "ab", 2)
    make_people("crops")
    make_msmt17("data/MSMT17_V1", "train", "test")
    make_veri("data/VeRi")
    needed = {
        "classify": ["data.root=d"],
        "adapt": ["data.root=d", f"source_model={ROOT}/tests/stored/model.pt"],
        **{name: ["data.root=crops"] for name in ("reid_custom", "reid_duke", "reid_market")},
        **{name: [f"data.root={tiny_pacs}"] for name in RUNS},
    }
    main(["train", f"experiment={experiment}", f"budget={budget}", "dry_run=true", *needed.get(experiment, [])])
    listed = re.findall(r"^left outputs/.*-seed0-\w{10}$", capsys.readouterr().out, re.MULTILINE)
    assert len(set(listed)) == RUNS.get(experiment, 1)
    assert not list(Path().rglob("*.pt"))


def test_a_dry_run_downloads_nothing(capsys):
    main(["train", "experiment=pacs_single", "dry_run=true"])
    assert "pacs is not under data" in capsys.readouterr().out
    assert not Path("data").exists()


def test_every_preset_states_every_value():
    for path in ROOT.glob("configs/preset/*/*/*.yaml"):
        preset = yaml.safe_load(path.read_text())
        for key, field in locate(preset["_target_"]).model_fields.items():
            if key in ("model", "image", "source", "adapt", "train"):
                assert preset[key].keys() == field.annotation.model_fields.keys(), (path, key)


@pytest.mark.parametrize("plus", ["", "+"])
def test_no_key_needs_a_plus_and_none_minds_one(plus, train):
    make_people("crops")
    overrides = [f"{plus}train.shift=2", f"{plus}model.options.drop_path_rate=0.1"]
    (record,) = train("experiment=reid_custom", "data.root=crops", "augment=none", *QUICK_REID, *overrides)
    assert (record.changes["train.shift"], record.changes["model.options.drop_path_rate"]) == (2, 0.1)


def test_real_pacs_files(outside, train):
    (record,) = train(
        "experiment=pacs_single", "pairs=P2S", "augment=moco", *QUICK_PACS, f"data.root={outside('FBAUG_TEST_PACS')}"
    )
    assert len(record.details["per_class"]["P2S"]) == 7
