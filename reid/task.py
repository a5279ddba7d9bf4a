"""Table 4: train a classifier of people, and score its features by retrieval."""

import logging
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np

from fbaug.masks import MaskSource
from fbaug.models.backbones import Backbone
from fbaug.models.files import MODEL_FILE
from fbaug.models.inference import describe
from fbaug.models.network import Preprocessing
from fbaug.runs.plan import OWN_DATA, Plan
from fbaug.runs.workspace import Outcome, Run
from fbaug.system.hardware import Hardware
from fbaug.tasks.task import Task
from fbaug.training.inputs import Inputs
from fbaug.training.loop import fit
from fbaug.training.supervised import Examples, percent
from reid.crops import Crops, People
from reid.datasets import PeopleSource
from reid.head import build_network
from reid.matches import save_matches
from reid.metrics import evaluate
from reid.step import ReidLearner, ReidSchedule

log = logging.getLogger(__name__)


def first_of_each(ids: np.ndarray) -> np.ndarray:
    """Marks each person's first image, which is held out for validation, unless it is their only one."""
    _, firsts, counts = np.unique(ids, return_index=True, return_counts=True)
    return np.isin(np.arange(len(ids)), firsts[counts > 1])


class ReidTask(Task):
    data: PeopleSource
    model: Backbone
    image: Preprocessing
    train: ReidSchedule

    @cached_property
    def people(self) -> People:
        people = self.data.read(may_download=not self.dry_run)
        if not self.data.is_whole(people):
            log.warning("Those are not the counts of %s; the record says so", self.data.name)
        people.check_no_leak(is_published=self.data.name != "custom")
        return people

    @cached_property
    def training(self) -> Crops:
        return self.people.train.subset(~first_of_each(self.people.train.ids))

    @cached_property
    def validation(self) -> Crops:
        return self.people.train.subset(first_of_each(self.people.train.ids))

    @property
    def data_name(self) -> str:
        return self.data.root.resolve().name if self.data.name == "custom" else self.data.name

    @cached_property
    def mask_source(self) -> MaskSource:
        return self.masks.for_folder(self.people.train.files.root)

    def describe(self) -> dict[str, Any]:
        return {"model": self.model.describe(), **self.model_dump(mode="json", include={"image", "train"})}

    def plans(self) -> list[Plan]:
        inputs = {part: getattr(self.people, part).fingerprint for part in ("train", "query", "gallery")}
        setting = f"{OWN_DATA}{inputs['train'][:6]}" if self.data.name == "custom" else self.data.name
        return [self.plan(setting, self.model.backbone, self.training.files, inputs)]

    def prepare(self, plans: list[Plan], hardware: Hardware) -> None:
        others = [part.files for part in (self.validation, self.people.query, self.people.gallery)]
        self.decode([self.training.files], others, self.image, hardware)

    def fetch_weights(self) -> None:
        self.model.fetch(self.image.crop)

    def run(self, run: Run) -> Outcome:
        ids = np.unique(self.training.ids)
        network = build_network(self.model, self.image, list(map(str, ids)), self.train).place(run.hardware)
        inputs = self.load(self.training.files, self.image, run)
        training = Examples.of(inputs, np.searchsorted(ids, self.training.ids))
        held_out = Examples.of(
            Inputs.load(self.validation.files, self.image, run.hardware), np.searchsorted(ids, self.validation.ids)
        )

        def validate() -> dict[str, float]:
            return {"accuracy": percent(held_out.hits(network))} if len(held_out.rows) else {}

        fit(ReidLearner(network, training, self.train, self.augment), self.train, run, validate)
        network.save(run.folder / MODEL_FILE)

        query, gallery = self.people.query, self.people.gallery
        pixels = (
            Inputs.load(query.files, self.image, run.hardware).images,
            Inputs.load(gallery.files, self.image, run.hardware).images,
        )
        features = (
            describe(network, network.test_views(pixels[0]), "Describing the queries", len(query.ids)),
            describe(network, network.test_views(pixels[1]), "Describing the gallery", len(gallery.ids)),
        )
        scores = asdict(evaluate(features[0], query.ids, query.cameras, features[1], gallery.ids, gallery.cameras))
        details = {key: scores.pop(key) for key in ("queries", "unmatched")}
        if details["unmatched"]:
            log.warning("%d queries have no match on another camera, and were left out", details["unmatched"])
        save_matches(run.folder / "matches.png", self.people, pixels, features)

        data = {"name": self.data_name, **dict(zip(("train", "query", "gallery"), self.people.counts, strict=True))}
        changes = {} if self.data.is_whole(self.people) else {"data": "partial"}
        return Outcome({run.plan.setting: scores}, data, inputs.mask_summary, details, changes)
