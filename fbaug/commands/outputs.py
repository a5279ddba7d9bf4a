"""Where a command may write."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fbaug.data.folders import is_sheet
from fbaug.errors import UserError
from fbaug.system.storage import sole_writer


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


@contextmanager
def new_sheet(output: Path) -> Iterator[None]:
    """Hold the right to write a picture, which replaces only one that fbaug drew."""
    with new_file(output, ".png", overwrite=True):
        if output.exists() and not is_sheet(output):
            raise UserError(f"{output} exists and is not an earlier picture of fbaug's; name another file with -o")
        yield
