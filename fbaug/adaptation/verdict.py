"""Whether an adaptation probably helped, judged without a label."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fbaug.adaptation.graph import centred
from fbaug.models.similarity import nearest

NEIGHBOURS = 5
MOST_IMAGES = 5000  # whose neighbours are looked up


@dataclass(frozen=True)
class Outputs:
    """What one model makes of the target."""

    features: Tensor
    logits: Tensor

    @property
    def classes(self) -> Tensor:
        return self.logits.argmax(dim=1)


def signs(before: Outputs, after: Outputs, names: Sequence[str]) -> dict[str, object]:
    """For the record. Each figure is a percentage, and each pair is before and after."""
    both = before, after
    counts = torch.stack([outputs.classes.bincount(minlength=len(names)) for outputs in both], dim=1)
    shares = 100 * counts.double() / len(before.logits)
    return {
        "changed": _percent(before.classes != after.classes),
        "shares": dict(zip(names, shares.round(decimals=2).tolist(), strict=True)),
        "confidence": [_percent(outputs.logits.softmax(dim=1).amax(dim=1)) for outputs in both],
        "agreement": [_agreement(before.features, outputs.classes) for outputs in both],
        "own_agreement": [_agreement(after.features, outputs.classes) for outputs in both],
    }


def _agreement(features: Tensor, classes: Tensor) -> float:
    """How often an image and its nearest neighbours are given the same class."""
    points = centred(features)
    rows = torch.arange(0, len(points), 1 + len(points) // MOST_IMAGES, device=points.device)
    _, neighbours = nearest(points[rows], points, min(NEIGHBOURS + 1, len(points)))
    return _percent(classes[neighbours[:, 1:]] == classes[rows, None])


def _percent(values: Tensor) -> float:
    return round(100 * values.double().mean().item(), 2)
