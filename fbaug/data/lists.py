"""List files: lines of `path label`, and CSV or TSV tables. The paths show which form a file has."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from pathlib import Path
from unicodedata import normalize

from fbaug.data.files import Files
from fbaug.data.folders import IMAGE_SUFFIXES
from fbaug.data.listing import Listing
from fbaug.data.names import loosely, split_named
from fbaug.errors import UserError, refuse_all, some

Row = tuple[int, list[str]]  # the number of its line, and its cells

SEPARATORS = ("\t", ",", ";", "|", None)  # None: white space after the path
PROBED_ROWS = 50  # the separator is the one that finds the most images in this many rows
LABEL_HEADING = re.compile(r"(label|class|category|target|y|species)(e?s)? ?(name|id|idx|index)?")
SPLIT_HEADING = re.compile(r"(data ?)?(split|set|subset|partition)")
NO_LABEL = {"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL"}
NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d{1,2})?")
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")
PATH_AND_REST = re.compile(rf'(.*(?:{"|".join(map(re.escape, IMAGE_SUFFIXES))})"?)\s+(.*)', re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    heading: str  # "" without a header
    cells: list[str]

    @property
    def is_numbers(self) -> bool:
        return all(NUMBER.fullmatch(cell) for cell in set(self.cells) - NO_LABEL)

    @property
    def is_splits(self) -> bool:
        kinds = {split_named(cell) for cell in set(self.cells)}
        return bool(SPLIT_HEADING.fullmatch(loosely(self.heading))) or (None not in kinds and len(kinds) > 1)

    @property
    def is_row_numbers(self) -> bool:
        return any(self.cells == [str(start + row) for row in range(len(self.cells))] for start in (0, 1))

    def groups_like(self, other: Column) -> bool:
        return len(set(self.cells)) == len(set(other.cells)) == len(set(zip(self.cells, other.cells, strict=True)))


def read_list(path: Path, root: Path, label_column: str | None = None) -> Listing:
    """The images that a list names, with paths relative to `root`. `label_column` is a heading of its header."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        separator, place = _find_paths(path, text, root)
        rows = list(_rows(text, separator))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8 (in a spreadsheet, as CSV UTF-8)") from None
    except csv.Error as error:
        raise UserError(f"{path} is not a list or a table: {error}") from None
    header, rows = _take_header(rows, place, root)
    width = max(len(header), place + 1) if header else max(len(cells) for _, cells in rows)
    for _, cells in rows:
        cells += [""] * (width - len(cells))
    refuse_all(
        f"{path}: these rows have more cells than the header; put quotes around a value that holds {separator!r}",
        [f"line {line}" for line, cells in rows if any(cells[width:])],
        10,
    )
    names = [_existing_name(cells[place], root) for _, cells in rows]
    refuse_all(
        f"{path}: each line must name an image, by its path under {root}",
        [f"line {line}: no file {cells[place]!r}" for (line, cells), name in zip(rows, names, strict=True) if not name],
        10,
    )

    headings = header + [""] * (width - len(header))
    columns = [Column(headings[at], [cells[at] for _, cells in rows]) for at in range(width) if at != place]
    columns = [column for column in columns if any(column.cells)]
    splits = next((column for column in columns if column.is_splits and column.heading != label_column), None)
    labels = _choose_labels(path, [column for column in columns if column is not splits], label_column)
    blank = [""] * len(rows)
    return Listing(
        path,
        Files(root, names),
        _clean_labels(path, labels, names, [line for line, _ in rows]) if labels else blank,
        splits.cells if splits else blank,
        is_numbered=bool(labels and labels.is_numbers),
    )


def _rows(text: str, separator: str | None) -> Iterator[Row]:
    """The rows that hold anything."""
    rows: Iterable[Row] = enumerate(map(_split_after_path, io.StringIO(text)), 1)
    if separator:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return (row for row in rows if any(row[1]))


def _split_after_path(line: str) -> list[str]:
    """Paths and class names may both hold spaces, so the path ends at an image's suffix."""
    line = line.strip()
    if line.lower().endswith(IMAGE_SUFFIXES):
        return [line]
    if not (match := PATH_AND_REST.fullmatch(line)):
        return line.rsplit(None, 1)
    path, rest = match.groups()
    return [path, rest.strip('"')] if not all(map(NUMBER.fullmatch, rest.split())) else [path, *rest.split()]


def _existing_name(written: str, root: Path) -> str:
    """The path of a listed file relative to `root`, or "" if there is none."""
    written = written.strip('"').replace("\\", "/")
    for spelling in written, normalize("NFC", written), normalize("NFD", written):
        name = os.fsdecode(spelling.encode())
        if os.path.isfile(os.path.join(root, name)):
            return (os.path.relpath(name, root) if os.path.isabs(name) else os.path.normpath(name)).replace(os.sep, "/")
    return ""


def _find_paths(path: Path, text: str, root: Path) -> tuple[str | None, int]:
    """The separator, and the place of the column of paths."""
    found: dict[tuple[str | None, int], int] = {}
    for separator in SEPARATORS:
        for _, cells in islice(_rows(text, separator), PROBED_ROWS):
            for place, cell in enumerate(cells):
                if _existing_name(cell, root):
                    found[separator, place] = found.get((separator, place), 0) + 1
    if not found:
        lines = [repr(line[:100]) for line in text.strip().splitlines()[:2]]
        example = f"; it begins with {' and '.join(lines)}" if lines else ""
        raise UserError(f"{path} lists no images that are under {root}, with their folders and suffixes{example}")
    return max(found, key=lambda reading: found[reading])


def _take_header(rows: list[Row], place: int, root: Path) -> tuple[list[str], list[Row]]:
    """The last row above the first image is the header. Titles above that, comments and repeats of it are dropped."""

    def names_image(cells: list[str]) -> bool:
        has_suffix = any(suffix in cell.lower() for cell in cells for suffix in IMAGE_SUFFIXES)
        return has_suffix or any(_existing_name(cell, root) for cell in cells[place : place + 1])

    def is_comment(cells: list[str]) -> bool:
        return cells[0].startswith(("#", "```")) and not _existing_name(cells[0], root)

    start = next(row for row, (_, cells) in enumerate(rows) if names_image(cells) and not is_comment(cells))
    header = rows[start - 1][1] if start else []
    if len(header) < len([cell for cell in rows[start][1] if cell]):  # a title, with no header below it
        header = []
    return header, [row for row in rows[start:] if row[1] != header and not is_comment(row[1])]


def _choose_labels(path: Path, columns: list[Column], wanted: str | None) -> Column | None:
    titles = [column.heading or f"the one that begins with {column.cells[0]!r}" for column in columns]
    if wanted is not None:
        columns = [column for column in columns if loosely(column.heading) == loosely(wanted)]
        if not columns:
            raise UserError(f"{path} has no column {wanted!r} with labels; beside the paths it has {some(titles, 20)}")
    labelled = [column for column in columns if LABEL_HEADING.fullmatch(loosely(column.heading))]
    candidates = labelled or [column for column in columns if not column.is_row_numbers] or columns
    if not all(column.groups_like(candidates[0]) for column in candidates[1:]):
        raise UserError(
            f"{path}: the labels could be in any of these columns: {some(titles, 20)}. "
            "Name the heading of the right one in data.label_column, or remove the others"
        )
    return min(candidates, key=lambda column: column.is_numbers, default=None)  # names say more than numbers


def _clean_labels(path: Path, column: Column, names: list[str], lines: list[int]) -> list[str]:
    counts, is_numbers = Counter(column.cells), column.is_numbers
    mostly_numbers = sum(count for cell, count in counts.items() if NUMBER.fullmatch(cell)) > len(names) / 2
    cleaned, faults = {}, {}
    for cell in counts:
        cleaned[cell] = normalize("NFC", " ".join(cell.split()))
        if cell in NO_LABEL:
            faults[cell] = f"no label ({cell!r}); label all or none"
        elif CONTROL_CHARACTER.search(cleaned[cell]):
            faults[cell] = f"{cell!r} holds a control character"
        elif is_numbers:
            number = Decimal(cell.replace(",", "."))
            if 0 <= number < 10**18 and number == int(number):
                cleaned[cell] = str(int(number))
            else:
                faults[cell] = f"{cell} is neither a name nor a whole number from 0 on"
        elif mostly_numbers and _is_stray_text(cell, names):
            faults[cell] = f"{cell!r} is not a number, as most labels are"
    labels = [cleaned[cell] for cell in column.cells]

    problems = []
    first_labels: dict[str, str] = {}
    for line, name, cell, label in zip(lines, names, column.cells, labels, strict=True):
        if cell in faults:
            problems.append(f"line {line}: {faults[cell]}")
        elif first_labels.setdefault(name, label) != label:
            problems.append(f"line {line}: {name} has the label {label} here, and {first_labels[name]} above")
    refuse_all(f"{path}: each image needs exactly one label", problems, 10)
    return labels


def _is_stray_text(cell: str, names: list[str]) -> bool:
    """Among numbers, a letter can be a class, and so can the name of a folder. `#DIV/0!` cannot."""
    return len(cell) > 1 and not NUMBER.fullmatch(cell) and not any(f"/{cell}/" in f"/{name}" for name in names)
