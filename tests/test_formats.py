"""Files of format 1, as they were released, still open."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from adacontrast.step import AdaContrast
from fbaug.errors import UserError
from fbaug.models.files import load_tensors
from fbaug.models.network import Network
from fbaug.runs import format1
from fbaug.runs.plan import Plan
from fbaug.runs.records import Record
from fbaug.runs.workspace import folder_of, read_record

from helpers import QUICK_REID, ROOT, make_augment, make_inputs, make_people, make_schedule, task

STORED = ROOT / "tests/stored"


@pytest.mark.parametrize(
    ("name", "parts", "added"),
    [
        ("record.json", ("paper", "adacontrast", "fbaug"), {"adapt.solver": "sgd", "augment.shuffle_empty": True}),
        ("reid/record.json", ("improved", "supervised", "erasing"), {"train.shift": 4, "train.solver": "adam"}),
    ],
)
def test_a_stored_record_opens_whole(name, parts, added):
    stored, record = json.loads((STORED / name).read_text()), Record.read(STORED / name)
    assert stored.pop("format") == 1
    assert (record.recipe, record.method, record.arm) == parts
    assert record.label.partition("+")[0] == stored.pop("method")
    assert stored["settings"].pop("augment.name", record.arm) == record.arm
    assert record.settings.items() >= (stored.pop("settings") | added).items()
    assert record.data.items() >= stored.pop("data").items()
    assert {key: getattr(record, key) for key in stored} == stored
    assert format1.run_id(record) == record.id

    record.write(Path("record.json"))
    assert json.loads(Path("record.json").read_text())["format"] == 2
    assert Record.read(Path("record.json")) == record


def test_todays_command_finds_a_finished_run_of_format_1():
    record = Record.read(STORED / "reid/record.json")
    settings = task("experiment=reid_market", "budget=cpu", "recipe=improved").settings()
    plan = Plan(**record.as_dict() | {"settings": settings})
    folder = Path("outputs/reid_market/cpu/market1501/resnet18-improved-seed0-4fce935193")
    shutil.copytree(STORED / "reid", folder)
    shutil.copy(STORED / "model.pt", folder)
    assert folder_of(plan, Path("outputs")) == folder
    assert read_record(plan, folder) == record


def test_an_unfinished_run_of_format_1_is_resumed(train, capsys):
    make_people("crops")
    arguments = ["experiment=reid_custom", "data.root=crops", "augment=erasing", *QUICK_REID]
    (record,) = train(*arguments)
    earlier = record.folder(Path("outputs"), record.id).rename(record.folder(Path("outputs"), format1.run_id(record)))
    (earlier / "record.json").unlink()
    assert train(*arguments)[0].scores == record.scores
    assert "resuming after epoch 1" in capsys.readouterr().err
    assert list(earlier.parent.iterdir()) == [earlier]


def test_masks_in_the_cache_keep_their_name():
    assert task("experiment=reid_market").masks.segmenter.identity == "sam2-46a023075146253ce99b"


def test_a_stored_model_gives_the_same_answer():
    network = Network.load(STORED / "model.pt")
    image = (torch.arange(768) % 251).byte().view(1, 3, 16, 16)
    assert network.spec.classes == ["a", "b"]
    assert network(image)[1][0].tolist() == pytest.approx([-0.5899, 0.30112], abs=1e-4)


def test_a_stored_checkpoint_fits_the_trainer():
    state = load_tensors(STORED / "checkpoint.pt", "checkpoint")
    schedule = make_schedule(batch_size=4, queue_size=4)
    learner = AdaContrast(
        Network.load(STORED / "model.pt"), make_inputs(torch.device("cpu"), 4), schedule, make_augment()
    )
    optimizer = schedule.optimizer(learner.network)
    learner.load_state_dict(state["learner"])
    optimizer.load_state_dict(state["optimizer"])
    assert all(
        optimizer.state[weight]["momentum_buffer"].shape == weight.shape for weight in learner.network.parameters()
    )
    assert (state["epoch"], len(state["history"])) == (1, 2)


def test_a_newer_format_is_refused_with_advice():
    torch.save({"kind": "model", "format": 2}, "model.pt")
    with pytest.raises(UserError, match="upgrade"):
        load_tensors("model.pt", "model")
