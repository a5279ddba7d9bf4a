"""The figures of one row of a table, as lines of text: ours, the paper's, and the gains over the baselines."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

from fbaug.report.paper import QUOTED, Column
from fbaug.report.rows import Row

NOT_RUN = "not run"
# What a row's gain is measured against. The paper sets its method against Random Erasing too.
PLAIN = ("moco", "none")
BASELINES = {
    **dict.fromkeys(PLAIN, ()),
    **dict.fromkeys(["bps", "fpn", "erasing", "grayscale"], PLAIN),
    **dict.fromkeys(["fbaug", "fbaug_erasing"], (*PLAIN, "erasing")),
    "improved": (*PLAIN, "erasing", "fbaug", "fbaug_erasing"),
}
OTHER_BASELINES = (*PLAIN, "fbaug")  # for the arms and methods that the paper does not have
# The lines under a row's own: for the metric of a column, the metric that each shows there.
SIDE_LINES = {
    "source only": {"accuracy": "source_only", "class_mean": "source_only_class_mean"},
    "oracle": {"accuracy": "oracle"},
}
SIDE_FIGURES = {metric for metrics in SIDE_LINES.values() for metric in metrics.values()}


def lines_of(
    row: Row, rows: Sequence[Row], columns: list[Column], published: list[float | None], digits: int
) -> list[list[str]]:
    """A row's figures: each line is a name, and a cell for each column."""
    paper = ["" if figure is None else f"{figure:.{digits}f}" for figure in published]
    if row.method in QUOTED and not row.records:
        return [["paper, quoted", *paper]]
    ours = [row.by_seed(column) for column in columns]
    lines = [["ours", *(summarise(seeds, digits) or NOT_RUN for seeds in ours)]]
    if any(paper):
        differences = (
            f"{fmean(seeds.values()) - figure:+.{digits}f}" if seeds and figure is not None else ""
            for seeds, figure in zip(ours, published, strict=True)
        )
        lines += [["paper", *paper], ["ours - paper", *differences]]
    for baseline in rows:
        is_comparable = (baseline.budget, baseline.backbone, baseline.variant) == (row.budget, row.backbone, "")
        if is_comparable and baseline.method in BASELINES.get(row.method, OTHER_BASELINES):
            gains = (summarise_gain(_paired(row, baseline, column), digits) for column in columns)
            lines.append([f"gain over {baseline.method}", *gains])
    for name, metrics in SIDE_LINES.items():
        figures = (row.by_seed((setting, metrics.get(metric, ""))) for setting, metric in columns)
        lines.append([name, *(summarise(seeds, digits) for seeds in figures)])
    return [line for line in lines if any(line[1:])]


def _paired(row: Row, baseline: Row, column: Column) -> dict[int, float]:
    theirs = baseline.by_seed(column)
    return {seed: figure - theirs[seed] for seed, figure in row.by_seed(column).items() if seed in theirs}


def summarise(by_seed: dict[int, float], digits: int) -> str:
    figures = list(by_seed.values())
    if not figures:
        return ""
    spread = f" ± {stdev(figures):.{digits}f}" if len(figures) > 1 else ""
    return f"{fmean(figures):.{digits}f}{spread} (n={len(figures)})"


def summarise_gain(by_seed: dict[int, float], digits: int) -> str:
    """The mean of the differences, and its 95% interval."""
    gains = list(by_seed.values())
    if len(gains) < 2:
        return f"{gains[0]:+.{digits}f} (n=1)" if gains else ""
    from scipy.special import stdtrit  # the quantiles of Student's t

    mean = fmean(gains)
    reach = stdtrit(len(gains) - 1, 0.975) * stdev(gains) / math.sqrt(len(gains))
    remark = ", includes 0" if abs(mean) <= reach else ""
    return f"{mean:+.{digits}f} ({mean - reach:+.{digits}f} to {mean + reach:+.{digits}f}{remark}; n={len(gains)})"
