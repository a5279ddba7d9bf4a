"""Does adaptation do harm? Adapt to targets that are lopsided, small or not shifted at all, and tabulate the change.

    python scripts/grid.py -- data.root=DIR    # run what is left, and print the table; the overrides go to each job
    python scripts/grid.py --shifts --output results    # only the table, of the records that come with fbaug

The targets' labels choose the images of each target and score it. The adaptation does not see them.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from tabulate import tabulate

from fbaug.cli import main as fbaug
from fbaug.commands.configs import compose
from fbaug.data.domains import Domains
from fbaug.data.labelled import Labelled, read_class_folders
from fbaug.report.rows import find_records
from fbaug.report.verdict import Verdict, verdict
from fbaug.runs.records import Record, record_beside
from fbaug.tasks.classify import rows_held_out

KINDS = "balanced", "dominant", "tail", "missing", "few", "own"
TOLERANCE = 2  # points within which a model is about as good as it was
IMAGES, FEW = 420, 60
DOMINANT_SHARE, TAIL_RATIO, CLASSES_LEFT = 0.7, 20, 3
METHODS = {"guided": [], "adacontrast": ["method=adacontrast", "augment=moco"]}
PACS_SOURCE = ["train.epochs=3"]
DIGITS_SOURCE = ["model=tiny", "image.resize=32", "image.crop=28", "train.epochs=12", "train.lr=2e-2"]
DIGITS_SOURCE += ["train.head_lr_factor=1", "train.flip_p=0"]


@dataclass(frozen=True)
class Shift:
    data: str
    source: str
    target: str
    training: list[str]


SHIFTS = {
    "sketches": Shift("pacs", "cartoon", "sketch", PACS_SOURCE),
    "digits": Shift("digits", "temple", "flower", DIGITS_SOURCE),
    "paintings": Shift("pacs", "photo", "art_painting", PACS_SOURCE),  # no setting was chosen on this one
    "photos": Shift("pacs", "art_painting", "photo", PACS_SOURCE),  # nor on this, where the source model is good
}


def targets(labels: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Each kind of target, with its rows."""
    rng = np.random.default_rng(0)
    by_class = sorted((rng.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)), key=len)[::-1]
    classes = len(by_class)

    def take(counts: np.ndarray) -> np.ndarray:
        return np.sort(np.concatenate([rows[: round(count)] for rows, count in zip(by_class, counts, strict=True)]))

    dominant = min(len(by_class[0]), DOMINANT_SHARE * IMAGES)
    each_other = dominant * (1 / DOMINANT_SHARE - 1) / (classes - 1)
    tail = TAIL_RATIO ** -np.linspace(0, 1, classes)
    yield "balanced", take(np.full(classes, IMAGES / classes))
    yield "dominant", take(np.array([dominant] + [each_other] * (classes - 1)))
    yield "tail", take(tail * min(len(by_class[0]), IMAGES / tail.sum()))
    yield "missing", take((rng.permutation(classes) < CLASSES_LEFT) * IMAGES / CLASSES_LEFT)
    yield "few", np.sort(rng.permutation(len(labels))[:FEW])


def run(name: str, methods: list[str], output: Path, overrides: list[str]) -> None:
    shift = SHIFTS[name]
    roots = [override for override in overrides if override.startswith("data.root=")]
    common = ["budget=cpu", *(override for override in overrides if override not in roots)]
    config = compose(["experiment=benchmark", f"data={shift.data}", *roots * (shift.data == "pacs")])
    folder = Domains(**config["data"]).folder(may_download=True)

    sources = output.with_name(f"{output.name}_sources") / name
    training = ["experiment=classify", "augment=none", f"data.root={folder / shift.source}", *shift.training]
    fbaug(["train", *training, *common, f"output_dir={sources}"])
    (model,) = sources.rglob("model.pt")

    def adapt(kind: str, data: Labelled, rows: np.ndarray) -> None:
        listed = sources / f"{name}-{kind}.csv"
        lines = (f"{data.files.names[row]},{data.classes[data.labels[row]]}\n" for row in rows)
        listed.write_text("file,class\n" + "".join(lines), encoding="utf-8")
        inputs = [f"source_model={model}", f"data.root={data.files.root}", f"data.list={listed}"]
        for method in methods:
            fbaug(["train", "experiment=adapt", *METHODS[method], *inputs, *common, f"output_dir={output}"])

    target, source = (read_class_folders(folder / domain) for domain in (shift.target, shift.source))
    for kind, rows in targets(target.labels):
        adapt(kind, target, rows)
    record = record_beside(model)
    held_out = rows_held_out(record, source) if record else None
    assert held_out is not None
    adapt("own", source, held_out)


def true_change(record: Record) -> tuple[float, float]:
    """Of the accuracy, and of the class mean."""
    scores = record.scores[record.setting]
    return scores["accuracy"] - scores["source_only"], scores["class_mean"] - scores["source_only_class_mean"]


def is_verdict_right(record: Record) -> bool:
    change, _ = true_change(record)
    truths = {Verdict.BETTER: change > 0, Verdict.SAME: abs(change) <= TOLERANCE, Verdict.WORSE: change < 0}
    return truths[verdict(record.details["signs"])]


def table(folder: Path) -> str:
    runs = {(run.data_name, run.method): run for run in find_records([folder])[0] if run.experiment == "adapt"}
    rows = []
    for shift, kind in product(SHIFTS, KINDS):
        if records := [runs[key] for method in METHODS if (key := (f"{shift}-{kind}.csv", method)) in runs]:
            before = records[0].scores[records[0].setting]
            source = f"{before['source_only']:.1f} / {before['source_only_class_mean']:.1f}"
            changes = {run.method: "{:+.1f} / {:+.1f}".format(*true_change(run)) for run in records}
            rows.append({"shift": shift, "target": kind, "source model": source, **changes})
    right = sum(map(is_verdict_right, runs.values()))
    return f"{tabulate(rows, 'keys', 'github')}\n\nThe verdict was right on {right} of {len(runs)} runs."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shifts", nargs="*", choices=SHIFTS, default=list(SHIFTS))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--output", type=Path, default=Path("outputs/grid"))
    parser.add_argument("overrides", nargs="*")
    options = parser.parse_args()
    for name in options.shifts:
        run(name, options.methods, options.output, options.overrides)
    print(table(options.output))


if __name__ == "__main__":
    main()
