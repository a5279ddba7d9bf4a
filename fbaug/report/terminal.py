"""What a job prints when it ends."""

from collections.abc import Sequence
from pathlib import Path

from fbaug.report.render import as_text
from fbaug.report.rows import sort_into_arms
from fbaug.report.tables import job_table
from fbaug.runs.records import Record

SHOWN_FILES = ("model.pt", "predictions.csv", "augmentation.png", "matches.png")


def print_job(records: Sequence[Record], folders: Sequence[Path]) -> None:
    arms = sort_into_arms([record for record in records if record.scores])
    for budget in sorted({arm.budget for arm in arms}):
        print(f"\n{as_text([job_table([arm for arm in arms if arm.budget == budget])])}")
    for folder in folders:
        names = SHOWN_FILES if len(folders) == 1 else SHOWN_FILES[:1]
        print(*(folder / name for name in names if (folder / name).exists()), sep="\n")
