"""Drawing a plot's numbers with matplotlib."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fbaug.report.sweeps import is_number
from fbaug.system.storage import atomic, digest

Panels = dict[str, dict[str, Any]]  # title -> label -> points
LOG_SCALE_RATIO = 10  # of the largest swept value to the smallest
COLOURS = {
    "moco": "0.45",
    "none": "0.45",
    "bps": "C0",
    "fpn": "C2",
    "fbaug": "C3",
    "erasing": "C0",
    "grayscale": "C2",
    "fbaug_erasing": "C1",
    "randaugment": "C2",
    "swap": "C1",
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


def draw_lines(axes: Any, series: dict[str, Any]) -> None:
    for label, points in series.items():
        axes.plot(*zip(*points, strict=True), label=label, color=COLOURS.get(label))
    axes.set_xlabel("epoch")
    axes.locator_params(axis="x", integer=True)
    axes.legend(frameon=False)


def draw_pairs(axes: Any, series: dict[str, Any]) -> None:
    draw_lines(axes, {label: ours for label, (ours, _) in series.items()})
    for line, (_, theirs) in zip(list(axes.lines), series.values(), strict=True):
        axes.plot(*zip(*theirs, strict=True), "o", color=line.get_color(), fillstyle="none", markersize=4)


def draw_bars(axes: Any, series: dict[str, Any]) -> None:
    for label, (mean, spread, paper) in series.items():
        axes.bar(label, mean, yerr=spread or None, color=COLOURS.get(label))
        if paper is not None:
            axes.plot(label, paper, "kD")
    axes.set_ylim(0, 100)


def draw_sweep(key: str, values: list[Any], axes: Any, series: dict[str, Any]) -> None:
    """`series` has (value, mean, deviation) for each arm. An arm without the setting is a level, dashed line."""
    is_numeric = all(map(is_number, values))
    places = values if is_numeric else list(range(len(values)))
    for label, points in series.items():
        is_level = points[0][0] is None
        if is_level:
            points = [(value, *points[0][1:]) for value in values]
        own_values, means, spreads = zip(*points, strict=True)
        own_places = [places[values.index(value)] for value in own_values]
        (line,) = axes.plot(own_places, means, "--" if is_level else "o-", label=label, color=COLOURS.get(label))
        bounds = np.subtract(means, spreads), np.add(means, spreads)
        axes.fill_between(own_places, *bounds, color=line.get_color(), alpha=0.12, linewidth=0)
    if is_numeric and 0 < values[0] * LOG_SCALE_RATIO <= values[-1]:
        axes.set_xscale("log")
        axes.minorticks_off()
    axes.set_xticks(places, [f"{value:g}" if is_numeric else str(value) for value in values], parse_math=False)
    axes.set_xlabel(key)
    axes.legend(frameon=False, fontsize="small")
