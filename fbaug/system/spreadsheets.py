"""Writing CSV files in which names stay text."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from fbaug.system.storage import atomic


def _as_text(value: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    is_risky = isinstance(value, str) and (value.lstrip().startswith(tuple("=+-@")) or value.startswith(tuple("\t\r'")))
    return f"'{value}" if is_risky else value


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], *, users_names: bool = False
) -> None:
    """With `users_names` all text is quoted, and a byte order mark tells Excel that the accents are UTF-8."""
    encoding = "utf-8-sig" if users_names else "utf-8"
    with atomic(path) as partial, partial.open("w", encoding=encoding, errors="surrogateescape", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(header)
        writer = csv.writer(
            file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC if users_names else csv.QUOTE_MINIMAL
        )
        writer.writerows([_as_text(value) for value in row] for row in rows)
