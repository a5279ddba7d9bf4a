"""AdaContrast's network, and its training on labelled images."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Literal

import torch
from torch import nn

from fbaug.models.backbones import Backbone
from fbaug.models.files import MODEL_FILE
from fbaug.models.network import Network, Preprocessing, Spec
from fbaug.runs.workspace import Run
from fbaug.training.arm import Arm
from fbaug.training.loop import fit
from fbaug.training.supervised import Examples, Supervised, SupervisedSchedule, percent

FEATURE_SIZE = 256


def build_classifier(model: Backbone, image: Preprocessing, classes: Sequence[str]) -> Network:
    spec = Spec(
        kind="classifier",
        backbone=model.backbone,
        options=model.options,
        classes=list(classes),
        image=image,
        feature_size=FEATURE_SIZE,
        weight_norm=True,
    )
    return Network(spec, model)


class _Best(nn.Module):
    """The network of the best epoch so far; of equally good ones, the earliest."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = deepcopy(network).requires_grad_(False)
        self.accuracy = nn.Buffer(torch.tensor(-torch.inf, dtype=torch.float64))

    def offer(self, network: Network, accuracy: float) -> None:
        if accuracy > self.accuracy:
            self.accuracy.fill_(accuracy)
            self.network.load_state_dict(network.state_dict())


def train_classifier(
    network: Network,
    training: Examples,
    held_out: Examples,
    schedule: SupervisedSchedule,
    run: Run,
    keep: Literal["best", "last"],
    augment: Arm | None = None,
) -> Network:
    """Train, and save and return the epoch to `keep`. With "last", `held_out` steers nothing and can be a test set."""
    learner = Supervised(network.place(run.hardware), training, schedule, augment)
    learner.best = best = _Best(network) if keep == "best" else None  # type: ignore[assignment]

    def evaluate() -> dict[str, float]:
        accuracy = percent(held_out.hits(network))
        if best:
            best.offer(network, accuracy)
        return {"accuracy": accuracy}

    fit(learner, schedule, run, evaluate)
    kept = best.network if best else network
    kept.save(run.folder / MODEL_FILE)
    return kept
