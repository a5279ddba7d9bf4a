"""The files that `fbaug report` generates."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from fbaug.errors import UserError
from fbaug.report.drawing import draw
from fbaug.report.paper import AVERAGE
from fbaug.report.plots import plots
from fbaug.report.render import GENERATED, as_latex, as_markdown
from fbaug.report.rows import Row, spell
from fbaug.report.sweeps import find_sweeps
from fbaug.report.tables import Table
from fbaug.runs.records import FILE_NAME, Record
from fbaug.system.spreadsheets import write_csv
from fbaug.system.storage import write_text

MEASURED_COLUMNS = ("experiment", "budget", "method", "backbone", "setting", "seed", "metric", "value")


def write_report(folder: Path, rows: Sequence[Row], tables: Sequence[Table]) -> None:
    texts = {"tables.md": as_markdown(tables), "tables.tex": as_latex(tables)}
    marks = dict.fromkeys(["measured.csv", "sweeps.csv"], ",".join(MEASURED_COLUMNS)) | dict.fromkeys(texts, GENERATED)
    for name, mark in marks.items():
        if (folder / name).exists() and mark.encode() not in (folder / name).read_bytes():
            raise UserError(f"{folder / name} exists and is not an earlier report; name another folder with -o")
    write_csv(folder / "measured.csv", MEASURED_COLUMNS, (line for row in rows for line in _measured(row)))
    _write_sweeps(folder / "sweeps.csv", rows)
    for name, text in texts.items():
        write_text(folder / name, text)
    for plot in plots(rows):
        draw(plot, folder / "plots")


def collect(folder: Path, records: Sequence[Record]) -> None:
    """Copy records, without their weights, to where a project keeps them."""
    for record in records:
        run = record.folder(folder / "records", record.id)
        if not any(run.parents[1].glob(f"*/{run.name}/{FILE_NAME}")):
            record.write(run / FILE_NAME)


def _measured(row: Row) -> Iterator[list[object]]:
    columns = sorted(row.columns)
    for setting, metric in columns + sorted({(AVERAGE, metric) for _, metric in columns}):
        for seed, value in row.by_seed((setting, metric)).items():
            place = [row.experiment, row.budget, row.label, row.backbone, row.shown(setting)]
            yield [*place, seed, metric, round(value, 2)]


def _write_sweeps(path: Path, rows: Sequence[Row]) -> None:
    """The rows of sweeps, with a column for each swept setting instead of its mention in the budget or method."""
    sweeps = list(find_sweeps(rows))
    keys = sorted({sweep.key for sweep in sweeps})
    lines = []
    for row in (row for row in rows if any(row in sweep.rows for sweep in sweeps)):
        run = row.records[0]
        others = {key: value for key, value in row.departures.items() if key not in keys}
        plain = replace(row, budget=run.budget + spell(others), method=run.label, variant="")
        lines += [[*line, *(run.settings.get(key, "") for key in keys)] for line in _measured(plain)]
    if lines or path.exists():
        write_csv(path, [*MEASURED_COLUMNS, *keys], lines)
