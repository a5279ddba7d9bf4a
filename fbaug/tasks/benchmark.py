"""A benchmark of domains, as in Tables 1 to 3: train on one labelled domain, adapt to others, and score."""

import logging
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from fbaug.adaptation.method import REVISION
from fbaug.adaptation.scoring import adapt_and_score, answers_for
from fbaug.data.domains import Domains, Pair, PairNames
from fbaug.data.files import Files
from fbaug.data.labelled import Labelled
from fbaug.data.splits import check_no_leak
from fbaug.errors import UserError
from fbaug.masks import MaskSource
from fbaug.models.backbones import Backbone, architecture
from fbaug.models.network import Network, Preprocessing
from fbaug.runs.plan import SOURCE, Plan, flatten
from fbaug.runs.records import FILE_NAME, Record
from fbaug.runs.workspace import Outcome, Run, Workspace, folder_of
from fbaug.settings import Count
from fbaug.system.hardware import Hardware
from fbaug.system.storage import digest
from fbaug.tasks.adaptation import AdaptationTask
from fbaug.training.classifier import build_classifier, train_classifier
from fbaug.training.inputs import Inputs
from fbaug.training.supervised import Examples, SupervisedSchedule

log = logging.getLogger(__name__)


class SourceSchedule(SupervisedSchedule):
    """The `source` config."""

    epochs: Count | dict[str, Count]  # type: ignore[assignment]  # for all domains, or for each by its key
    held_out: Annotated[float, Field(gt=0, lt=1)]  # the share of the source on which the best epoch is chosen

    def for_domain(self, key: str) -> SourceSchedule:
        return self.model_copy(update={"epochs": self.epochs[key]}) if isinstance(self.epochs, dict) else self


class BenchmarkTask(AdaptationTask):
    data: Domains
    pairs: PairNames | None
    multi_target: bool  # one model adapts to the union of all other domains
    model: Backbone
    image: Preprocessing
    source: SourceSchedule

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        for name, pair in self.chosen.items():
            others = tuple(key for key in self.data.domains if key != pair.source)
            if self.multi_target and len(pair.targets) < len(others):
                raise UserError(f"pairs: {name} must name all other domains, as {Pair(pair.source, others).name} does")
            if not self.multi_target and len(pair.targets) > 1:
                raise UserError(f"pairs: {name} has several targets, which needs multi_target=true")
            if isinstance(self.source.epochs, dict) and pair.source not in self.source.epochs:
                raise UserError(f"source.epochs has no entry for {pair.source}")
        return self

    @cached_property
    def chosen(self) -> dict[str, Pair]:
        return {name: self.data.pair(name) for name in self.pairs or self.data.all_pairs}

    @cached_property
    def folder(self) -> Path:
        return self.data.folder(may_download=not self.dry_run)

    @cached_property
    def domains(self) -> dict[str, dict[str, Labelled]]:
        """For each pair, its domains by their keys. A target is labelled with the classes of its source."""

        @cache
        def read(key: str, classes: tuple[str, ...] | None) -> Labelled:
            data = self.data.read(self.folder, key, classes)
            log.info("%s has %s", self.data.domains[key], data.summary())
            if not self.data.is_whole(key, data):
                log.warning("That is not the published number of images; the record says so")
            return data

        domains = {}
        for name, pair in self.chosen.items():
            source = read(pair.source, tuple(self.data.classes) if self.data.classes else None)
            if len(source.classes) < 2:
                raise UserError(f"{self.data.domains[pair.source]} needs at least two class folders")
            targets = {key: read(key, tuple(source.classes)) for key in pair.targets}
            for target in targets.values():
                check_no_leak(source.files, target.files, is_published=self.data.counts is not None)
            domains[name] = {pair.source: source, **targets}
        return domains

    @cached_property
    def mask_source(self) -> MaskSource:
        return self.masks.for_folder(self.folder)

    @property
    def experiment(self) -> str:
        """Runs with one target and with all are scored on the same settings, so they must not share a table."""
        return f"{self.name}_multi" if self.multi_target and not self.name.endswith("_multi") else self.name

    def describe(self) -> dict[str, Any]:
        metric = {} if self.data.metric == "accuracy" else {"data": {"metric": self.data.metric}}
        return self._describe_source() | super().describe() | metric

    def _describe_source(self) -> dict[str, Any]:
        return {"model": self.model.describe(), **self.model_dump(mode="json", include={"image", "source"})}

    def plans(self) -> list[Plan]:
        plans = []
        for name in self.chosen:
            source, *targets = self.domains[name].values()
            target = digest([part.fingerprint for part in targets])
            inputs = {"source": source.fingerprint, "target": target}
            plans.append(self.plan(name, self.model.backbone, self._target(name), inputs))
        return plans

    def prepare(self, plans: list[Plan], hardware: Hardware) -> None:
        sources = [self._source(plan.setting).files for plan in plans]
        self.prepare_targets([self._target(plan.setting) for plan in plans], sources, self.image, hardware)

    def fetch_weights(self) -> None:
        self.model.fetch(self.image.crop)

    def complete(self, plan: Plan, workspace: Workspace) -> Record:
        if not workspace.is_done(plan):
            workspace.complete(self._source_plan(plan.setting), partial(self._train_source, self._source(plan.setting)))
        return super().complete(plan, workspace)

    def _source(self, pair: str) -> Labelled:
        return self.domains[pair][self.chosen[pair].source]

    def _target(self, pair: str) -> Files:
        parts = [self.domains[pair][key].files for key in self.chosen[pair].targets]
        return parts[0] if len(parts) == 1 else Files(self.folder, [name for part in parts for name in part.names])

    def _source_plan(self, pair: str) -> Plan:
        """It knows nothing of the method, the arm or the target, so all of them share it."""
        key = self.chosen[pair].source
        schedule = self.source.for_domain(key).model_dump(mode="json")
        return Plan(
            experiment=f"{self.data.name}_source",
            budget=self.budget,
            recipe="paper",
            method=SOURCE,
            arm="none",
            backbone=architecture(self.model.backbone),
            setting=key,
            seed=self.seed,
            settings=flatten(self._describe_source() | {"precision": self.precision, "source": schedule}),
            inputs={"source": self._source(pair).fingerprint, "revision": REVISION},
        )

    def _train_source(self, data: Labelled, run: Run) -> Outcome:
        key = run.plan.setting
        inputs = Inputs.load(data.files, self.image, run.hardware)
        rows = np.random.default_rng(self.seed).permutation(len(data.files))
        parts = np.split(rows, [max(1, round(self.source.held_out * len(rows)))])
        held_out, training = (Examples.of(inputs, data.labels, part) for part in parts)
        network = build_classifier(self.model, self.image, data.classes)
        train_classifier(network, training, held_out, self.source.for_domain(key), run, keep="best")
        scores = {key: {"held_out_accuracy": max(row["accuracy"] for row in run.history)}}
        return Outcome(scores, {"name": self.data.name, "images": len(rows)})

    def run(self, run: Run) -> Outcome:
        name = run.plan.setting
        pair, domains = self.chosen[name], self.domains[name]
        source_folder = folder_of(self._source_plan(name), self.output_dir)
        network = Network.load(source_folder).place(run.hardware)
        target = self.load_target(self._target(name), self.image, run)
        labels = {setting: domains[key].labels for setting, key in zip(pair.settings, pair.targets, strict=True)}

        learner = self.method.build(network, target, self.adapt, self.augment)
        scores, details = adapt_and_score(learner, run, answers_for(labels), self.data.metric == "class_mean")
        details["source_run"] = Record.read(source_folder / FILE_NAME).id
        data = {"name": self.data.name, "images": len(target.images)}
        data |= {"pairs": self.data.averaged, "metric": self.data.metric}
        is_whole = all(self.data.is_whole(key, part) for key, part in domains.items())
        return Outcome(scores, data, target.mask_summary, details, {} if is_whole else {"data": "partial"})
