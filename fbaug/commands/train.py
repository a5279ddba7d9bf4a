"""`fbaug train`: what train.py does, from any folder."""

import sys

import hydra
from omegaconf import DictConfig

from fbaug.launch import launch
from fbaug.resources import bundled


@hydra.main(config_path=str(bundled("configs")), config_name="config", version_base="1.3")
def _main(config: DictConfig) -> None:
    launch(config)


def run(arguments: list[str]) -> None:
    sys.argv[1:] = arguments
    _main()
