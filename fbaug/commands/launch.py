"""From a composed Hydra config to printed results."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import CompactHydraException
from omegaconf import DictConfig, OmegaConf

from fbaug.commands.configs import resolve
from fbaug.errors import UserError
from fbaug.plugins import own_modules
from fbaug.system.console import explain, show_messages
from fbaug.system.storage import digest

log = logging.getLogger(__name__)


@contextmanager
def as_job(config: DictConfig) -> Iterator[dict[str, Any]]:
    """Yield the config's values. What the block raises for the user becomes an error that Hydra prints plainly."""
    show_messages()
    runtime = HydraConfig.get().runtime
    config_dirs = [source.path for source in runtime.config_sources if source.provider == "command-line"]
    try:
        with own_modules([*config_dirs, runtime.cwd]):
            values = resolve(config)
            if _sets_up_a_segmenter():
                values["masks"]["beside"] = False
            yield values
    except (UserError, OSError) as error:
        raise CompactHydraException(explain(error)) from None
    except KeyboardInterrupt:
        log.warning("Stopped. The same command resumes from the last checkpoint.")
        raise SystemExit(130) from None


def launch(config: DictConfig) -> None:
    """Run one job."""
    with as_job(config) as values:
        _launch(config, values)


def _launch(config: DictConfig, values: dict[str, Any]) -> None:
    # torch loads here, after Hydra has had its say on the command line.
    from fbaug.report.terminal import print_job
    from fbaug.runs.workspace import Workspace, folder_of, is_done
    from fbaug.system.hardware import claim, tune_process
    from fbaug.tasks.task import build_task, run_task

    task = build_task(values)
    recipe = "" if task.recipe == "paper" else f" recipe={task.recipe}"
    method = f" method={task.method_name}" if "method" in values else ""
    title = f"{task.experiment}{recipe}{method} augment={task.arm_name} budget={task.budget} seed={task.seed}"
    tune_process()
    if task.dry_run:
        try:
            for folder in (folder_of(plan, task.output_dir) for plan in task.plans()):
                print("done" if is_done(folder) else "left", folder)
        except UserError as error:
            print("left", f"{title}: {str(error).splitlines()[0]}")
        return

    with claim(task.device, task.precision, suits_cpu=not task.is_sized_for_gpu, compiles=task.compile) as hardware:
        log.info("%s, on %s", title, "{name} in {precision}".format(**hardware.describe()))
        if task.is_sized_for_gpu and hardware.device.type == "cpu":
            log.warning("budget=paper is sized for a GPU, and this is a CPU. For a short run, pass budget=cpu.")
        plans = task.plans()
        defaults = build_task(resolve(_without_overrides(config))).settings()
        job = digest([plan.hash for plan in plans])
        with task.logger.open(task.experiment, title, values, task.output_dir, job) as tracker:
            workspace = Workspace(task.output_dir, hardware, tracker, OmegaConf.to_yaml(values), defaults)
            records = run_task(task, plans, workspace)
    print_job(records, [workspace.folder(plan) for plan in plans])
    log.info("`fbaug report` on %s sets all its runs side by side", task.output_dir)


def _sets_up_a_segmenter() -> bool:
    """If the user does, it wins over masks that happen to lie beside the images."""
    keys = {override.partition("=")[0].lstrip("+") for override in HydraConfig.get().overrides.task}
    return bool(keys & {"masks.size", "masks.small"})


def _without_overrides(config: DictConfig) -> DictConfig:
    """The same choice of config files, with no value changed but those that the user has to give."""
    state = HydraConfig.get()
    groups = ("experiment", "budget", "recipe", "data", "model", "method", "augment")
    choices = [f"{group}={state.runtime.choices[group]}" for group in groups if state.runtime.choices.get(group)]
    plain = hydra.compose(state.job.config_name, choices)
    for key in OmegaConf.missing_keys(plain):
        OmegaConf.update(plain, key, OmegaConf.select(config, key))
    return plain
