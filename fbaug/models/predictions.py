"""A model's answers for a set of images, as a CSV file."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from torch import Tensor

from fbaug.models.network import Network
from fbaug.system.joining import join
from fbaug.system.spreadsheets import write_csv


@torch.no_grad()
def write_predictions(path: Path, network: Network, names: Sequence[str], batches: Iterable[Tensor]) -> None:
    """`batches` are the test views of `names`. A classifier gives a class and its probability, ReID the feature."""
    if network.spec.kind == "classifier":
        logits = join((network(images)[1] for images in batches), len(names))
        write_classes(path, names, network.spec.classes, logits)
        return
    features = (row for images in batches for row in network.describe(images).double().round(decimals=6).tolist())
    rows = ([name, *feature] for name, feature in zip(names, features, strict=True))
    write_csv(path, ["file", *(f"f{index}" for index in range(network.feature_size))], rows, users_names=True)


def write_classes(
    path: Path, names: Sequence[str], classes: Sequence[str], logits: Tensor, source_logits: Tensor | None = None
) -> None:
    confidences, labels = logits.softmax(dim=1).max(dim=1)
    columns: dict[str, Sequence[object]] = {
        "file": names,
        "class": [classes[label] for label in labels.tolist()],
        "confidence": [round(confidence, 4) for confidence in confidences.tolist()],
    }
    if source_logits is not None:
        columns["source_class"] = [classes[label] for label in source_logits.argmax(dim=1).tolist()]
    write_csv(path, list(columns), zip(*columns.values(), strict=True), users_names=True)
