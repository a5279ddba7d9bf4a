"""The baselines of adaptation."""

from copy import deepcopy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy.spatial.distance import cdist
from scipy.stats import entropy as entropy_of

from fbaug.adaptation.losses import entropy
from fbaug.adaptation.shot import cluster_labels
from fbaug.models.network import Network
from fbaug.report.rows import sort_into_rows
from fbaug.system.hardware import Hardware
from fbaug.training.loop import train_step

from helpers import QUICK_PACS, assert_same_weights, make_method, weights_in

CPU = Hardware(torch.device("cpu"))


def changed_by_two_steps(learner):
    before = deepcopy(learner.network.state_dict())
    optimizer = learner.schedule.optimizer(learner.network)
    learner.before_epoch()
    for step, rows in enumerate(torch.arange(12).view(2, 6)):
        train_step(learner.train(), optimizer, rows, step)
    return {name for name, value in learner.network.state_dict().items() if not torch.equal(value, before[name])}


def test_entropy():
    logits = torch.randn(5, 3)
    assert entropy(logits).item() == pytest.approx(entropy_of(logits.softmax(dim=1), axis=1).mean())


def test_batchnorm_takes_the_targets_mean_and_changes_no_weight():
    learner = make_method("batchnorm", CPU)
    network = learner.network
    network.backbone.conv1[1].running_mean.fill_(50)
    assert not changed_by_two_steps(learner) & dict(network.named_parameters()).keys()
    (images,) = network.test_views(learner.target.images)
    means = network.backbone.conv1[0](network.normalize(images)).mean(dim=(0, 2, 3))
    torch.testing.assert_close(network.backbone.conv1[1].running_mean, means)


def test_tent_trains_the_scale_and_shift_of_each_batchnorm_and_nothing_else():
    learner = make_method("tent", CPU)
    layers = [name for name, layer in learner.network.named_modules() if hasattr(layer, "running_mean")]
    trained = changed_by_two_steps(learner) & dict(learner.network.named_parameters()).keys()
    assert trained == {f"{layer}.{part}" for layer in layers for part in ("weight", "bias")}


def test_shot_keeps_the_classifier():
    parts = {name.partition(".")[0] for name in changed_by_two_steps(make_method("shot", CPU))}
    assert parts == {"backbone", "bottleneck", "norm"}


def test_shots_labels_are_those_of_two_rounds_of_nearest_centroids():
    features, logits = torch.randn(200, 8), torch.randn(200, 5)
    logits[:, 2] -= 9  # never predicted
    points = F.normalize(torch.cat([features, torch.ones(200, 1)], dim=1)).numpy()
    weights, present = logits.softmax(dim=1).numpy(), np.array([0, 1, 3, 4])
    for _ in range(2):
        centroids = np.stack([np.average(points, axis=0, weights=weights[:, label]) for label in present])
        expected = present[cdist(points, centroids, "cosine").argmin(axis=1)]
        weights = np.eye(5)[expected]
    assert cluster_labels(features, logits.softmax(dim=1)).tolist() == expected.tolist()


def test_a_method_takes_the_scorings_pass_instead_of_its_own(train, tiny_pacs, monkeypatch):
    passes, outputs = [], Network.outputs
    monkeypatch.setattr(Network, "outputs", lambda *arguments: passes.append(1) or outputs(*arguments))
    train("experiment=pacs_single", "pairs=P2S", "method=shot", f"data.root={tiny_pacs}", *QUICK_PACS)
    assert len(passes) == 3  # before the first of two epochs, and after each


def test_one_sweep_gives_each_method_a_row_from_one_source_model(train, tiny_pacs):
    arguments = ["-m", "experiment=pacs_single", "pairs=P2S", f"data.root={tiny_pacs}", *QUICK_PACS]
    records = train(*arguments, "method=adacontrast,batchnorm,tent,shot", "augment=moco")
    assert sorted(row.label for row in sort_into_rows(records)) == ["batchnorm", "moco", "shot", "tent"]
    assert len({record.details["source_run"] for record in records}) == 1
    assert train(*arguments, "method=batchnorm,tent,shot") == records  # by default they have no arm


@pytest.mark.parametrize("method", ["batchnorm", "tent", "shot"])
def test_a_stopped_method_ends_as_an_unbroken_one(method, train, train_until_step, tiny_pacs):
    arguments = ["experiment=pacs_single", "pairs=P2S", f"method={method}", f"data.root={tiny_pacs}", *QUICK_PACS]
    train(*arguments, output="unbroken")
    train_until_step(1, *arguments)
    train(*arguments)
    assert_same_weights(weights_in("outputs"), weights_in("unbroken"))
