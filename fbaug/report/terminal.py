"""What a job prints when it ends."""

from collections.abc import Sequence
from pathlib import Path

from fbaug.report.render import as_text
from fbaug.report.rows import sort_into_rows
from fbaug.report.tables import job_table
from fbaug.report.verdict import verdict_table
from fbaug.runs.records import Record

SHOWN_FILES = ("model.pt", "predictions.csv", "augmentation.png", "matches.png", "shortcut.png")


def print_job(records: Sequence[Record], folders: Sequence[Path]) -> None:
    rows = sort_into_rows([record for record in records if record.scores])
    for budget in sorted({row.budget for row in rows}):
        print(f"\n{as_text([job_table([row for row in rows if row.budget == budget])])}")
    for record in records:
        if "signs" in record.details:
            print(as_text([verdict_table(record.details["signs"])]))
    for folder in folders:
        names = SHOWN_FILES if len(folders) == 1 else SHOWN_FILES[:1]
        print(*(folder / name for name in names if (folder / name).exists()), sep="\n")
