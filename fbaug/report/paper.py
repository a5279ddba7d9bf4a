"""The paper's four tables: their shapes, and their figures from `results/paper.csv`."""

import csv
from dataclasses import dataclass
from functools import cache

from fbaug.system.resources import bundled

Column = tuple[str, str]  # setting, metric

AVERAGE = "average"
PAIRS = ("P2A", "P2C", "P2S", "A2P", "A2C", "A2S")
QUOTED = {"nel", "adda", "dsn", "ita", "kd"}  # the paper took these from other work


@dataclass(frozen=True)
class PaperTable:
    number: int
    title: str
    experiment: str
    columns: tuple[Column, ...]
    methods: tuple[str, ...]
    backbones: tuple[str, ...] = ("resnet18",)
    notes: tuple[str, ...] = ()

    def figure(self, method: str, backbone: str, column: Column) -> float | None:
        method = "fbaug" if method == "fbaug_erasing" else method  # what the released code runs for "Ours"
        return _figures().get((self.number, method, backbone, *column))


@cache
def _figures() -> dict[tuple[int, str, str, str, str], float]:
    with (bundled("results") / "paper.csv").open(encoding="utf-8") as file:
        rows = list(csv.reader(file))[1:]
    return {
        (int(table), method, backbone, setting, metric): float(value)
        for table, method, backbone, setting, metric, value in rows
    }


def _reid(name: str, setting: str, experiment: str) -> PaperTable:
    notes = (
        "mAP is the paper's trapezoid form; plain mAP is the mean precision at the hits.",
        'The published "Ours" was run together with Random Erasing: fbaug_erasing is the row to compare with it, '
        "and fbaug is Algorithm 1 alone.",
    )
    columns = tuple((setting, metric) for metric in ("rank1", "rank5", "rank10", "map", "map_plain"))
    methods = ("none", "grayscale", "erasing", "fbaug", "fbaug_erasing")
    return PaperTable(4, name, experiment, columns, methods, ("resnet18", "efficientnet_b4"), notes)


_PACS = tuple((setting, "accuracy") for setting in (*PAIRS, AVERAGE))
_MISPRINT = "The averages of dsn and kd are as printed; their cells give 26.2 and 38.4."
ABLATION = PaperTable(3, "PACS, ablation", "pacs_single", _PACS, ("moco", "bps", "fpn", "fbaug"))
TABLES = (
    PaperTable(1, "PACS, single target", "pacs_single", _PACS, ("nel", "moco", "fbaug")),
    PaperTable(
        2,
        "PACS, multi-target",
        "pacs_multi",
        _PACS,
        ("adda", "dsn", "ita", "kd", "nel", "moco", "fbaug"),
        notes=(_MISPRINT,),
    ),
    ABLATION,
    _reid("Market-1501", "market1501", "reid_market"),
    _reid("DukeMTMC-reID", "duke", "reid_duke"),
)


def market_curves(backbone: str, method: str) -> list[dict[str, float]]:
    """The authors' loss and held-out accuracy on Market-1501 after each epoch, from the log in their repository."""
    with (bundled("results") / "paper_curves.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if (row["backbone"], row["augment"]) == (backbone, method)]
    return [
        {"epoch": int(row["epoch"]), "loss": float(row["train_loss"]), "accuracy": float(row["held_out_accuracy"])}
        for row in rows
    ]
