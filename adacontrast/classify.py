"""`experiment=classify`: the source trainer on the user's own labelled images."""

import logging
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from adacontrast.source import build_classifier, train_classifier
from fbaug.data.files import subfolders
from fbaug.data.labelled import Labelled, read_class_folders, read_labelled_list
from fbaug.errors import UserError
from fbaug.masks import MaskSource
from fbaug.settings import Settings, UserPath
from fbaug.storage import digest
from fbaug.training.inputs import Inputs
from fbaug.training.job import Job
from fbaug.training.network import Backbone, Preprocessing
from fbaug.training.runs import Cell, Outcome, Run, Workspace
from fbaug.training.supervised import Examples, SupervisedSchedule, percent, percent_by_class

log = logging.getLogger(__name__)

TEST_FOLDERS = ("test", "val", "valid", "validation")


class LabelledSource(Settings):
    """The `data` config."""

    root: UserPath
    list: UserPath | None = None
    held_out: Annotated[float, Field(gt=0, lt=1)]
    label_fraction: Annotated[float, Field(gt=0, le=1)]

    def read(self) -> tuple[Labelled, Labelled | None]:
        """The labelled images, and the user's own test images if the root holds train/ and test/ or val/."""
        folders = {folder.name.lower(): folder for folder in subfolders(self.root)}
        test = None
        if self.list:
            data = read_labelled_list(self.list, self.root)
        elif "train" in folders and set(folders) <= {"train", *TEST_FOLDERS}:
            data = read_class_folders(folders["train"])
            test = next(
                (read_class_folders(folders[name], data.classes) for name in TEST_FOLDERS if name in folders), None
            )
        else:
            data = read_class_folders(self.root)
        sizes = np.bincount(data.labels)
        if np.count_nonzero(sizes) < 2:
            raise UserError(f"Classifying needs at least two classes, each in a folder of {data.files.root}")
        if test is None and sizes.max() < 2:
            raise UserError(f"{data.files.root} has one image in each class, which leaves none to test on")
        return data, test

    def split(self, labels: np.ndarray, seed: int, hold_out: bool) -> tuple[np.ndarray, np.ndarray]:
        """The rows to train on and those held out. A seed holds out the same rows at every `label_fraction`."""
        rng = np.random.default_rng(seed)
        # At least one image of a class is tested, and one trained on; a class of one is only trained on.
        held = _take(labels, rng, lambda size: hold_out * min(max(round(self.held_out * size), 1), size - 1))
        rest = np.flatnonzero(~held)
        return rest[_take(labels[rest], rng, lambda size: max(round(self.label_fraction * size), 1))], np.flatnonzero(
            held
        )


def _take(labels: np.ndarray, rng: np.random.Generator, count: Callable[[int], int]) -> np.ndarray:
    """Mark `count(size)` random images of each class. A smaller count marks a part of what a larger one does."""
    order = np.lexsort((rng.random(len(labels)), labels))
    taken = np.zeros(len(labels), dtype=bool)
    for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        taken[rows[: count(len(rows))]] = True
    return taken


class ClassifyJob(Job):
    data: LabelledSource
    model: Backbone
    image: Preprocessing
    train: SupervisedSchedule

    @cached_property
    def parts(self) -> list[Labelled]:
        """The labelled images, and the user's test images if there are any."""
        return [part for part in self.data.read() if part]

    @property
    def mask_source(self) -> MaskSource:
        return self.masks.for_folder(self.parts[0].files.root)

    def describe(self) -> dict[str, Any]:
        shares = self.data.model_dump(include={"held_out", "label_fraction"})
        return {
            "model": self.model.describe(),
            "data": shares,
            **self.model_dump(mode="json", include={"image", "train"}),
        }

    def cells(self) -> list[Cell]:
        fingerprint = digest([part.fingerprint for part in self.parts])
        return [self.cell(f"data-{fingerprint[:6]}", self.model.backbone, self.parts[0].files, {"data": fingerprint})]

    def prepare(self, cells: list[Cell], workspace: Workspace) -> None:
        self.decode([self.parts[0].files], [part.files for part in self.parts[1:]], self.image, workspace)

    def run(self, run: Run) -> Outcome:
        data, *own_test = self.parts
        network = build_classifier(self.model, self.image, data.classes)
        inputs = self.load(data.files, self.image, run)
        rows = self.data.split(data.labels, self.seed, hold_out=not own_test)
        training, test = (Examples.of(inputs, data.labels, part) for part in rows)
        if own_test:
            test = Examples.of(Inputs.load(own_test[0].files, self.image, run.hardware), own_test[0].labels)
        counts = {"classes": len(data.classes), "train": len(training.rows), "test": len(test.rows)}
        log.info("{classes:,} classes; {train:,} images to train on and {test:,} to test on".format(**counts))

        train_classifier(network, training, test, self.train, run, keep="last", augment=self.augment)
        hits = test.hits(network)
        details = {"per_class": {run.cell.setting: percent_by_class(hits, test.labels, network.spec.classes)}}
        scores = {run.cell.setting: {"accuracy": percent(hits)}}
        return Outcome(scores, {"name": self.data.root.resolve().name, **counts}, inputs.mask_summary, details)
