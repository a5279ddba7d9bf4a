"""Plots: accuracy by epoch, the ablation, sweeps, and our Market-1501 curves over the authors'."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from statistics import fmean, stdev

from fbaug.report.drawing import Panels, Plot, draw_bars, draw_lines, draw_pairs, draw_sweep
from fbaug.report.figures import SIDE_FIGURES
from fbaug.report.paper import ABLATION, AVERAGE, market_curves
from fbaug.report.rows import Row
from fbaug.report.sweeps import Sweep, find_sweeps
from fbaug.report.tables import heading
from fbaug.system.storage import digest

MINOR_METRICS = {"rank5", "rank10", "map_plain", *SIDE_FIGURES}  # a sweep is not plotted for these


def plots(rows: Sequence[Row]) -> list[Plot]:
    """Each sweep gets a plot. The rows that are in none, or that have the default value, get plots by budget."""
    sweeps = list(find_sweeps(rows))
    found = [_sweep_plot(sweep) for sweep in sweeps]
    swept = [row for sweep in sweeps for row in sweep.rows if sweep.key in row.departures]
    rows = [row for row in rows if row not in swept]
    for experiment, budget in sorted({(row.experiment, row.budget) for row in rows}):
        own = [row for row in rows if (row.experiment, row.budget) == (experiment, budget)]
        slug = _slug(experiment, budget)
        if (experiment, budget) == ("reid_market", "paper"):
            title = "Market-1501 at the paper's budget\n(lines: ours; circles: the authors' log)"
            found.append(Plot("market-beside-authors.png", title, _beside_authors(own), draw_pairs, "", columns=2))
        title = f"{experiment}, budget={budget}\n(mean over seeds)"
        unit = "held-out accuracy (%)" if "reid" in experiment else "accuracy (%)"
        found.append(Plot(f"epochs-{slug}.png", title, _curves(own), draw_lines, unit))
        if experiment == ABLATION.experiment:
            title = f"Table 3, budget={budget}\n(bars: ours; diamonds: the paper)"
            bars = _bars([row for row in own if row.method in ABLATION.methods])
            found.append(Plot(f"ablation-{slug}.png", title, bars, draw_bars, columns=4))
    return [plot for plot in found if plot.panels]


def _slug(experiment: str, budget: str) -> str:
    return "-".join([experiment, re.split(r"\W", budget)[0], *([digest(budget)[:6]] if "+" in budget else [])])


def _mean_and_spread(by_seed: dict[int, float]) -> tuple[float, float]:
    figures = list(by_seed.values())
    return fmean(figures), stdev(figures) if len(figures) > 1 else 0


def _sweep_plot(sweep: Sweep) -> Plot:
    panels: Panels = {}
    values = sweep.values
    for row in sorted(sweep.rows, key=lambda row: [None, *values].index(sweep.value(row))):
        columns = [column for column in row.columns if column[1] not in MINOR_METRICS]
        for setting, metric in [*columns, (AVERAGE, "accuracy")]:
            if by_seed := row.by_seed((setting, metric)):
                name = heading((row.shown(setting), "accuracy"))
                title = name if metric == "accuracy" else f"{name}: {heading((setting, metric))}"
                points = panels.setdefault(title, {}).setdefault(row.records[0].label, [])
                points.append((sweep.value(row), *_mean_and_spread(by_seed)))
    name = re.sub(r"[^\w-]", "_", f"sweep-{_slug(sweep.experiment, sweep.budget)}-{sweep.backbone}-{sweep.key}")
    title = f"{sweep.experiment}, {sweep.backbone}, budget={sweep.budget}\n(mean ± standard deviation over seeds)"
    return Plot(f"{name}.png", title, panels, partial(draw_sweep, sweep.key, values), "percent")


def _mean_curve(histories: Iterable[list[dict[str, float]]], key: str) -> list[tuple[float, float]]:
    values = defaultdict(list)
    for history in histories:
        for epoch in history:
            if key in epoch:
                values[epoch["epoch"]].append(epoch[key])
    return [(epoch, fmean(values[epoch])) for epoch in sorted(values)]


def _curves(rows: Sequence[Row]) -> Panels:
    panels: Panels = {}
    for row in rows:
        for setting in dict.fromkeys(setting for setting, _ in row.columns):
            histories = [record.history for record in row.records if setting in record.scores]
            if points := _mean_curve(histories, f"accuracy/{setting}") or _mean_curve(histories, "accuracy"):
                panels.setdefault(f"{row.shown(setting)}, {row.backbone}", {})[row.label] = points
    return panels


def _beside_authors(rows: Sequence[Row]) -> Panels:
    panels: Panels = {}
    for row in rows:
        theirs = market_curves(row.backbone, row.method) if row.is_default else []
        for key, title in {"loss": "training loss", "accuracy": "held-out accuracy (%)"}.items() if theirs else ():
            ours = _mean_curve((record.history for record in row.records), key)
            panels.setdefault(f"{row.backbone}: {title}", {})[row.label] = ours, _mean_curve([theirs], key)
    return panels


def _bars(rows: Sequence[Row]) -> Panels:
    panels: Panels = {}
    for column in ABLATION.columns:
        for row in sorted(rows, key=lambda row: ABLATION.methods.index(row.method)):
            if by_seed := row.by_seed(column):
                paper = ABLATION.figure(row.method, row.backbone, column) if row.is_default else None
                panels.setdefault(f"{column[0]}, {row.backbone}", {})[row.label] = *_mean_and_spread(by_seed), paper
    return panels
