"""What can be measured of an adaptation without a label. `fbaug/report/verdict.py` draws the conclusion."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from fbaug.adaptation.graph import centred
from fbaug.models.similarity import nearest

NEIGHBOURS = 5
MOST_IMAGES = 5000  # whose neighbours are looked up


def signs(source_features: Tensor, before: Tensor, after: Tensor, names: Sequence[str]) -> dict[str, Any]:
    """From the logits before and after. Each figure is a percentage, and each pair is before and after."""
    answers = before.argmax(dim=1), after.argmax(dim=1)
    counts = torch.stack([classes.bincount(minlength=len(names)) for classes in answers], dim=1)
    shares = 100 * counts.double() / len(before)

    points = centred(source_features)
    step = 1 + len(points) // MOST_IMAGES
    neighbours = nearest(points[::step], points, min(NEIGHBOURS + 1, len(points)))[1][:, 1:]  # each finds itself first
    return {
        "changed": _percent(answers[0] != answers[1]),
        "shares": dict(zip(names, shares.round(decimals=2).tolist(), strict=True)),
        "confidence": [_percent(logits.softmax(dim=1).amax(dim=1)) for logits in (before, after)],
        "agreement": [_percent(classes[neighbours] == classes[::step, None]) for classes in answers],
    }


def _percent(values: Tensor) -> float:
    return round(100 * values.double().mean().item(), 2)
