"""The segmenter, masks and arm that a command's options ask for."""

from pathlib import Path
from typing import Any

from fbaug.commands.configs import compose, quoted
from fbaug.masks import MaskSource
from fbaug.settings import checked


def read_config(config_dir: Path | None, segmenter: str | None, arm: str = "fbaug") -> dict[str, Any]:
    """The config of `experiment=classify` with this segmenter and arm, so that the commands and training agree."""
    choices = [f"masks={quoted(segmenter or 'u2net')}", f"augment={quoted(arm)}"]
    return compose(["experiment=classify", "data.root=.", "rho=1", *choices], config_dir)


def mask_source(
    config: dict[str, Any],
    images: Path,
    masks: Path | None,
    foreground: list[Any] | None,
    segmenter: str | None,
    **settings: Any,
) -> MaskSource:
    """The masks that the user named; or else those beside the folder `images`; or else U²-Net's."""
    chosen = {name: value for name, value in settings.items() if value is not None}
    values = config["masks"] | chosen | {"root": masks, "foreground": foreground, "beside": not (segmenter or chosen)}
    with checked():
        return MaskSource.from_config(values).for_folder(images)
