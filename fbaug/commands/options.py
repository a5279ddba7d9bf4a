"""What several commands make of their options."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fbaug.errors import UserError
from fbaug.masks import MaskSource
from fbaug.settings import validate
from fbaug.system.storage import sole_writer


def mask_source(images: Path, masks: Path | None, foreground: list[Any] | None, **segmenter: Any) -> MaskSource:
    """The masks that the user named; or else those beside the folder `images`; or else U²-Net's."""
    chosen = {name: value for name, value in segmenter.items() if value is not None}
    values = {"root": masks, "foreground": foreground, "beside": not chosen, **chosen}
    return validate(MaskSource, values).for_folder(images)


def check_apart(output: Path, *inputs: Path | None) -> None:
    """Output never goes among the inputs, where it would replace them or be taken for them."""
    for given in filter(None, inputs):
        if output.resolve().is_relative_to(given.resolve()) or given.resolve().is_relative_to(output.resolve()):
            raise UserError(f"The output {output} overlaps the input {given}; choose a place beside it")


@contextmanager
def new_file(output: Path, suffix: str, overwrite: bool) -> Iterator[None]:
    """Hold the right to write `output`."""
    if output.suffix.lower() != suffix or output.is_dir():
        raise UserError(f"The output must be a {suffix} file, not {output}")
    with sole_writer(output):
        if output.exists() and not overwrite:
            raise UserError(f"{output} exists; pass --overwrite, or name another file with -o")
        yield
