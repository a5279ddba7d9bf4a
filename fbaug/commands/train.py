"""`fbaug train`, which is also train.py: Hydra composes a config for each job, and `launch` runs it."""

import os
import sys
from argparse import ArgumentParser
from pathlib import Path

import hydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import CompactHydraException
from omegaconf import DictConfig

from fbaug.commands.launch import launch
from fbaug.errors import UserError, refuse_all
from fbaug.system.console import explain
from fbaug.system.resources import bundled

PATH_KEYS = {"output_dir", "source_model", "data.root", "data.list", "masks.root", "masks.weights", "model.weights"}


@hydra.main(config_path=str(bundled("configs")), config_name="config", version_base="1.3")
def _main(config: DictConfig) -> None:
    launch(config)


def run(arguments: list[str]) -> None:
    is_sweep = bool({"-m", "--multirun"} & set(arguments))
    sys.argv[1:] = [_quote_path(argument, is_sweep) for argument in arguments]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises, where it would print a traceback for a full disk
    try:
        _refuse_hidden_configs(arguments)
        _main()
    except CompactHydraException as error:
        sys.exit("\n".join(str(part) for part in (error, error.__cause__) if part))
    except (UserError, OSError) as error:
        sys.exit(explain(error))


def _refuse_hidden_configs(arguments: list[str]) -> None:
    """Hydra takes a built-in config over the user's own of that name, without a word."""
    parser = ArgumentParser(add_help=False)
    parser.add_argument("--config-dir", "-cd", type=Path)
    parser.add_argument("-c")  # Hydra's short form of --cfg, which would pass for one of -cd
    folder = parser.parse_known_args(arguments)[0].config_dir
    hidden = []
    for own in sorted(folder.rglob("*.yaml")) if folder else []:
        built_in = bundled("configs") / own.relative_to(folder)
        if built_in.exists() and built_in.read_text(encoding="utf-8") != own.read_text(encoding="utf-8"):
            hidden.append(str(own))
    refuse_all("These configs have the names of built-in ones, and would be ignored; rename them", hidden)


def _quote_path(argument: str, is_sweep: bool) -> str:
    """Hydra's grammar refuses accents and brackets in a bare value, and reads the folder 1.10 as a number."""
    key, _, value = argument.partition("=")
    is_list = is_sweep and "," in value and not Path(value).exists()
    if key not in PATH_KEYS or value in ("", "null") or value[0] in "'\"" or is_list:
        return argument
    return f"{key}={QuotedString(str(Path(value).expanduser()), Quote.single).with_quotes()}"
