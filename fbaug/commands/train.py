"""`fbaug train`, which is also train.py: Hydra composes a config for each job, and `launch` runs it."""

import sys
from pathlib import Path

import hydra
from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import DictConfig

from fbaug.launch import launch
from fbaug.resources import bundled

PATH_KEYS = {"output_dir", "source_model", "data.root", "data.list", "masks.root", "masks.weights", "model.weights"}


@hydra.main(config_path=str(bundled("configs")), config_name="config", version_base="1.3")
def _main(config: DictConfig) -> None:
    launch(config)


def run(arguments: list[str]) -> None:
    is_sweep = bool({"-m", "--multirun"} & set(arguments))
    sys.argv[1:] = [_quote_path(argument, is_sweep) for argument in arguments]
    _main()


def _quote_path(argument: str, is_sweep: bool) -> str:
    """Hydra's grammar refuses accents and brackets in a bare value, and reads the folder 1.10 as a number."""
    key, _, value = argument.partition("=")
    is_list = is_sweep and "," in value and not Path(value).exists()
    if key not in PATH_KEYS or value in ("", "null") or value[0] in "'\"" or is_list:
        return argument
    return f"{key}={QuotedString(str(Path(value).expanduser()), Quote.single).with_quotes()}"
