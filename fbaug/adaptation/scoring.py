"""Running an adaptation while target labels look on. They reach the record, and nothing else."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fbaug.adaptation.method import Method
from fbaug.data.labelled import UNLABELLED
from fbaug.models.files import MODEL_FILE
from fbaug.runs.records import Scores
from fbaug.runs.workspace import Run
from fbaug.training.loop import fit
from fbaug.training.supervised import class_mean, percent, percent_by_class


@dataclass(frozen=True)
class Answers:
    """The rows of the target that have a label, their labels, and the part of them that each setting is scored on."""

    rows: Tensor
    labels: Tensor
    settings: dict[str, slice]


def answers_for(labels: dict[str, np.ndarray]) -> Answers | None:
    """From the labels of each setting, in the order in which the target holds their images. None if there are none."""
    settings, start = {}, 0
    for setting, part in labels.items():
        end = start + int((part != UNLABELLED).sum())
        settings[setting], start = slice(start, end), end
    joined = torch.from_numpy(np.concatenate(list(labels.values())))
    (rows,) = (joined != UNLABELLED).nonzero().T
    return Answers(rows, joined[rows], settings) if len(rows) else None


def _classify(learner: Method, rows: Tensor, is_source: bool) -> Tensor:
    """The predicted classes of `rows`. The scoring and the method share their passes over the target."""
    if is_source and learner.source_classes is not None:
        return learner.source_classes.cpu()[rows]
    if len(rows) < learner.images:
        return learner.network.classify(learner.target.images, rows)
    _, logits = learner.scored_outputs = learner.network.outputs(learner.target.images)
    return logits.argmax(dim=1).cpu()


def adapt_and_score(
    learner: Method, run: Run, answers: Answers | None, with_class_mean: bool
) -> tuple[Scores, dict[str, Any]]:
    """Adapt and save the last epoch. Returns the scores and details of the record, which are empty without answers."""
    network = learner.network
    latest: list[Tensor] = []

    def evaluate() -> dict[str, float]:
        if answers is None:
            return {}
        hits = _classify(learner, answers.rows, is_source=not run.history) == answers.labels
        latest[:] = [hits]
        parts = {f"accuracy/{setting}": percent(hits[rows]) for setting, rows in answers.settings.items()}
        for setting, rows in answers.settings.items() if with_class_mean and len(answers.settings) > 1 else ():
            parts[f"class_mean/{setting}"] = class_mean(hits[rows], answers.labels[rows])
        return {"accuracy": percent(hits), "class_mean": class_mean(hits, answers.labels), **parts}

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
        if with_class_mean:
            key = f"class_mean/{setting}" if len(answers.settings) > 1 else "class_mean"
            scores[setting] |= {"class_mean": run.history[-1][key], "source_only_class_mean": run.history[0][key]}
        per_class[setting] = percent_by_class(latest[0][rows], answers.labels[rows], network.spec.classes)
    return scores, {"oracle_epoch": oracle["epoch"], "per_class": per_class}
