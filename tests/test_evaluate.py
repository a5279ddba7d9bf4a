import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

from bench.dense_reranking import reranked
from fbaug.data.folders import find_images
from fbaug.models import similarity
from fbaug.report.confusions import by_class, count_confusions
from reid import evaluate
from reid.reranking import reranked_distances

from helpers import QUICK_CLASSIFY, QUICK_PACS, QUICK_REID, fbaug, make_classes, make_people, save


def scores_of(*arguments):
    fbaug("evaluate", *arguments, "--json", "scores.json", "--overwrite")
    return json.loads(Path("scores.json").read_text())


def model_in(folder="outputs"):
    return next(Path(folder).rglob("model.pt"))


def mislabel(root):
    """So that no model is right on all images."""
    for number, path in enumerate(sorted(Path(root).glob("a/*"))[:3]):
        path.rename(Path(root, "b", f"moved{number}.png"))


@pytest.mark.parametrize("layout", ["held out", "splits", "list"])
def test_it_repeats_a_classifiers_own_figures(layout, train, capsys):
    for seed, folder in enumerate(["d/train", "d/val"] if layout == "splits" else ["d"]):
        mislabel(make_classes(folder, "abc", 11, seed=seed))
    names = find_images(Path("d")).names
    rows = [f"{name},{name[0]},{'train' if row % 3 else 'test'}" for row, name in enumerate(names)]
    Path("list.csv").write_text("\n".join(["file,label,split", *rows]))
    listed = layout == "list"
    (record,) = train(*QUICK_CLASSIFY, "augment=none", "data.root=d", "seed=3", *["data.list=list.csv"] * listed)
    capsys.readouterr()
    assert scores_of(model_in(), "d", *["--list", "list.csv"] * listed) == record.scores[record.setting]
    assert f"{record.data['test']} images" in capsys.readouterr().out
    assert Image.open("d_confusions.png").width > 400


def test_it_repeats_an_adapted_models_figure(train, tiny_pacs):
    (record,) = train("experiment=pacs_single", "pairs=P2S", "augment=moco", *QUICK_PACS, f"data.root={tiny_pacs}")
    scores = scores_of(model_in("outputs/pacs_single"), tiny_pacs / "PACS/sketch", "-o", "sketch.png")
    assert scores["accuracy"] == pytest.approx(record.scores["P2S"]["accuracy"], abs=1e-5)


def test_what_cannot_be_scored_is_refused(train, refused):
    make_classes("d", "ab", 3)
    make_classes("other", "xy", 1)
    train(*QUICK_CLASSIFY, "augment=none", "data.root=d")
    assert "are x, y, and the model's are a, b" in refused("evaluate", model_in(), "other")
    assert "is a classifier" in refused("evaluate", model_in(), "d", "--rerank")
    mine = save("d_confusions.png", np.zeros((4, 4), np.uint8))
    assert "not an earlier picture" in refused("evaluate", model_in(), "d")
    assert Image.open(mine).size == (4, 4)


def test_the_table_by_class_names_the_commonest_mistake():
    counts = count_confusions(np.array([0, 0, 0, 0, 2]), np.array([0, 2, 2, 1, 2]), 3)
    assert by_class(counts, "abc").rows == [["a", "4", "25.0", "c (2)"], ["c", "1", "100.0", ""]]


def test_it_repeats_a_reid_runs_figures_without_the_training_images(train):
    make_people("crops")
    (record,) = train("experiment=reid_custom", "data.root=crops", *QUICK_REID)
    shutil.rmtree("crops/bounding_box_train")
    assert scores_of(model_in(), "crops") == record.scores[record.setting]
    both = scores_of(model_in(), "crops", "--rerank")
    assert both["map"] == record.scores[record.setting]["map"]
    assert 0 < both["reranked_map"] <= both["reranked_map_plain"]


def clusters(count, seed):
    generator = torch.Generator().manual_seed(seed)
    ids = torch.randint(30, (count,), generator=generator)
    centres = torch.randn(30, 16, generator=torch.Generator().manual_seed(99))
    return F.normalize(centres[ids] + 0.7 * torch.randn(count, 16, generator=generator)), ids


@pytest.mark.parametrize(("queries", "gallery"), [(1, 2), (3, 9), (60, 400)])
def test_reranking_equals_the_dense_reference(queries, gallery, monkeypatch):
    monkeypatch.setattr(similarity, "CHUNK_QUERIES", 32)
    features = clusters(queries, 0)[0], clusters(gallery, 1)[0]
    expected = reranked(*(part.numpy() for part in features))
    np.testing.assert_allclose(np.stack(list(reranked_distances(*features))), expected, atol=1e-5)


def test_reranking_raises_the_map_of_clustered_features():
    sides = (*clusters(100, 0), [0] * 100, *clusters(500, 1), [1] * 500)
    assert evaluate(*sides, rerank=True).map > evaluate(*sides).map + 3


def test_reranking_copies_of_one_feature_gives_finite_distances():
    same = F.normalize(torch.ones(40, 8))
    assert np.isfinite(list(reranked_distances(same[:3], same))).all()
