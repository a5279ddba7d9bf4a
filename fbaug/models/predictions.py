"""A model's answers for a set of images, as a CSV file."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor

from fbaug.models.network import Network
from fbaug.system.spreadsheets import write_csv


@torch.no_grad()
def write_predictions(path: Path, network: Network, names: Sequence[str], batches: Iterable[Tensor]) -> None:
    """`batches` are the test views of `names`. A classifier gives a class and its probability, ReID the feature."""
    spec = network.spec

    def answers() -> Iterator[Sequence[object]]:
        for images in batches:
            if spec.kind == "reid":
                yield from network.describe(images).double().round(decimals=6).tolist()
            else:
                confidences, labels = network(images)[1].softmax(dim=1).max(dim=1)
                for label, confidence in zip(labels.tolist(), confidences.tolist(), strict=True):
                    yield spec.classes[label], round(confidence, 4)

    columns = [f"f{index}" for index in range(network.feature_size)] if spec.kind == "reid" else ["class", "confidence"]
    rows = ([name, *answer] for name, answer in zip(names, answers(), strict=True))
    write_csv(path, ["file", *columns], rows, users_names=True)
