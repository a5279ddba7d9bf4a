"""`fbaug train`, which is also train.py: Hydra composes a config for each job, and `launch` runs it."""

import os
import re
import sys
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path

import hydra
from hydra.errors import CompactHydraException
from omegaconf import DictConfig

from fbaug.commands.configs import explain_hydra, quoted, refuse_hidden_configs
from fbaug.commands.launch import launch
from fbaug.errors import UserError
from fbaug.system.console import explain
from fbaug.system.resources import bundled

PATH_KEYS = {"output_dir", "source_model", "data.root", "data.list", "masks.root", "masks.weights", "model.weights"}


def run(arguments: list[str], job: Callable[[DictConfig], None] = launch) -> None:
    config_dir = _config_dir(arguments)
    is_sweep = bool({"-m", "--multirun"} & set(arguments))
    if not is_sweep and any(_implies_a_sweep(argument, config_dir) for argument in arguments):
        is_sweep, arguments = True, ["hydra.mode=MULTIRUN", *arguments]
    sys.argv[1:] = [_set_or_add(_quote_path(argument, is_sweep)) for argument in arguments]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises, where it would print a traceback for a full disk
    try:
        refuse_hidden_configs(config_dir)
        hydra.main(config_path=str(bundled("configs")), config_name="config")(job)()
    except CompactHydraException as error:
        sys.exit(explain_hydra(error))
    except (UserError, OSError) as error:
        sys.exit(explain(error))


def _implies_a_sweep(argument: str, config_dir: Path | None) -> bool:
    """A launcher does, which Hydra would otherwise pass over; and so does an experiment that states Hydra's mode."""
    group, _, choice = argument.partition("=")
    if group != "experiment":
        return group == "hydra/launcher"
    files = (folder / group / f"{choice}.yaml" for folder in (bundled("configs"), config_dir) if folder)
    return any(re.search(rb"mode: *MULTIRUN", file.read_bytes()) for file in files if file.is_file())


def _config_dir(arguments: list[str]) -> Path | None:
    parser = ArgumentParser(add_help=False)
    parser.add_argument("--config-dir", "-cd", type=Path)
    parser.add_argument("-c")  # Hydra's short form of --cfg, which would pass for one of -cd
    return parser.parse_known_args(arguments)[0].config_dir


def _set_or_add(argument: str) -> str:
    """Hydra wants a plus exactly where a key is new. Here none is needed for timm's options, and one does no harm."""
    if re.match(r"\+\w+\.[\w.]+=|model\.options\.\w+=", argument):
        return "++" + argument.removeprefix("+")
    return argument


def _quote_path(argument: str, is_sweep: bool) -> str:
    """Hydra's grammar refuses accents and brackets in a bare value, and reads the folder 1.10 as a number."""
    key, _, value = argument.partition("=")
    is_list = is_sweep and "," in value and not Path(value).exists()
    if key not in PATH_KEYS or value in ("", "null") or value[0] in "'\"" or is_list:
        return argument
    return f"{key}={quoted(str(Path(value).expanduser()))}"
