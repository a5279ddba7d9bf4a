"""Which classes a classifier takes for which: as a table by class, and as a picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fbaug.report.tables import Table
from fbaug.system.storage import atomic

MOST_NAMED = 60  # classes in the picture; more names would overprint
MOST_NUMBERED = 20


def count_confusions(labels: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """At (true class, predicted class), the number of images."""
    return np.bincount(labels * classes + predicted, minlength=classes**2).reshape(classes, classes)


def by_class(counts: np.ndarray, classes: Sequence[str]) -> Table:
    rows = []
    for true in np.flatnonzero(counts.sum(axis=1)).tolist():
        images, wrong = counts[true].sum(), counts[true] * (np.arange(len(classes)) != true)
        mistake = f"{classes[int(wrong.argmax())]} ({wrong.max():,})" if wrong.any() else ""
        rows.append([classes[true], f"{images:,}", f"{100 * counts[true, true] / images:.1f}", mistake])
    return Table("By class", ["class", "images", "accuracy", "most often taken for"], rows, [])


def draw_confusions(path: Path, counts: np.ndarray, classes: Sequence[str]) -> None:
    from matplotlib.figure import Figure

    shares = 100 * counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    inches = min(4 + 0.2 * len(classes), 14)
    figure = Figure(figsize=(inches + 1, inches), layout="constrained")
    axes = figure.add_subplot(xlabel="predicted class", ylabel="true class")
    figure.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=100), label="percent of the true class", shrink=0.8)
    if len(classes) <= MOST_NAMED:
        axes.set_xticks(range(len(classes)), classes, parse_math=False, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(classes)), classes, parse_math=False)
    for true, predicted in np.argwhere(counts).tolist() if len(classes) <= MOST_NUMBERED else ():
        colour = "white" if shares[true, predicted] > 50 else "black"
        axes.text(predicted, true, str(counts[true, predicted]), color=colour, ha="center", va="center", fontsize=8)
    with atomic(path) as partial:
        figure.savefig(partial, dpi=100, metadata={"Software": "fbaug"})
