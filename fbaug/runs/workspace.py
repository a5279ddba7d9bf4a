"""A cell of a table, its folder, and the way from an empty folder to a record."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import torch

from fbaug.errors import UserError
from fbaug.models.files import ADVICE, MODEL_FILE
from fbaug.models.weights import check_whole
from fbaug.runs.provenance import commit, versions
from fbaug.runs.records import FILE_NAME, Record, Scores, run_folder
from fbaug.runs.tracking import Tracker
from fbaug.system.hardware import Hardware
from fbaug.system.spreadsheets import write_csv
from fbaug.system.storage import digest, locked, write_text

REVISION = 1  # part of every cell's identity; raise it when a change of the code changes the method


@dataclass(frozen=True)
class Cell:
    """Everything that decides a result, and no path."""

    experiment: str
    budget: str
    method: str
    backbone: str
    setting: str
    seed: int
    settings: dict[str, Any]
    inputs: dict[str, str]

    @property
    def id(self) -> str:
        return digest([REVISION, asdict(self)])

    def folder(self, output_dir: Path) -> Path:
        return run_folder(output_dir, self)

    def is_done(self, output_dir: Path) -> bool:
        """Whether it has a record. One whose model is gone is refused, since a record promises that model."""
        folder = self.folder(output_dir)
        if not (folder / FILE_NAME).exists():
            return False
        if not (folder / MODEL_FILE).exists():
            raise UserError(f"{folder / MODEL_FILE} is missing. {ADVICE['model']}")
        return True

    def read_record(self, output_dir: Path) -> Record:
        """The record of a cell that is done, once it and its model have been checked."""
        folder = self.folder(output_dir)
        check_whole(folder / MODEL_FILE, ADVICE["model"])
        try:
            record = Record.read(folder / FILE_NAME)
        except UserError as error:
            raise UserError(f"{error}. If you delete it, the same command writes it again") from None
        if record.id != self.id:
            raise UserError(f"{folder / FILE_NAME} is of another run. Delete it, and the same command writes its own")
        return record


@dataclass(frozen=True)
class Outcome:
    """A trainer's part of the record."""

    scores: Scores
    data: dict[str, Any]
    masks: dict[str, Any] | None = None
    details: dict[str, Any] = field(default_factory=dict)
    changes: dict[str, Any] = field(default_factory=dict)  # departures from the protocol that only the data shows


@dataclass(frozen=True)
class Workspace:
    """What the cells of one job share."""

    output_dir: Path
    hardware: Hardware
    tracker: Tracker
    config: str = ""  # resolved, as YAML
    defaults: dict[str, Any] | None = None  # the settings of the same job without overrides
    turned_off: dict[str, Any] = field(default_factory=dict)  # a recipe's options; settings hold only those in use

    def complete(self, cell: Cell, train: Callable[["Run"], Outcome]) -> Record:
        """The cell's record, after training it unless it is done. Of parallel jobs, one trains and the others wait."""
        folder = cell.folder(self.output_dir)
        if not cell.is_done(self.output_dir):
            with locked(folder / FILE_NAME):
                if not cell.is_done(self.output_dir):
                    write_text(folder / "config.yaml", self.config)
                    run = Run(cell, self)
                    run.seed_everything("build")
                    self._record(run, train(run)).write(folder / FILE_NAME)
        return cell.read_record(self.output_dir)

    def _record(self, run: "Run", outcome: Outcome) -> Record:
        settings = run.cell.settings
        changes = {key: value for key, value in settings.items() if value != (self.defaults or settings).get(key)}
        return Record(
            id=run.cell.id,
            **asdict(run.cell),
            **asdict(replace(outcome, changes=changes | self.turned_off | outcome.changes)),
            history=run.history,
            seconds=round(run.seconds, 1),
            device=self.hardware.describe(),
            versions=versions(),
            commit=commit(),
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
        )


class Run:
    """A cell in training."""

    def __init__(self, cell: Cell, workspace: Workspace) -> None:
        self.cell = cell
        self.hardware = workspace.hardware
        self.tracker = workspace.tracker
        self.folder = cell.folder(workspace.output_dir)
        self.checkpoint = self.folder / "checkpoint.pt"
        self.title = f"{cell.experiment} {cell.setting} {cell.method}"
        self.history: list[dict[str, float]] = []
        self._started = time.monotonic()

    @property
    def seconds(self) -> float:
        """Wall time, with that of earlier attempts up to their last checkpoint."""
        return time.monotonic() - self._started

    def seed_everything(self, stage: str | int) -> None:
        torch.manual_seed(int(digest([self.cell.seed, stage])[:15], 16))

    def resume(self, history: list[dict[str, float]], seconds: float) -> None:
        self._started -= seconds
        for row in history:
            self.log(row)

    def log(self, row: dict[str, float]) -> None:
        """Add an epoch's metrics to the history, to `metrics.csv` and to the tracker."""
        self.history.append({name: round(value, 5) for name, value in row.items()})
        rows = ([epoch.get(name, "") for name in row] for epoch in self.history)  # epoch 0 has no loss
        write_csv(self.folder / "metrics.csv", list(row), rows)
        self.tracker.log(self.cell.setting, row)
