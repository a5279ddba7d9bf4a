"""The `logger` config. Local files are always written; Weights & Biases is added on request."""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from fbaug.errors import UserError
from fbaug.runs.records import Scores
from fbaug.settings import Settings
from fbaug.system import extras
from fbaug.system.storage import digest, recall, remember

log = logging.getLogger(__name__)


class Tracker:
    """Is told what a job does, and by default does nothing with it."""

    def log(self, setting: str, row: dict[str, float]) -> None:
        pass

    def picture(self, setting: str, path: Path) -> None:
        pass

    def conclude(self, scores: Scores) -> None:
        pass


class WandbTracker(Tracker):
    """One W&B run for a whole job. Each of its runs has its own curves, under the name of its setting."""

    def __init__(self, run: Any) -> None:
        self.run = run
        self.last_epochs: dict[str, float] = {}  # that a resumed run has already, for each setting

    def log(self, setting: str, row: dict[str, float]) -> None:
        if setting not in self.last_epochs:
            self.last_epochs[setting] = self.run.summary.get(f"{setting}/epoch", -1) if self.run.resumed else -1
            self.run.define_metric(f"{setting}/*", step_metric=f"{setting}/epoch")
        if row["epoch"] > self.last_epochs[setting]:
            self.run.log({f"{setting}/{name}": value for name, value in row.items()})

    def picture(self, setting: str, path: Path) -> None:
        import wandb

        self.run.log({f"pictures/{setting}/{path.stem}": wandb.Image(str(path))})

    def conclude(self, scores: Scores) -> None:
        for setting, metrics in scores.items():
            self.run.summary.update({f"final/{setting}/{name}": value for name, value in metrics.items()})


class Logger(Settings):
    name: Literal["local", "wandb"]
    project: str = "fbaug"
    entity: str | None = None
    mode: Literal["online", "offline"] | None = None  # by default W&B's own setting, such as WANDB_MODE

    @contextmanager
    def open(self, group: str, title: str, config: dict[str, Any], folder: Path, job: str) -> Iterator[Tracker]:
        """`job` names the work. Until that has ended well, each new attempt at it resumes the same W&B run."""
        if self.name == "local":
            yield Tracker()
            return
        extras.require("wandb")
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        unfinished = folder / "wandb" / f"unfinished-{digest([job, self.entity, self.project])}.txt"
        run_id = recall(unfinished) or secrets.token_hex(4)
        remember(unfinished, run_id)
        try:
            mode = self.mode or wandb.setup().settings.mode
            if mode == "online" and not wandb.login(prompt=False):
                log.warning("W&B has no login, so this run is kept offline; `wandb login` and `wandb sync` upload it")
                mode = "offline"
            run = wandb.init(
                self.entity,
                self.project,
                folder,
                name=title,
                group=group,
                config=config,
                mode=mode,
                id=run_id,
                resume="allow" if mode == "online" else None,
            )
        except wandb.Error as error:
            raise UserError(f"W&B did not start: {error}\nlogger.mode=offline needs no server") from None
        with run:  # marks the run as failed if the job raises
            yield WandbTracker(run)
        unfinished.unlink(missing_ok=True)
