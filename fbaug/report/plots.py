"""Plots: accuracy by epoch, the ablation, and our Market-1501 curves over the authors'."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from fbaug.report.paper import ABLATION, market_curves
from fbaug.report.rows import Row
from fbaug.system.storage import atomic, digest

Panels = dict[str, dict[str, Any]]  # title -> label -> points
COLOURS = {
    "moco": "0.45",
    "none": "0.45",
    "bps": "C0",
    "fpn": "C2",
    "fbaug": "C3",
    "erasing": "C0",
    "grayscale": "C2",
    "fbaug_erasing": "C1",
}
SPARE_COLOURS = ["tab:purple", "tab:brown", "tab:pink", "tab:olive", "tab:cyan"]  # for all other rows


@dataclass(frozen=True)
class Plot:
    name: str  # of its file
    title: str
    panels: Panels
    draw_panel: Callable[[Any, dict[str, Any]], None]  # given matplotlib's axes, and one panel's numbers
    unit: str = "accuracy (%)"
    columns: int = 3


def plots(rows: Sequence[Row]) -> list[Plot]:
    """Budgets get a plot each."""
    found = []
    for experiment, budget in sorted({(row.experiment, row.budget) for row in rows}):
        own = [row for row in rows if (row.experiment, row.budget) == (experiment, budget)]
        slug = "-".join([experiment, re.split(r"\W", budget)[0], *([digest(budget)[:6]] if "+" in budget else [])])
        if (experiment, budget) == ("reid_market", "paper"):
            title = "Market-1501 at the paper's budget\n(lines: ours; circles: the authors' log)"
            found.append(Plot("market-beside-authors.png", title, _beside_authors(own), _draw_pairs, "", columns=2))
        title = f"{experiment}, budget={budget}\n(mean over seeds)"
        unit = "held-out accuracy (%)" if "reid" in experiment else "accuracy (%)"
        found.append(Plot(f"epochs-{slug}.png", title, _curves(own), _draw_lines, unit))
        if experiment == ABLATION.experiment:
            title = f"Table 3, budget={budget}\n(bars: ours; diamonds: the paper)"
            bars = _bars([row for row in own if row.method in ABLATION.methods])
            found.append(Plot(f"ablation-{slug}.png", title, bars, _draw_bars, columns=4))
    return [plot for plot in found if plot.panels]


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
            if seeds := list(row.by_seed(column).values()):
                spread = stdev(seeds) if len(seeds) > 1 else 0
                paper = ABLATION.figure(row.method, row.backbone, column) if row.is_default else None
                panels.setdefault(f"{column[0]}, {row.backbone}", {})[row.label] = fmean(seeds), spread, paper
    return panels


def draw(plot: Plot, folder: Path) -> None:
    from matplotlib.figure import Figure

    columns = min(len(plot.panels), plot.columns)
    lines = math.ceil(len(plot.panels) / columns)
    figure = Figure(figsize=(max(3.6 * columns, 5), 2.8 * lines + 0.6), layout="constrained")
    for place, (name, series) in enumerate(plot.panels.items(), 1):
        axes = figure.add_subplot(lines, columns, place, ylabel=plot.unit)
        axes.set_title(name, parse_math=False)
        axes.set_prop_cycle(color=SPARE_COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
        plot.draw_panel(axes, series)
    figure.suptitle(plot.title, parse_math=False, wrap=True)
    with atomic(folder / plot.name) as partial:
        # The digest tells a stale plot from a fresh one.
        figure.savefig(partial, dpi=90, metadata={"Description": digest(plot.panels)})


def _draw_lines(axes: Any, series: dict[str, Any]) -> None:
    for label, points in series.items():
        axes.plot(*zip(*points, strict=True), label=label, color=COLOURS.get(label))
    axes.set_xlabel("epoch")
    axes.locator_params(axis="x", integer=True)
    axes.legend(frameon=False)


def _draw_pairs(axes: Any, series: dict[str, Any]) -> None:
    _draw_lines(axes, {label: ours for label, (ours, _) in series.items()})
    for line, (_, theirs) in zip(list(axes.lines), series.values(), strict=True):
        axes.plot(*zip(*theirs, strict=True), "o", color=line.get_color(), fillstyle="none", markersize=4)


def _draw_bars(axes: Any, series: dict[str, Any]) -> None:
    for label, (mean, spread, paper) in series.items():
        axes.bar(label, mean, yerr=spread or None, color=COLOURS.get(label))
        if paper is not None:
            axes.plot(label, paper, "kD")
    axes.set_ylim(0, 100)
