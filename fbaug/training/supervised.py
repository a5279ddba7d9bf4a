"""Training with labels: the source model, `experiment=classify` and ReID."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fbaug.models.network import Network
from fbaug.settings import Share
from fbaug.system.transfer import send
from fbaug.training.arm import Arm
from fbaug.training.inputs import Inputs
from fbaug.training.loop import Learner
from fbaug.training.schedule import Schedule
from fbaug.transforms import weak_view


class SupervisedSchedule(Schedule):
    label_smoothing: Share
    flip_p: Share


@dataclass(frozen=True)
class Examples:
    """Some rows of decoded images, with their labels. Both tensors are on the host."""

    inputs: Inputs
    rows: Tensor
    labels: Tensor

    @classmethod
    def of(cls, inputs: Inputs, labels: np.ndarray, rows: np.ndarray | None = None) -> Examples:
        rows = np.arange(len(labels)) if rows is None else rows
        return cls(inputs, torch.from_numpy(rows), torch.from_numpy(labels[rows]))

    def hits(self, network: Network) -> Tensor:
        return network.classify(self.inputs.images, self.rows) == self.labels


def percent(hits: Tensor) -> float:
    return 100 * hits.double().mean().item()


def percent_by_class(hits: Tensor, labels: Tensor, classes: list[str]) -> dict[str, float]:
    return {classes[label]: percent(hits[labels == label]) for label in labels.unique().tolist()}


def class_mean(hits: Tensor, labels: Tensor) -> float:
    """The mean of the accuracies of the classes that occur, in percent."""
    counts = labels.bincount()
    return 100 * (labels.bincount(hits.double()) / counts)[counts > 0].mean().item()


class Supervised(Learner):
    """Cross-entropy on the weak view of the augmented image."""

    def __init__(self, network: Network, examples: Examples, schedule: SupervisedSchedule, augment: Arm | None) -> None:
        super().__init__()
        self.network, self.examples, self.schedule, self.augment = network, examples, schedule, augment
        self.images = len(examples.rows)

    def losses(self, rows: Tensor, step: int) -> dict[str, Tensor]:
        images, masks = self.examples.inputs[self.examples.rows[rows]]
        if self.augment:
            images = self.augment(images, masks)
        features = self.network.embed(self.view(images))
        return self.terms(features, send(self.examples.labels[rows], features.device))

    def view(self, images: Tensor) -> Tensor:
        return weak_view(images, self.network.spec.image.crop, self.schedule.flip_p)

    def terms(self, features: Tensor, labels: Tensor) -> dict[str, Tensor]:
        logits = self.network.logits(features)
        return {"cross_entropy": F.cross_entropy(logits, labels, label_smoothing=self.schedule.label_smoothing)}
