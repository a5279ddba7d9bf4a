"""Plots: accuracy by epoch, and the ablation."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from fbaug.report.arms import Arm
from fbaug.report.paper import ABLATION
from fbaug.storage import atomic, digest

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
SPARE_COLOURS = ["tab:purple", "tab:brown", "tab:pink", "tab:olive", "tab:cyan"]  # for all other arms


def plot_data(arms: Sequence[Arm]) -> Iterator[tuple[str, str, Panels]]:
    """The file name, title and numbers of each plot. Budgets get a plot each."""
    for experiment, budget in sorted({(arm.experiment, arm.budget) for arm in arms}):
        own = [arm for arm in arms if (arm.experiment, arm.budget) == (experiment, budget)]
        slug = "-".join([experiment, re.split(r"\W", budget)[0], *([digest(budget)[:6]] if "+" in budget else [])])
        if curves := _curves(own):
            yield f"epochs-{slug}.png", f"{experiment}, budget={budget}", curves
        if experiment == ABLATION.experiment and (bars := _bars([arm for arm in own if arm.method != "improved"])):
            yield f"ablation-{slug}.png", f"Table 3, budget={budget}", bars


def _curves(arms: Sequence[Arm]) -> Panels:
    panels: Panels = {}
    for arm in arms:
        for setting in dict.fromkeys(setting for setting, _ in arm.columns):
            histories = [record.history for record in arm.records if setting in record.scores]
            key = next((key for key in (f"accuracy/{setting}", "accuracy") if key in histories[0][-1]), None)
            if key:
                points = [(rows[0]["epoch"], fmean(row[key] for row in rows)) for rows in zip(*histories, strict=True)]
                panels.setdefault(f"{setting}, {arm.backbone}", {})[arm.label] = points
    return panels


def _bars(arms: Sequence[Arm]) -> Panels:
    panels: Panels = {}
    for column in ABLATION.columns:
        for arm in sorted(arms, key=lambda arm: (*ABLATION.methods, arm.method).index(arm.method)):
            if seeds := list(arm.by_seed(column).values()):
                spread = stdev(seeds) if len(seeds) > 1 else 0
                paper = ABLATION.figure(arm.method, arm.backbone, column)
                panels.setdefault(f"{column[0]}, {arm.backbone}", {})[arm.label] = fmean(seeds), spread, paper
    return panels


def draw(path: Path, title: str, panels: Panels) -> None:
    from matplotlib.figure import Figure

    columns = min(len(panels), 4 if path.name.startswith("ablation") else 3)
    rows = -(-len(panels) // max(columns, 1))
    figure = Figure(figsize=(max(3.2 * columns, 5), 2.6 * rows + 0.6), layout="constrained")
    for place, (name, series) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(
            rows, columns, place, title=name, ylabel="held-out accuracy (%)" if "reid" in title else "accuracy (%)"
        )
        axes.set_prop_cycle(color=SPARE_COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
        if path.name.startswith("ablation"):
            for label, (mean, spread, paper) in series.items():
                axes.bar(label, mean, yerr=spread or None, color=COLOURS.get(label))
                if paper is not None:
                    axes.plot(label, paper, "kD")
            axes.set_ylim(0, 100)
        else:
            for label, points in series.items():
                axes.plot(*zip(*points, strict=True), label=label, color=COLOURS.get(label))
            axes.set_xlabel("epoch")
            axes.locator_params(axis="x", integer=True)
            axes.legend(frameon=False)
    key = "bars: ours; diamonds: the paper" if path.name.startswith("ablation") else "mean over seeds"
    figure.suptitle(f"{title}\n({key})", parse_math=False, wrap=True)
    with atomic(path) as partial:
        figure.savefig(partial, dpi=90, metadata={"Description": digest(panels)})  # tells a stale plot from a fresh one
