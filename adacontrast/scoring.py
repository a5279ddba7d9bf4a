"""Running an adaptation while target labels look on. They reach the record, and nothing else."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from adacontrast.adaptation import AdaContrast
from fbaug.records import Scores
from fbaug.training.loop import fit
from fbaug.training.network import MODEL_FILE
from fbaug.training.runs import Run
from fbaug.training.supervised import percent, percent_by_class


@dataclass(frozen=True)
class Answers:
    """The target's labels, and the rows of each setting that is scored by itself."""

    labels: Tensor
    settings: dict[str, slice]


def adapt_and_score(learner: AdaContrast, run: Run, answers: Answers | None) -> tuple[Scores, dict[str, Any]]:
    """Adapt and save the last epoch. Returns the scores and details of the record, which are empty without answers."""
    network, images = learner.network, learner.target.images
    latest: list[Tensor] = []

    def evaluate() -> dict[str, float]:
        if answers is None:
            return {}
        known = None if run.history else learner.source_classes  # spares a pass before the first step
        latest[:] = [hits := (network.classify(images) if known is None else known.cpu()) == answers.labels]
        parts = {f"accuracy/{setting}": percent(hits[rows]) for setting, rows in answers.settings.items()}
        return {"accuracy": percent(hits), **parts}

    fit(learner, learner.schedule, run, evaluate, score_start=answers is not None)
    network.save(run.folder / MODEL_FILE)
    if answers is None:
        return {}, {}

    if not latest:  # resumed after the last epoch
        evaluate()
    oracle = max(run.history[1:], key=lambda row: row["accuracy"])
    epochs = {"accuracy": run.history[-1], "source_only": run.history[0], "oracle": oracle}
    scores, per_class = {}, {}
    for setting, rows in answers.settings.items():
        scores[setting] = {metric: row[f"accuracy/{setting}"] for metric, row in epochs.items()}
        per_class[setting] = percent_by_class(latest[0][rows], answers.labels[rows], network.spec.classes)
    return scores, {"oracle_epoch": oracle["epoch"], "per_class": per_class}


def answers_for(labels: dict[str, Any]) -> Answers:
    """From the labels of each setting, in the order in which the target holds their images."""
    settings, start = {}, 0
    for setting, part in labels.items():
        settings[setting] = slice(start, start := start + len(part))
    return Answers(torch.cat([torch.as_tensor(part) for part in labels.values()]), settings)
