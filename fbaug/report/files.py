"""The files that `fbaug report` generates."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fbaug.errors import UserError
from fbaug.report.paper import AVERAGE
from fbaug.report.plots import draw, plots
from fbaug.report.render import GENERATED, as_latex, as_markdown
from fbaug.report.rows import Row
from fbaug.report.tables import Table
from fbaug.runs.records import FILE_NAME, Record
from fbaug.system.spreadsheets import write_csv
from fbaug.system.storage import write_text

MEASURED_COLUMNS = ("experiment", "budget", "method", "backbone", "setting", "seed", "metric", "value")


def write_report(folder: Path, rows: Sequence[Row], tables: Sequence[Table]) -> None:
    texts = {"tables.md": as_markdown(tables), "tables.tex": as_latex(tables)}
    for name, mark in {"measured.csv": ",".join(MEASURED_COLUMNS), **dict.fromkeys(texts, GENERATED)}.items():
        if (folder / name).exists() and mark.encode() not in (folder / name).read_bytes():
            raise UserError(f"{folder / name} exists and is not an earlier report; name another folder with -o")
    write_csv(folder / "measured.csv", MEASURED_COLUMNS, _measured(rows))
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


def _measured(rows: Sequence[Row]) -> Iterator[list[object]]:
    for row in rows:
        columns = sorted(row.columns)
        for setting, metric in columns + sorted({(AVERAGE, metric) for _, metric in columns}):
            for seed, value in row.by_seed((setting, metric)).items():
                place = [row.experiment, row.budget, row.label, row.backbone, row.shown(setting)]
                yield [*place, seed, metric, round(value, 2)]
