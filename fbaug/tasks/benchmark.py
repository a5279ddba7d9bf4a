"""Tables 1 to 3, and the demo: train on one labelled domain, adapt to others, and score."""

import logging
import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from adacontrast.neighbours import get_search
from adacontrast.step import REVISION, AdaContrast
from fbaug.adaptation.scoring import adapt_and_score, answers_for
from fbaug.data import demo, pacs
from fbaug.data.files import Files
from fbaug.data.labelled import Labelled
from fbaug.data.splits import check_no_leak
from fbaug.errors import UserError
from fbaug.masks import MaskSource
from fbaug.models.backbones import Backbone, architecture
from fbaug.models.network import Network, Preprocessing
from fbaug.runs.records import Record, flatten
from fbaug.runs.workspace import Cell, Outcome, Run, Workspace
from fbaug.settings import Count, Settings, UserPath
from fbaug.system.storage import digest
from fbaug.tasks.adaptation import AdaptationJob
from fbaug.training.classifier import build_classifier, train_classifier
from fbaug.training.inputs import Inputs
from fbaug.training.supervised import Examples, SupervisedSchedule

log = logging.getLogger(__name__)


class Domains(Settings):
    """The `data` config."""

    name: Literal["pacs", "digits"]
    root: UserPath = Path("data")
    url: str | None = None  # of a mirror of the Hub's table

    @property
    def letters(self) -> dict[str, str]:
        return pacs.DOMAINS if self.name == "pacs" else demo.DOMAINS

    def read(self, letters: set[str], download: bool) -> dict[str, Labelled]:
        if self.name == "digits":
            folder, classes = demo.digit_domains() / "images", demo.CLASSES
        elif (found := pacs.locate(self.root)) or download:
            folder, classes = found or pacs.fetch(self.root, self.url), pacs.CLASSES
        else:
            raise UserError(f"PACS is not under {self.root} yet")
        return {letter: pacs.read_domain(folder, self.letters[letter], classes) for letter in sorted(letters)}

    def is_whole(self, letter: str, data: Labelled) -> bool:
        return self.name != "pacs" or len(data.files) == pacs.COUNTS[self.letters[letter]]


class SourceSchedule(SupervisedSchedule):
    """The `source` config."""

    epochs: Count | dict[str, Count]  # type: ignore[assignment]  # for all domains, or for each by its letter
    held_out: Annotated[float, Field(gt=0, lt=1)]  # the share of the source on which the best epoch is chosen

    def for_domain(self, letter: str) -> "SourceSchedule":
        return self.model_copy(update={"epochs": self.epochs[letter]}) if isinstance(self.epochs, dict) else self


class DomainBenchmark(AdaptationJob):
    """A pair such as P2S adapts the model of P to S. One such as P2ACS adapts one model to the union of A, C and S."""

    recipes: ClassVar[tuple[str, ...]] = ("paper", "improved")

    data: Domains
    pairs: Annotated[
        list[str], BeforeValidator(lambda pairs: [pairs] if isinstance(pairs, str) else pairs), Field(min_length=1)
    ]
    multi_target: bool
    model: Backbone
    image: Preprocessing
    source: SourceSchedule

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        letters = "".join(self.data.letters)
        targets = len(letters) - 1 if self.multi_target else 1
        for pair in self.pairs:
            if not re.fullmatch(f"[{letters}]2[{letters}]{{{targets}}}", pair) or len(set(pair)) < len(pair):
                example = f"{letters[0]}2{letters[-targets:]}"
                raise UserError(f"pairs: {pair} is not a pair of {self.name}, such as {example}; {self.data.letters}")
            if isinstance(self.source.epochs, dict) and pair[0] not in self.source.epochs:
                raise UserError(f"source.epochs has no entry for {pair[0]}")
        return self

    @cached_property
    def domains(self) -> dict[str, Labelled]:
        domains = self.data.read(set("".join(self.pairs)) - {"2"}, download=not self.dry_run)
        for letter, data in domains.items():
            name = self.data.letters[letter]
            log.info("%s has %s", name, data.summary())
            if not self.data.is_whole(letter, data):
                log.warning(
                    "%s has %d images, not PACS's %d; the record says so", name, len(data.files), pacs.COUNTS[name]
                )
        for pair in self.pairs:
            for letter in pair[2:]:
                check_no_leak(domains[pair[0]].files, domains[letter].files, is_published=True)
        return domains

    @cached_property
    def mask_source(self) -> MaskSource:
        return MaskSource(root=demo.digit_domains() / demo.MASKS) if self.data.name == "digits" else self.masks

    def describe(self) -> dict[str, Any]:
        return {"model": self.model.describe(), **self.model_dump(mode="json", include={"image", "source", "adapt"})}

    def cells(self) -> list[Cell]:
        cells = []
        for pair in dict.fromkeys(self.pairs):
            target = digest([self.domains[letter].fingerprint for letter in pair[2:]])
            inputs = {"source": self.domains[pair[0]].fingerprint, "target": target, "revision": REVISION}
            cells.append(self.cell(pair, self.model.backbone, self._target(pair), inputs))
        return cells

    def prepare(self, cells: list[Cell], workspace: Workspace) -> None:
        get_search(self.adapt.search)
        sources = [self.domains[cell.setting[0]].files for cell in cells]
        self.decode([self._target(cell.setting) for cell in cells], sources, self.image, workspace)

    def complete(self, cell: Cell, workspace: Workspace) -> Record:
        if not cell.is_done(self.output_dir):
            workspace.complete(self._source_cell(cell.setting[0]), self._train_source)
        return super().complete(cell, workspace)

    def _target(self, pair: str) -> Files:
        parts = [self.domains[letter].files for letter in pair[2:]]
        return parts[0] if len(parts) == 1 else Files(parts[0].root, [name for part in parts for name in part.names])

    def _source_cell(self, letter: str) -> Cell:
        """It knows nothing of the arm or the target, so all of them share it."""
        settings = {key: value for key, value in self.describe().items() if key != "adapt"}
        settings |= {"precision": self.precision, "source": self.source.for_domain(letter).model_dump(mode="json")}
        inputs = {"source": self.domains[letter].fingerprint, "revision": REVISION}
        name, backbone = f"{self.data.name}_source", architecture(self.model.backbone)
        return Cell(name, self.budget, "source", backbone, letter, self.seed, flatten(settings), inputs)

    def _train_source(self, run: Run) -> Outcome:
        letter = run.cell.setting
        data = self.domains[letter]
        inputs = Inputs.load(data.files, self.image, run.hardware)
        rows = np.random.default_rng(self.seed).permutation(len(data.files))
        parts = np.split(rows, [max(1, round(self.source.held_out * len(rows)))])
        held_out, training = (Examples.of(inputs, data.labels, part) for part in parts)
        network = build_classifier(self.model, self.image, data.classes)
        train_classifier(network, training, held_out, self.source.for_domain(letter), run, keep="best")
        scores = {letter: {"held_out_accuracy": max(row["accuracy"] for row in run.history)}}
        return Outcome(scores, {"name": self.data.name, "images": len(rows)})

    def run(self, run: Run) -> Outcome:
        pair = run.cell.setting
        source = self._source_cell(pair[0])
        network = Network.load(source.folder(self.output_dir)).place(run.hardware)
        target = self.load_target(self._target(pair), self.image, run)
        answers = answers_for({f"{pair[0]}2{letter}": self.domains[letter].labels for letter in pair[2:]})
        scores, details = adapt_and_score(AdaContrast(network, target, self.adapt, self.augment), run, answers)
        is_whole = all(self.data.is_whole(letter, self.domains[letter]) for letter in pair.replace("2", ""))
        data = {"name": self.data.name, "images": len(target.images)}
        details |= {"source_run": source.id}
        return Outcome(scores, data, target.mask_summary, details, {} if is_whole else {"data": "partial"})
