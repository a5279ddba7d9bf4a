"""From a composed Hydra config to printed results. The only module that sees a `DictConfig`."""

import logging
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import CompactHydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from fbaug.errors import UserError
from fbaug.system.console import explain, show_messages
from fbaug.system.storage import digest

log = logging.getLogger(__name__)


def launch(config: DictConfig) -> None:
    """Run one job. A `CompactHydraException` is printed without a traceback."""
    show_messages()
    try:
        _launch(config)
    except (UserError, OSError) as error:
        raise CompactHydraException(explain(error)) from None
    except KeyboardInterrupt:
        log.warning("Stopped. The same command resumes from the last checkpoint.")
        raise SystemExit(130) from None


def _launch(config: DictConfig) -> None:
    values = _resolve(config)
    if _names_a_segmenter():
        values["masks"]["beside"] = False

    # torch loads here, after Hydra has had its say on the command line.
    from fbaug.report.terminal import print_job
    from fbaug.runs.workspace import Workspace
    from fbaug.settings import validate
    from fbaug.system.hardware import claim, tune_process
    from fbaug.tasks.task import Job, run_job

    job_type: type[Job] = hydra.utils.get_class(config._target_)
    job = validate(job_type, values)
    recipe = "" if job.recipe == "paper" else f" recipe={job.recipe}"
    title = f"{job.name}{recipe} augment={job.augment.name} budget={job.budget} seed={job.seed}"
    tune_process()
    if job.dry_run:
        try:
            for cell in job.cells():
                print("done" if cell.is_done(job.output_dir) else "left", cell.folder(job.output_dir))
        except UserError as error:
            print("left", f"{title}: {str(error).splitlines()[0]}")
        return

    with claim(job.device, job.precision, suits_cpu=job.budget != "paper") as hardware:
        log.info("%s, on %s", title, "{name} in {precision}".format(**hardware.describe()))
        if job.budget == "paper" and hardware.device.type == "cpu":
            log.warning("budget=paper is sized for a GPU, and this is a CPU. For a short run, pass budget=cpu.")
        cells = job.cells()
        defaults = validate(job_type, _resolve(_without_overrides(config))).settings()
        absent = sorted(defaults.keys() - job.settings().keys())
        turned_off = {key: OmegaConf.select(config, key) for key in absent if not key.startswith("augment.")}
        with job.logger.open(job.name, title, values, job.output_dir, digest([cell.id for cell in cells])) as tracker:
            resolved = OmegaConf.to_yaml(values)
            records = run_job(job, cells, Workspace(job.output_dir, hardware, tracker, resolved, defaults, turned_off))
    print_job(records, [cell.folder(job.output_dir) for cell in cells])
    log.info("`fbaug report` on %s sets all its runs side by side", job.output_dir)


def _names_a_segmenter() -> bool:
    """If the user does, it wins over masks that happen to lie beside the images."""
    keys = {override.partition("=")[0].lstrip("+") for override in HydraConfig.get().overrides.task}
    return bool(keys & {"masks.segmenter", "masks.size"})


def _resolve(config: DictConfig) -> dict[str, Any]:
    """Plain values. Keys that begin with an underscore only serve the config files."""
    try:
        values: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except MissingMandatoryValue as error:
        raise UserError(f"experiment={config.name} needs {error.full_key}=...") from None
    except OmegaConfBaseException as error:
        raise UserError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
    return {key: value for key, value in values.items() if not key.startswith("_")}


def _without_overrides(config: DictConfig) -> DictConfig:
    """The same choice of config files, with no value changed but those that the user has to give."""
    state = HydraConfig.get()
    groups = ("experiment", "budget", "recipe", "augment", "model")
    choices = [f"{group}={state.runtime.choices[group]}" for group in groups if state.runtime.choices.get(group)]
    plain = hydra.compose(state.job.config_name, choices)
    for key in OmegaConf.missing_keys(plain):
        OmegaConf.update(plain, key, OmegaConf.select(config, key))
    return plain
