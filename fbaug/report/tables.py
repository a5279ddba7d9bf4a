"""From rows to tables of text."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from fbaug.report.figures import SIDE_FIGURES, lines_of
from fbaug.report.paper import AVERAGE, QUOTED, TABLES, Column, PaperTable
from fbaug.report.rows import Row
from fbaug.runs.plan import OWN_DATA
from fbaug.runs.records import Record

METRIC_NAMES = {"rank1": "Rank-1", "rank5": "Rank-5", "rank10": "Rank-10", "map": "mAP", "map_plain": "plain mAP"}
METRIC_NAMES |= {"class_mean": "mean over classes"}
METRIC_NAMES |= {"agreeing": "backgrounds agree", "group_mean": "mean over groups", "worst_group": "worst group"}


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]


def all_tables(rows: Sequence[Row]) -> list[Table]:
    """Each of the paper's tables for every budget that it was run at; then the experiments that it lacks."""
    tables = []
    others = {row.experiment for row in rows} - {paper.experiment for paper in TABLES}
    for paper in TABLES:
        own = [row for row in rows if row.experiment == paper.experiment]
        budgets = {row.budget for row in own if _first_table(row) == paper}
        for budget in sorted(budgets, key=lambda name: (name != "paper", name)):
            tables.append(beside_paper(paper, budget, [row for row in own if row.budget == budget]))
    for experiment in sorted(others):
        tables += on_their_own([row for row in rows if row.experiment == experiment])
    return tables


def job_table(rows: Sequence[Row]) -> Table:
    """Only what one job ran."""
    paper = _first_table(rows[0])
    return beside_paper(paper, rows[0].budget, rows, only_run=True) if paper else on_their_own(rows, only_run=True)[0]


def _first_table(row: Row) -> PaperTable | None:
    """The first of the paper's tables that has this row; or else the first of its experiment."""
    papers = [paper for paper in TABLES if paper.experiment == row.experiment]
    return next((paper for paper in papers if row.method in paper.methods), papers[0] if papers else None)


def beside_paper(paper: PaperTable, budget: str, rows: Sequence[Row], only_run: bool = False) -> Table:
    columns = list(paper.columns)
    if only_run:
        ran = dict.fromkeys(
            [*columns, *(column for row in rows for column in row.columns if column[1] not in SIDE_FIGURES)]
        )
        columns = [column for column in ran if any(row.by_seed(column) for row in rows)]
    siblings = [table for table in TABLES if table.experiment == paper.experiment]
    tabled = {method for table in siblings for method in table.methods}
    untabled = {row.method for row in rows} - tabled if paper == siblings[0] else set()  # shown once, in the first
    shown = [row for row in rows if only_run or row.method in {*paper.methods, *untabled}]
    is_overridden = "+" in budget and not any(row.is_default for row in rows)
    absent = []
    if not only_run and not is_overridden:
        present = {(row.backbone, row.label) for row in shown}
        wanted = ((backbone, method) for backbone in paper.backbones for method in paper.methods)
        absent = [names for names in wanted if names not in present]
    shown += [Row(paper.experiment, budget, backbone, method, "") for backbone, method in absent if method in QUOTED]
    order = {name: place for place, name in enumerate((*paper.backbones, *paper.methods))}
    shown.sort(key=lambda row: (order.get(row.backbone, 99), row.backbone, order.get(row.method, 99), row.label))

    body = []
    for row in shown:
        published = [paper.figure(row.method, row.backbone, column) if row.is_default else None for column in columns]
        lines = lines_of(row, rows, columns, published, 2 if paper.number == 4 else 1)
        body += _under([row.backbone, row.label], lines)
    notes = _notes(rows, shown) + [note for note in paper.notes if not only_run or paper.number == 4]
    for backbone in paper.backbones:
        if methods := [method for own, method in absent if own == backbone and method not in QUOTED]:
            notes.append(f"Not run with {backbone}: {', '.join(methods)}.")
    if not all(row.is_default for row in shown):
        notes.append("A row with overrides is not what the paper ran, so it has no figure of the paper's.")
    if budget != "paper" and not is_overridden:
        notes.append("This is not the paper's budget, so a difference from the paper is no failure to reproduce it.")
    header = ["backbone", "method", "figure", *map(heading, columns)]
    return Table(f"Table {paper.number}: {paper.title}, budget={budget}", header, body, notes)


def on_their_own(rows: Sequence[Row], only_run: bool = False) -> list[Table]:
    """The rows of an experiment that the paper has no figures for. A benchmark gets a table for each budget."""
    if not all(row.pairs for row in rows):
        return [by_data(rows)]
    budgets = sorted({row.budget for row in rows})
    return [by_pair([row for row in rows if row.budget == budget], only_run) for budget in budgets]


def by_pair(rows: Sequence[Row], only_run: bool) -> Table:
    """A benchmark of domains: a column for each of its pairs and any other that was run, and their average."""
    metric = rows[0].records[0].data.get("metric", "accuracy")
    listed = [pair for row in rows for pair in row.pairs]
    settings = dict.fromkeys([*listed, *(setting for row in rows for setting, _ in row.columns)])
    columns = [(setting, metric) for setting in settings]
    columns += [(AVERAGE, metric)] if len(set(listed)) > 1 else []
    if only_run or not any(row.by_seed((pair, metric)) for row in rows for pair in listed):
        columns = [column for column in columns if any(row.by_seed(column) for row in rows)]
    body = []
    for row in rows:
        body += _under([row.backbone, row.label], lines_of(row, rows, columns, [None] * len(columns), 1))
    header = ["backbone", "method", "figure", *(heading((setting, "accuracy")) for setting, _ in columns)]
    notes = ["Each figure is the mean of the classes' accuracies."] if metric == "class_mean" else []
    if len(settings) > len(set(listed)) and (AVERAGE, metric) in columns:
        notes.append(f"The average is of {', '.join(dict.fromkeys(listed))}.")
    return Table(_title(rows[0].experiment, f", budget={rows[0].budget}"), header, body, notes + _notes(rows, rows))


def _title(experiment: str, details: str = "") -> str:
    if experiment in ("demo", "reid_demo", "shortcut_demo"):
        return f"{experiment}{details}: a demo on embedded digits, which says nothing about the paper"
    return experiment + details


def by_data(rows: Sequence[Row]) -> Table:
    """The user's own data, or the ReID demo: a column for each metric."""
    body = []
    metrics = list(dict.fromkeys(metric for row in rows for _, metric in row.columns if metric not in SIDE_FIGURES))
    names = _data_names([record for row in rows for record in row.records])
    for setting in sorted(names, key=lambda setting: names[setting]):
        data = names[setting] if setting.startswith(OWN_DATA) else heading((setting, "accuracy"))
        for row in (row for row in rows if any(setting in record.scores for record in row.records)):
            lines = lines_of(row, rows, [(setting, metric) for metric in metrics], [None] * len(metrics), 1)
            body += _under([data, row.budget, row.backbone, row.label], lines)
    header = [
        "data",
        "budget",
        "backbone",
        "method",
        "figure",
        *(METRIC_NAMES.get(metric, metric) for metric in metrics),
    ]
    return Table(_title(rows[0].experiment), header, body, _notes(rows, rows))


def _data_names(records: Sequence[Record]) -> dict[str, str]:
    """The folder's name for each setting. Two versions of one folder also get their setting, which has their hash."""
    names = {setting: record.data["name"] for record in records for setting in record.scores}
    uses = Counter(names.values())
    return {setting: name if uses[name] == 1 else f"{name} ({setting})" for setting, name in names.items()}


def _under(labels: list[str], lines: list[list[str]]) -> list[list[str]]:
    return [[*(label if number == 0 else "" for label in labels), *line] for number, line in enumerate(lines)]


def heading(column: Column) -> str:
    setting, metric = column
    if metric != "accuracy":
        return METRIC_NAMES.get(metric, metric)
    return re.sub(r"^([A-Za-z_]+)2([A-Za-z_]+)$", r"\1→\2", setting)


def _notes(rows: Sequence[Row], shown: Sequence[Row]) -> list[str]:
    records = [record for row in rows for record in row.records]
    notes = []
    if records:
        notes.append("Ours: percent at the last epoch, as mean ± standard deviation over n seeds.")
    if len(rows) > 1:
        notes.append("A gain is paired by seed. From two seeds on, it comes with its 95% interval by Student's t.")
    if any("oracle" in scores for record in records for scores in record.scores.values()):
        notes.append(
            "Source only: before adaptation. Oracle: the best epoch by target labels, which a user does not have."
        )
    if sources := sorted({record.masks["source"] for record in records if record.masks}):
        notes.append(f"Masks: {', '.join(sources)}.")
    if any(row.method in QUOTED and not row.records for row in shown):
        notes.append("Quoted: the paper took the row from other work, and did not run it.")
    return notes
