"""`fbaug report`."""

import logging
from pathlib import Path

from fbaug.errors import refuse_all
from fbaug.report import files
from fbaug.report.render import as_text
from fbaug.report.rows import find_records, sort_into_rows
from fbaug.report.tables import all_tables
from fbaug.runs.records import FILE_NAME
from fbaug.system.resources import bundled
from fbaug.system.storage import sole_writer

log = logging.getLogger(__name__)


def run(folders: list[Path], output: Path | None, collect: bool) -> None:
    local = Path("results")
    output = output or (folders or [local])[0]
    if not folders and not any(local.rglob(FILE_NAME)):
        log.info("There are no records in results/, so these are the ones that come with fbaug")
        folders = [bundled("results")]
    kept = [output / "records"] if (output / "records").is_dir() else []  # the report there is of those too
    records, unreadable = find_records([*(folders or [local]), *kept])
    if not records:
        refuse_all("No record can be read", unreadable)
        log.warning("There are no finished runs under %s", ", ".join(map(str, folders)))
    rows = sort_into_rows([record for record in records if record.scores])
    tables = all_tables(rows)
    with sole_writer(output / "measured.csv"):
        if collect:
            files.collect(output, records)
        files.write_report(output, rows, tables)
    print(as_text(tables))
    log.info("Wrote measured.csv, tables.md, tables.tex and plots to %s", output)
    for problem in unreadable:
        log.warning("Left out of the report: %s", problem)
