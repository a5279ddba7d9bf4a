"""Files of format 1, as they were released, still open."""

import pytest
import torch

from adacontrast.step import AdaContrast, AdaptSchedule
from fbaug.errors import UserError
from fbaug.models.files import load_tensors
from fbaug.models.network import Network
from fbaug.runs.records import Record

from helpers import ROOT, config, make_augment, make_inputs

STORED = ROOT / "tests/stored"


def test_a_stored_record_is_written_back_whole(tmp_path):
    Record.read(STORED / "record.json").write(tmp_path / "record.json")
    assert (tmp_path / "record.json").read_text() == (STORED / "record.json").read_text()


def test_a_stored_model_gives_the_same_answer():
    network = Network.load(STORED / "model.pt")
    image = (torch.arange(768) % 251).byte().view(1, 3, 16, 16)
    assert network.spec.classes == ["a", "b"]
    assert network(image)[1][0].tolist() == pytest.approx([-0.5899, 0.30112], abs=1e-4)


def test_a_stored_checkpoint_fits_the_trainer():
    state = load_tensors(STORED / "checkpoint.pt", "checkpoint")
    schedule = AdaptSchedule(**config("part/adapt") | {"batch_size": 4, "queue_size": 4})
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
