"""The one training loop. It resumes from its checkpoint, and on the CPU ends with the weights of an unbroken run."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from fbaug.errors import UserError, cause_of
from fbaug.models.files import ADVICE, load_tensors, save_tensors
from fbaug.models.network import Network
from fbaug.runs.workspace import Run
from fbaug.system.progress import progress
from fbaug.training.schedule import Schedule

log = logging.getLogger(__name__)

Metrics = dict[str, float]
CHECKPOINT_SHARE = 0.03  # of the time, at most: epochs that take a second on a GPU are not all saved


class Learner(nn.Module):
    """A way to train `network`. Whatever it must remember is a buffer or a submodule, so checkpoints hold it."""

    network: Network
    images: int  # in the training set
    uses_gradients: ClassVar[bool] = True

    def begin(self) -> None:
        """Called once before the first step, and not again on resuming."""

    def before_epoch(self) -> None:
        """Called before each epoch, on resuming too."""

    def shuffle(self) -> Tensor:
        """The rows of one pass over the training set."""
        return torch.randperm(self.images)

    def losses(self, rows: Tensor, step: int) -> dict[str, Tensor]:
        """The terms of the loss of step number `step`, by name, for the images at the host indices `rows`."""
        raise NotImplementedError

    def after_step(self, step: int) -> None:
        """Called after the optimiser's step number `step`."""


def train_step(learner: Learner, optimizer: torch.optim.Optimizer, rows: Tensor, step: int) -> dict[str, Tensor]:
    """One step. Nothing in it waits for the device."""
    terms = learner.losses(rows, step)
    loss = torch.stack(list(terms.values())).sum()
    if learner.uses_gradients:
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    learner.after_step(step)
    return {"loss": loss} | ({f"loss/{name}": term for name, term in terms.items()} if len(terms) > 1 else {})


def fit(
    learner: Learner, schedule: Schedule, run: Run, evaluate: Callable[[], Metrics], score_start: bool = False
) -> None:
    """Train for all epochs, adding a row to `run.history` after each; with `score_start` also before the first."""
    optimizer = schedule.optimizer(learner.network)
    steps = schedule.steps_per_epoch(learner.images)
    if run.checkpoint.exists():
        done = _restore(learner, optimizer, run)
    else:
        done = 0
        run.seed_everything("begin")
        learner.begin()
        if score_start:
            run.log({"epoch": 0, **evaluate()})

    save_at = 0.0
    with progress(None, run.title, schedule.epochs * steps, "step", initial=done * steps, smoothing=0) as bar:
        for epoch in range(done + 1, schedule.epochs + 1):
            run.seed_everything(epoch)  # so the random state needs no saving, and fits any device
            learner.before_epoch()
            learner.train()
            sums: dict[str, Any] = defaultdict(float)
            for step, rows in enumerate(schedule.batches(learner.images, learner.shuffle), (epoch - 1) * steps):
                for group, rate in zip(optimizer.param_groups, schedule.rates(step, steps), strict=True):
                    group["lr"] = rate
                for name, term in train_step(learner, optimizer, rows, step).items():
                    sums[name] += term.detach()
                bar.update()

            metrics = {name: float(total) / steps for name, total in sums.items()}
            _check_finite(metrics["loss"], learner, epoch)
            metrics |= evaluate()
            run.log({"epoch": epoch, **metrics})
            shown = {name: f"{value:.3g}" for name, value in metrics.items() if "/" not in name}
            bar.set_postfix({"epoch": f"{epoch}/{schedule.epochs}", **shown}, refresh=False)
            if (started := time.monotonic()) >= save_at or epoch == schedule.epochs:
                state = {"learner": learner.state_dict(), "optimizer": optimizer.state_dict()}
                progress_so_far = {"epoch": epoch, "history": run.history, "seconds": run.seconds}
                save_tensors(run.checkpoint, "checkpoint", progress_so_far | state)
                save_at = started + (time.monotonic() - started) / CHECKPOINT_SHARE


def _restore(learner: Learner, optimizer: torch.optim.Optimizer, run: Run) -> int:
    state = load_tensors(run.checkpoint, "checkpoint")
    try:
        learner.load_state_dict(state["learner"])
        optimizer.load_state_dict(state["optimizer"])
        run.resume(state["history"], state["seconds"])
    except (KeyError, ValueError, RuntimeError) as error:
        raise UserError(f"{run.checkpoint} is not of this run ({cause_of(error)}). {ADVICE['checkpoint']}") from None
    log.info("%s: resuming after epoch %d", run.title, state["epoch"])
    return int(state["epoch"])


def _check_finite(loss: float, learner: Learner, epoch: int) -> None:
    weights = torch.nn.utils.get_total_norm(list(learner.network.parameters()))
    if not (math.isfinite(loss) and weights.isfinite()):
        raise UserError(f"The loss turned NaN or infinite in epoch {epoch}; nothing was recorded. Try a lower lr")
