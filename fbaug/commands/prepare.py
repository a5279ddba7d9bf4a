"""`fbaug prepare`: all that the jobs of `fbaug train` would fetch or decode, and no training."""

from tempfile import TemporaryDirectory

from omegaconf import DictConfig

from fbaug.commands import train
from fbaug.commands.configs import quoted
from fbaug.commands.launch import as_job


def run(arguments: list[str]) -> None:
    """The jobs are prepared on this machine, one after another, wherever they are to run."""
    overrides = [word for word in arguments if not word.lstrip("+").startswith(("hydra/launcher", "hydra.launcher."))]
    with TemporaryDirectory() as unused:
        sweep = [word for word in overrides if word not in ("-m", "--multirun")]
        train.run(["--multirun", f"hydra.sweep.dir={quoted(unused)}", *sweep], _prepare)
    print("These jobs can now run without a network, if they have the same data and cache folders")


def _prepare(config: DictConfig) -> None:
    with as_job(config) as values:
        from fbaug.system.hardware import claim, tune_process
        from fbaug.tasks.task import build_task

        task = build_task(values)
        tune_process()
        plans = task.plans()
        task.fetch_weights()
        with claim("cpu" if task.device == "cpu" else "auto", task.precision) as hardware:  # a login node has no GPU
            task.prepare(plans, hardware)
