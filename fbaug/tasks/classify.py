"""`experiment=classify`: the source trainer on the user's own labelled images."""

import logging
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, Field

from fbaug.data.labelled import Labelled, list_images
from fbaug.data.splits import check_no_leak, draw_split, own_splits
from fbaug.errors import UserError, some
from fbaug.masks import MaskSource
from fbaug.models.backbones import Backbone
from fbaug.models.network import Preprocessing
from fbaug.runs.plan import OWN_DATA, Plan
from fbaug.runs.records import Record
from fbaug.runs.workspace import Outcome, Run
from fbaug.settings import Settings, UserPath
from fbaug.system.hardware import Hardware
from fbaug.system.storage import digest
from fbaug.tasks.task import Task
from fbaug.training.classifier import build_classifier, train_classifier
from fbaug.training.inputs import Inputs
from fbaug.training.supervised import Examples, SupervisedSchedule, class_mean, percent, percent_by_class

log = logging.getLogger(__name__)

REVISION = "2"  # part of each run's identity; raise it when a change of the code changes the results


class LabelledSource(Settings):
    """The `data` config."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    root: UserPath
    list: UserPath | None = None
    label_column: str | None = None
    classes: Sequence[str] | None = None
    held_out: Annotated[float, Field(gt=0, lt=1)]
    label_fraction: Annotated[float, Field(gt=0, le=1)]

    def read(self) -> tuple[Labelled, Labelled | None]:
        """The labelled images, and the user's own test images if there are any."""
        listing = list_images(self.root, self.list, self.label_column, classes_are_known=self.classes is not None)
        if self.list and not any(listing.labels):
            raise UserError(f"{self.list} has no labels; each line needs a path and a label")
        data, test = own_splits(listing, self.classes)
        log.info("Found %s", data.summary())
        if absent := _absent_classes(data):
            raise UserError(f"{listing.source} has no training images of {absent}")
        if len(data.classes) < 2:
            raise UserError(f"Classifying needs at least two classes, and {listing.source} has only {data.classes[0]}")
        if test:
            log.info("The test set has %s", test.summary())
            check_no_leak(data.files, test.files)
        return data, test


def rows_held_out(record: Record, data: Labelled) -> np.ndarray | None:
    """If `record` is of a run that drew its test images from `data`, their rows."""
    if "data.held_out" not in record.settings or record.inputs.get("data") != digest([data.fingerprint]):
        return None
    return draw_split(data.labels, data.files.origins, record.settings["data.held_out"], 1, record.seed)[1]


def _absent_classes(data: Labelled, rows: np.ndarray | slice = slice(None)) -> str:
    counts = np.bincount(data.labels[rows], minlength=len(data.classes))
    return some((name for name, count in zip(data.classes, counts, strict=True) if not count), 12)


class ClassifyTask(Task):
    data: LabelledSource
    model: Backbone
    image: Preprocessing
    train: SupervisedSchedule

    @cached_property
    def parts(self) -> list[Labelled]:
        """The labelled images, and the user's test images if there are any."""
        return [part for part in self.data.read() if part]

    @cached_property
    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the first part that are trained on, and those of the last part that are tested on."""
        data, *own_test = self.parts
        held_out = 0 if own_test else self.data.held_out
        training, test = draw_split(data.labels, data.files.origins, held_out, self.data.label_fraction, self.seed)
        if own_test:
            test = np.arange(len(own_test[0].files))
        elif not len(test):
            raise UserError(f"{data.files.root} has one distinct image in each class, which leaves none to test on")
        elif copies := len(data.files) - len(set(data.files.origins)):
            log.info(f"{copies:,} images are copies or variants of others, and stay on the same side of the split")
        log.info(f"{len(training):,} images to train on, and {len(test):,} to test on")
        if untested := _absent_classes(self.parts[-1], test):
            log.warning("These classes have no test image, so the scores say nothing of them: %s", untested)
        return training, test

    @property
    def data_name(self) -> str:
        return self.data.root.resolve().name

    @cached_property
    def mask_source(self) -> MaskSource:
        return self.masks.for_folder(self.parts[0].files.root)

    def describe(self) -> dict[str, Any]:
        shares = self.data.model_dump(include={"held_out", "label_fraction"})
        return {
            "model": self.model.describe(),
            "data": shares,
            **self.model_dump(mode="json", include={"image", "train"}),
        }

    def plans(self) -> list[Plan]:
        _ = self.rows
        fingerprint = digest([part.fingerprint for part in self.parts])
        inputs = {"data": fingerprint, "revision": REVISION}
        return [self.plan(f"{OWN_DATA}{fingerprint[:6]}", self.model.backbone, self.parts[0].files, inputs)]

    def prepare(self, plans: list[Plan], hardware: Hardware) -> None:
        self.decode([self.parts[0].files], [part.files for part in self.parts[1:]], self.image, hardware)

    def fetch_weights(self) -> None:
        self.model.fetch(self.image.crop)

    def run(self, run: Run) -> Outcome:
        data, *own_test = self.parts
        network = build_classifier(self.model, self.image, data.classes)
        inputs = self.load(data.files, self.image, run)
        test_inputs = Inputs.load(own_test[0].files, self.image, run.hardware) if own_test else inputs
        training = Examples.of(inputs, data.labels, self.rows[0])
        test = Examples.of(test_inputs, self.parts[-1].labels, self.rows[1])

        train_classifier(network, training, test, self.train, run, keep="last", augment=self.augment)
        hits = test.hits(network)
        scores = {run.plan.setting: {"accuracy": percent(hits), "class_mean": class_mean(hits, test.labels)}}
        details = {"per_class": {run.plan.setting: percent_by_class(hits, test.labels, network.spec.classes)}}
        counts = {"classes": len(data.classes), "train": len(training.rows), "test": len(test.rows)}
        return Outcome(scores, {"name": self.data_name, **counts}, inputs.mask_summary, details)
