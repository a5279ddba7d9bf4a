"""`fbaug evaluate`."""

import json
import logging
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

import torch
from omegaconf import OmegaConf

from fbaug.commands.outputs import check_apart, new_file, new_sheet
from fbaug.data.labelled import Labelled, list_images
from fbaug.data.pairing import beside
from fbaug.data.splits import scored_part
from fbaug.errors import UserError
from fbaug.models.inference import counted, describe, read_views
from fbaug.models.network import Network, model_file
from fbaug.report.confusions import by_class, count_confusions, draw_confusions
from fbaug.report.render import as_text
from fbaug.report.tables import METRIC_NAMES, Table
from fbaug.runs.records import record_beside
from fbaug.system.hardware import claim, tune_process
from fbaug.system.joining import join
from fbaug.system.resources import bundled
from fbaug.system.storage import write_text
from fbaug.tasks.classify import rows_held_out
from fbaug.training.supervised import class_mean, percent
from reid.crops import MARKET_LAYOUTS, Layout, read_test_set
from reid.datasets import PeopleSource
from reid.metrics import evaluate

log = logging.getLogger(__name__)

Scores = dict[str, float]
RERANKED = "reranked_"  # before the name of each re-ranked figure


def run(
    model: Path,
    data: Path,
    list_file: Path | None,
    label_column: str | None,
    rerank: bool,
    output: Path | None,
    scores_file: Path | None,
    overwrite: bool,
    device: str,
    precision: str,
) -> None:
    tune_process()
    network = Network.load(model)
    is_reid = network.spec.kind == "reid"
    if is_reid and (list_file or output):
        raise UserError(f"--list and -o are for classifiers, and {model} is a ReID model")
    if rerank and not is_reid:
        raise UserError(f"--rerank is for ReID models, and {model} is a classifier")

    with new_file(scores_file, ".json", overwrite) if scores_file else nullcontext(), claim(device, precision) as place:
        network.place(place)
        if is_reid:
            scores = _score_retrieval(network, data, rerank)
        else:
            picture = output or beside(data, "confusions.png")
            check_apart(picture, data)
            with new_sheet(picture):
                scores = _score_classes(network, _test_images(network, model, data, list_file, label_column), picture)
        if scores_file:
            write_text(scores_file, json.dumps(scores, indent=2) + "\n")


def _test_images(network: Network, model: Path, root: Path, list_file: Path | None, column: str | None) -> Labelled:
    listing = list_images(root, list_file, column, classes_are_known=True)
    data, is_test_split = scored_part(listing, network.spec.classes)
    record = None if is_test_split else record_beside(model_file(model))
    if record and (rows := rows_held_out(record, data)) is not None:
        log.info("The model was trained on these images, so only those that its run held out are scored")
        data = data.subset(rows)
    log.info("Scoring %s", data.summary())
    return data


@torch.no_grad()
def _score_classes(network: Network, data: Labelled, picture: Path) -> Scores:
    batches = counted(read_views(network, data.files), "Classifying", len(data.files))
    predicted = join((network(images)[1].argmax(dim=1) for images in batches), len(data.files)).cpu()
    labels = torch.from_numpy(data.labels)
    scores = {"accuracy": percent(predicted == labels), "class_mean": class_mean(predicted == labels, labels)}

    counts = count_confusions(data.labels, predicted.numpy(), len(data.classes))
    draw_confusions(picture, counts, data.classes)
    overall = Table(f"{len(labels):,} images", ["accuracy", METRIC_NAMES["class_mean"]], [_cells(scores)], [])
    print(as_text([by_class(counts, data.classes), overall]) + str(picture))
    return scores


def _score_retrieval(network: Network, root: Path, rerank: bool) -> Scores:
    source = PeopleSource(name="custom", root=root, layouts=_known_layouts())
    query, gallery = read_test_set(*source.locate(needs_training=False))
    sides = []
    for title, crops in ("Describing the queries", query), ("Describing the gallery", gallery):
        features = describe(network, read_views(network, crops.files), title, len(crops.files))
        sides.append((features, crops.ids, crops.cameras))

    scores: Scores = {}
    rows = []
    for is_reranked in (False, True) if rerank else (False,):
        figures = asdict(evaluate(*sides[0], *sides[1], rerank=is_reranked))
        scored, unmatched = figures.pop("queries"), figures.pop("unmatched")
        scores |= {RERANKED * is_reranked + name: figure for name, figure in figures.items()}
        rows.append(["re-ranked" if is_reranked else "by cosine", *_cells(figures)])
    notes = [f"{unmatched:,} queries have no match on another camera, and were left out."] if unmatched else []
    notes += ["Re-ranking uses all queries at once. The paper's figures are without it."] if rerank else []
    print(as_text([Table(f"{scored:,} queries", ["ranking", *(METRIC_NAMES[name] for name in figures)], rows, notes)]))
    return scores


def _cells(scores: Scores) -> list[str]:
    return [f"{figure:.2f}" for figure in scores.values()]


def _known_layouts() -> list[Layout]:
    """Market-1501's, and those that the other experiments' files state."""
    layouts = list(MARKET_LAYOUTS)
    for path in sorted(bundled("configs").glob("experiment/reid_*.yaml")):
        stated = OmegaConf.select(OmegaConf.load(path), "data.layouts", default=[])
        layouts += [Layout.model_validate(OmegaConf.to_object(layout)) for layout in stated]
    return layouts
