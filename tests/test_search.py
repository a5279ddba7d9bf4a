import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from fbaug.data.folders import find_images
from fbaug.models.network import Network
from fbaug.system.hardware import Hardware

from helpers import fbaug, make_classes, make_network, read_csv, save


@pytest.fixture
def described(monkeypatch, fresh_cache):
    """A model and a gallery, and the size of each batch that the model has described."""
    make_network(Hardware(torch.device("cpu"))).save(Path("model.pt"))
    make_classes("gallery", "abc", 5)
    sizes, describe = [], Network.describe
    monkeypatch.setattr(Network, "describe", lambda self, images: sizes.append(len(images)) or describe(self, images))
    return sizes


def test_the_matches_are_those_of_the_predicted_features(described):
    make_classes("queries", "ab", 2, seed=1)
    fbaug("search", "model.pt", "queries", "gallery", "--count", 3)
    features, names = {}, {}
    for folder in "queries", "gallery":
        fbaug("predict", "model.pt", folder, "-o", f"{folder}.npy")
        features[folder] = np.load(f"{folder}.npy")
        names[folder] = [row["file"] for row in read_csv(f"{folder}_files.csv")]
    cosines = features["queries"] @ features["gallery"].T
    rows = read_csv("queries_matches.csv")
    assert [(row["query"], row["rank"]) for row in rows] == [(name, k) for name in names["queries"] for k in "123"]
    found = [cosines[names["queries"].index(row["query"]), names["gallery"].index(row["match"])] for row in rows]
    np.testing.assert_allclose(found, -np.sort(-cosines)[:, :3].ravel(), atol=1e-4)
    np.testing.assert_allclose(found, [float(row["similarity"]) for row in rows], atol=1e-3)
    assert Image.open("queries_matches.png").height > 4 * 128
    assert "queries_matches.png" not in find_images(Path()).names


def test_only_new_content_is_described_again(described, fresh_cache):
    search = ["search", "model.pt", "query.png", "gallery", "--count", 99, "--overwrite"]
    shutil.copy("gallery/b/2.png", "query.png")
    fbaug(*search)
    assert (sum(described), len(read_csv("query_matches.csv"))) == (15, 15)
    Path("gallery/a").rename("gallery/moved")
    save("gallery/c/0.png", np.zeros((9, 9, 3), np.uint8))
    fbaug(*search)
    assert sum(described) == 16
    before = read_csv("query_matches.csv")

    for part in fresh_cache.glob("features/*/*.npz"):
        part.write_bytes(part.read_bytes()[:-300])
    fbaug(*search)
    assert sum(described) == 31
    assert {row["match"] for row in read_csv("query_matches.csv")} == {row["match"] for row in before}


def test_another_model_has_features_of_its_own(described):
    fbaug("search", "model.pt", "gallery/a/0.png", "gallery")
    make_network(Hardware(torch.device("cpu"))).save(Path("model.pt"))
    fbaug("search", "model.pt", "gallery/a/0.png", "gallery", "--overwrite")
    assert sum(described) == 30


def test_no_output_replaces_a_file_or_lies_in_the_gallery(described, refused):
    Path("mine.csv").write_text("mine")
    assert "--overwrite" in refused("search", "model.pt", "gallery/a/0.png", "gallery", "-o", "mine.csv")
    assert "overlaps" in refused("search", "model.pt", "gallery/a", "gallery")
    assert Path("mine.csv").read_text() == "mine"
