"""From arms to tables of text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from fbaug.report.paper import AVERAGE, QUOTED, TABLES, Column, PaperTable
from fbaug.report.rows import Arm
from fbaug.runs.records import Record

NOT_RUN = "not run"
METRIC_NAMES = {"rank1": "Rank-1", "rank5": "Rank-5", "rank10": "Rank-10", "map": "mAP", "map_plain": "plain mAP"}
METRIC_NAMES |= {"class_mean": "mean over classes"}
# What an arm's gain is measured against. The paper sets its method against Random Erasing too.
BASELINES = {"moco": (), "none": (), "fbaug": ("moco", "none", "erasing"), "fbaug_erasing": ("none", "erasing")}
BASELINES |= {"improved": ("moco", "none", "erasing", "fbaug", "fbaug_erasing")}
# The rows under an arm's own: for the metric of a column, the metric that each shows there.
SIDE_ROWS = {
    "source only": {"accuracy": "source_only", "class_mean": "source_only_class_mean"},
    "oracle": {"accuracy": "oracle"},
}
SIDE_FIGURES = {metric for metrics in SIDE_ROWS.values() for metric in metrics.values()}


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]


def all_tables(arms: Sequence[Arm]) -> list[Table]:
    """Each of the paper's tables for every budget that it was run at; then the experiments that it lacks."""
    tables = []
    others = {arm.experiment for arm in arms} - {paper.experiment for paper in TABLES}
    is_about_paper = not arms or any(arm.experiment not in others for arm in arms)
    for paper in TABLES if is_about_paper else ():
        own = [arm for arm in arms if arm.experiment == paper.experiment]
        for budget in sorted({arm.budget for arm in own}, key=lambda name: (name != "paper", name)) or ["paper"]:
            table = beside_paper(paper, budget, [arm for arm in own if arm.budget == budget])
            tables += [table] if table.rows else []
    for experiment in sorted(others):
        tables.append(on_its_own([arm for arm in arms if arm.experiment == experiment]))
    return tables


def job_table(arms: Sequence[Arm]) -> Table:
    """Only what one job ran."""
    papers = [paper for paper in TABLES if paper.experiment == arms[0].experiment]
    if not papers:
        return on_its_own(arms)
    paper = next((paper for paper in papers if arms[0].method in paper.methods), papers[0])
    return beside_paper(paper, arms[0].budget, arms, only_run=True)


def beside_paper(paper: PaperTable, budget: str, arms: Sequence[Arm], only_run: bool = False) -> Table:
    columns = list(paper.columns)
    if only_run:
        ran = dict.fromkeys(
            [*columns, *(column for arm in arms for column in arm.columns if column[1] not in SIDE_FIGURES)]
        )
        columns = [column for column in ran if any(arm.by_seed(column) for arm in arms)]
    siblings = [table for table in TABLES if table.experiment == paper.experiment]
    tabled = {method for table in siblings for method in table.methods}
    untabled = {arm.method for arm in arms} - tabled if paper == siblings[0] else set()  # shown once, in the first
    shown = [arm for arm in arms if only_run or arm.method in {*paper.methods, *untabled}]
    is_overridden = "+" in budget and not any(arm.is_default for arm in arms)
    if not only_run and not is_overridden:  # every row of the paper appears, run or not
        present = {(arm.backbone, arm.label) for arm in shown}
        wanted = ((backbone, method) for backbone in paper.backbones for method in paper.methods)
        shown += [Arm(paper.experiment, budget, *row, "") for row in wanted if row not in present]
    order = {name: place for place, name in enumerate((*paper.backbones, *paper.methods))}
    shown.sort(key=lambda arm: (order.get(arm.backbone, 99), arm.backbone, order.get(arm.method, 99), arm.label))

    rows = []
    for arm in shown:
        published = [paper.figure(arm.method, arm.backbone, column) if arm.is_default else None for column in columns]
        lines = _lines(arm, arms, columns, published, 2 if paper.number == 4 else 1)
        rows += _under([arm.backbone, arm.label], lines)
    notes = _notes(arms, shown) + [note for note in paper.notes if not only_run or paper.number == 4]
    if not all(arm.is_default for arm in shown):
        notes.append("A row with overrides is not what the paper ran, so it has no figure of the paper's.")
    if budget != "paper" and not is_overridden:
        notes.append("This is not the paper's budget, so a difference from the paper is no failure to reproduce it.")
    header = ["backbone", "method", "figure", *map(_heading, columns)]
    return Table(f"Table {paper.number}: {paper.title}, budget={budget}", header, rows, notes)


def on_its_own(arms: Sequence[Arm]) -> Table:
    """An experiment that the paper has no figures for: a demo, or the user's own data."""
    rows = []
    metrics = list(dict.fromkeys(metric for arm in arms for _, metric in arm.columns if metric not in SIDE_FIGURES))
    names = _data_names([record for arm in arms for record in arm.records])
    for arm in arms:
        for setting in dict.fromkeys(setting for setting, _ in arm.columns):
            data = names[setting] if setting.startswith("data-") else _heading((setting, "accuracy"))
            lines = _lines(arm, arms, [(setting, metric) for metric in metrics], [None] * len(metrics), 1)
            rows += _under([data, arm.budget, arm.backbone, arm.label], lines)
    experiment = arms[0].experiment
    title = experiment + (
        ": a demo on embedded digits, which says nothing about the paper" if "demo" in experiment else ""
    )
    header = [
        "data",
        "budget",
        "backbone",
        "method",
        "figure",
        *(METRIC_NAMES.get(metric, metric) for metric in metrics),
    ]
    return Table(title, header, rows, _notes(arms, arms))


def _data_names(records: Sequence[Record]) -> dict[str, str]:
    """The folder's name for each setting. Two versions of one folder also get their setting, which has their hash."""
    names = {setting: record.data["name"] for record in records for setting in record.scores}
    uses = Counter(names.values())
    return {setting: name if uses[name] == 1 else f"{name} ({setting})" for setting, name in names.items()}


def _lines(
    arm: Arm, arms: Sequence[Arm], columns: list[Column], published: list[float | None], digits: int
) -> list[list[str]]:
    """An arm's figures: each line is a name, and a cell for each column."""
    paper = ["" if figure is None else f"{figure:.{digits}f}" for figure in published]
    if arm.method in QUOTED:
        return [["paper, quoted", *paper]]
    ours = [arm.by_seed(column) for column in columns]
    lines = [["ours", *(summarise(seeds, digits) or NOT_RUN for seeds in ours)]]
    if any(paper):
        differences = (
            f"{fmean(seeds.values()) - figure:+.{digits}f}" if seeds and figure is not None else ""
            for seeds, figure in zip(ours, published, strict=True)
        )
        lines += [["paper", *paper], ["ours - paper", *differences]]
    for baseline in arms:
        is_comparable = (baseline.budget, baseline.backbone, baseline.variant) == (arm.budget, arm.backbone, "")
        if is_comparable and baseline.method in BASELINES.get(arm.method, ("moco", "none")):
            gains = (summarise(_paired(arm, baseline, column), digits, "+") for column in columns)
            lines.append([f"gain over {baseline.method}", *gains])
    for name, metrics in SIDE_ROWS.items():
        figures = (arm.by_seed((setting, metrics.get(metric, ""))) for setting, metric in columns)
        lines.append([name, *(summarise(seeds, digits) for seeds in figures)])
    return [line for line in lines if any(line[1:])]


def _paired(arm: Arm, baseline: Arm, column: Column) -> dict[int, float]:
    theirs = baseline.by_seed(column)
    return {seed: figure - theirs[seed] for seed, figure in arm.by_seed(column).items() if seed in theirs}


def summarise(by_seed: dict[int, float], digits: int, sign: str = "") -> str:
    figures = list(by_seed.values())
    if not figures:
        return ""
    spread = f" ± {stdev(figures):.{digits}f}" if len(figures) > 1 else ""
    return f"{fmean(figures):{sign}.{digits}f}{spread} (n={len(figures)})"


def _under(labels: list[str], lines: list[list[str]]) -> list[list[str]]:
    return [[*(label if number == 0 else "" for label in labels), *line] for number, line in enumerate(lines)]


def _heading(column: Column) -> str:
    setting, metric = column
    if metric != "accuracy":
        return METRIC_NAMES.get(metric, metric)
    return f"{setting[0]}→{setting[2:]}" if setting != AVERAGE and setting[1:2] == "2" else setting


def _notes(arms: Sequence[Arm], shown: Sequence[Arm]) -> list[str]:
    records = [record for arm in arms for record in arm.records]
    notes = []
    if records:
        notes.append(
            "Ours: percent at the last epoch, as mean ± standard deviation over n seeds. Gains are paired by seed."
        )
    if any("oracle" in scores for record in records for scores in record.scores.values()):
        notes.append(
            "Source only: before adaptation. Oracle: the best epoch by target labels, which a user does not have."
        )
    if sources := sorted({record.masks["source"] for record in records if record.masks}):
        notes.append(f"Masks: {', '.join(sources)}.")
    if any(arm.method in QUOTED for arm in shown):
        notes.append("Quoted: the paper took the row from other work, and did not run it.")
    return notes
