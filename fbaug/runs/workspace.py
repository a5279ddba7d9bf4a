"""A run's folder, and the way from an empty folder to a record."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fbaug.errors import UserError
from fbaug.models.files import ADVICE, MODEL_FILE
from fbaug.models.weights import check_whole
from fbaug.runs import format1
from fbaug.runs.plan import Plan
from fbaug.runs.provenance import commit, versions
from fbaug.runs.records import FILE_NAME, Record, Scores
from fbaug.runs.tracking import Tracker
from fbaug.system.hardware import Hardware
from fbaug.system.seeding import seed_generators
from fbaug.system.spreadsheets import write_csv
from fbaug.system.storage import digest, locked, write_text


def folder_of(plan: Plan, output_dir: Path) -> Path:
    """A run stays in the folder that it has, though it began under format 1 or its data has been renamed."""
    for run_id in filter(None, [format1.run_id(plan), plan.hash]):
        folder = plan.folder(output_dir, run_id)
        if found := sorted(folder.parents[1].glob(f"*/{folder.name}")):
            return found[0]
    return plan.folder(output_dir, plan.hash)


def is_done(folder: Path) -> bool:
    """Whether a run has a record. One whose model is gone is refused, since a record promises that model."""
    if not (folder / FILE_NAME).exists():
        return False
    if not (folder / MODEL_FILE).exists():
        raise UserError(f"{folder / MODEL_FILE} is missing. {ADVICE['model']}")
    return True


def read_record(plan: Plan, folder: Path) -> Record:
    """The record of a run that is done, once it and its model have been checked."""
    check_whole(folder / MODEL_FILE, ADVICE["model"])
    try:
        record = Record.read(folder / FILE_NAME)
    except UserError as error:
        raise UserError(f"{error}. If you delete it, the same command writes it again") from None
    if record.id not in (plan.hash, format1.run_id(plan)):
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
    """What the runs of one job share."""

    output_dir: Path
    hardware: Hardware
    tracker: Tracker
    config: str = ""  # resolved, as YAML
    defaults: dict[str, Any] | None = None  # the settings of the same job without overrides

    def folder(self, plan: Plan) -> Path:
        return folder_of(plan, self.output_dir)

    def is_done(self, plan: Plan) -> bool:
        return is_done(self.folder(plan))

    def complete(self, plan: Plan, train: Callable[[Run], Outcome]) -> Record:
        """The run's record, after training unless it is done. Of parallel jobs, one trains and the others wait."""
        folder = self.folder(plan)
        if not is_done(folder):
            with locked(folder / FILE_NAME):
                if not is_done(folder):
                    write_text(folder / "config.yaml", self.config)
                    run = Run(plan, self)
                    run.seed_everything("build")
                    self._record(run, train(run)).write(folder / FILE_NAME)
        return read_record(plan, folder)

    def _changes(self, settings: dict[str, Any]) -> dict[str, Any]:
        """The overrides. An option of the backbone can also be taken away."""
        defaults = self.defaults or settings
        removed = {key: None for key in defaults if key.startswith("model.") and key not in settings}
        return {key: value for key, value in settings.items() if value != defaults.get(key)} | removed

    def _record(self, run: Run, outcome: Outcome) -> Record:
        return Record(
            **run.plan.as_dict(),
            id=run.plan.hash,
            **asdict(replace(outcome, changes=self._changes(run.plan.settings) | outcome.changes)),
            history=run.history,
            seconds=round(run.seconds, 1),
            device=self.hardware.describe(),
            versions=versions(),
            commit=commit(),
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
        )


class Run:
    """A plan that is being carried out."""

    def __init__(self, plan: Plan, workspace: Workspace) -> None:
        self.plan = plan
        self.hardware = workspace.hardware
        self.tracker = workspace.tracker
        self.folder = workspace.folder(plan)
        self.checkpoint = self.folder / "checkpoint.pt"
        self.title = f"{plan.experiment} {plan.shown(plan.setting)} {plan.label}"
        self.history: list[dict[str, float]] = []
        self._started = time.monotonic()

    @property
    def seconds(self) -> float:
        """Wall time, with that of earlier attempts up to their last checkpoint."""
        return time.monotonic() - self._started

    def seed_everything(self, stage: str | int) -> None:
        seed_generators(int(digest([self.plan.seed, stage])[:15], 16))

    def resume(self, history: list[dict[str, float]], seconds: float) -> None:
        self._started -= seconds
        for row in history:
            self.log(row)

    def log(self, row: dict[str, float]) -> None:
        """Add an epoch's metrics to the history, to `metrics.csv` and to the tracker."""
        self.history.append({name: round(value, 5) for name, value in row.items()})
        rows = ([epoch.get(name, "") for name in row] for epoch in self.history)  # epoch 0 has no loss
        write_csv(self.folder / "metrics.csv", list(row), rows)
        self.tracker.log(self.plan.setting, row)
