from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import torch.nn.functional as F

import grid
from fbaug.adaptation.graph import centred, neighbour_graph, propagate
from fbaug.adaptation.guide import Guide
from fbaug.adaptation.pseudo_labels import first_labels, insight, with_vote
from fbaug.adaptation.restyling import restyled_outputs
from fbaug.adaptation.signs import signs
from fbaug.adaptation.styles import centred_by_style, find_styles, is_split_by_class
from fbaug.data.cache import Pixels
from fbaug.models import similarity
from fbaug.models.network import Network
from fbaug.report.verdict import Verdict, verdict
from fbaug.system.hardware import Hardware

from helpers import (
    QUICK_CLASSIFY,
    QUICK_PACS,
    assert_same_weights,
    make_classes,
    make_inputs,
    make_network,
    read_csv,
    records_in,
    save,
    task,
    weights_in,
)

CPU = Hardware(torch.device("cpu"))


def clusters(sizes, noise=0.5):
    labels = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    return 2 * F.one_hot(labels, 32) + noise * torch.randn(len(labels), 32), labels


def answers(labels, skill, bias=0.0):
    """The logits of a model that leans towards the last class."""
    logits = skill * F.one_hot(labels) + torch.randn(len(labels), int(labels.max()) + 1)
    logits[:, -1] += bias
    return logits


def accuracy(scores, labels):
    return (scores.argmax(dim=1) == labels).float().mean()


def test_the_graph_and_the_propagation_are_those_of_dense_matrices(monkeypatch):
    monkeypatch.setattr(similarity, "CHUNK_QUERIES", 16)
    points, seeds = F.normalize(torch.randn(50, 8)), torch.rand(50, 3)
    cosines = (points @ points.T).fill_diagonal_(-1)
    edges = cosines.clamp(min=0) ** 3 * (cosines >= cosines.topk(4).values[:, -1:])
    edges = edges + edges.T
    expected = edges / (edges.sum(dim=0) * edges.sum(dim=1, keepdim=True)).sqrt()
    graph = neighbour_graph(points, 4)
    torch.testing.assert_close(graph.to_dense(), expected)
    closed_form = 0.2 * torch.linalg.solve(torch.eye(50) - 0.8 * expected, seeds)
    torch.testing.assert_close(propagate(graph, seeds, 0.8), closed_form, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("sizes", "skill", "bias"), [([100] * 4, 1, 1.5), ([280, 40, 40, 40], 3, 0), ([15] * 4, 2, 0), ([100] * 4, 6, 0)]
)
def test_the_labels_are_nearly_all_right_whatever_the_models_fault(sizes, skill, bias):
    features, labels = clusters(sizes, noise=0.35)
    logits = answers(labels, skill, bias)
    spread, trust = first_labels(centred(features), logits, [torch.arange(len(labels))], is_guided=True)
    assert accuracy(with_vote(spread, logits, trust), labels) >= max(0.97, accuracy(logits, labels))


def test_a_guide_that_does_not_see_the_classes_has_no_insight():
    features, labels = clusters([100] * 4)
    logits = answers(labels, skill=2)
    assert insight(centred(torch.randn_like(features)), logits) < 0.1 < 0.6 < insight(centred(features), logits)


def test_two_styles_are_found_only_where_both_the_looks_and_the_guide_part_them():
    features, labels = clusters([150] * 4, noise=0.2)
    is_dark = torch.arange(600) % 2 == 0
    images = np.random.default_rng(0).integers(128, 256, (600, 3, 8, 8), dtype=np.uint8)
    images[is_dark] //= 8
    pixels, styled = Pixels(images, CPU.device), features + 4 * is_dark[:, None] * F.one_hot(torch.tensor(9), 32)
    assert len(find_styles(pixels, centred(features))) == 1
    styles = find_styles(pixels, centred(styled))
    assert sorted(is_dark[rows].float().mean().item() for rows in styles) == [0, 1]
    torch.testing.assert_close(centred_by_style(styled, styles), centred_by_style(features, styles))
    assert not is_split_by_class(styles, answers(labels, skill=4))
    assert is_split_by_class(list(torch.arange(600).split([150, 450])), answers(labels, skill=4))


def test_restyling_never_lowers_the_confidence_and_leaves_the_network_as_it_was():
    network, images = make_network(CPU), make_inputs(CPU.device).images
    plain = network.outputs(images)
    _, logits = restyled_outputs(network, images, [torch.arange(12)], plain)
    assert logits.softmax(dim=1).amax(dim=1).mean() >= plain[1].softmax(dim=1).amax(dim=1).mean()
    torch.testing.assert_close(network.outputs(images), plain, rtol=0, atol=0)


@pytest.fixture
def adapt(train):
    """The arguments that adapt a model to a small folder."""
    make_classes("d", "abc", 6)
    train(*QUICK_CLASSIFY, "augment=none", "data.root=d", output="source")
    model = next(Path("source").rglob("model.pt"))
    return ["experiment=adapt", f"source_model={model}", "data.root=d", "adapt.epochs=2", "adapt.min_epoch_steps=1"]


def test_any_timm_model_guides_and_sees_each_image_once(adapt, train, fresh_cache, monkeypatch):
    torch.save(timm.create_model("test_resnet").state_dict(), "guide.pth")
    guide = ["method.guide=test_resnet", "method.guide_weights=guide.pth", "method.guide_size=32"]
    seen, pool = [], Network.pool
    monkeypatch.setattr(Network, "pool", lambda self, images: seen.append(images.shape) or pool(self, images))
    for output in "first", "again":
        train(*adapt, *guide, output=output)
    assert sum(shape[0] for shape in seen if shape[-1] == 32) == 18
    assert_same_weights(weights_in("first"), weights_in("again"))


@pytest.mark.parametrize("guide", ["method.guide=null", "method.guide=test_vit"])
@pytest.mark.parametrize(("count", "shades"), [(2, 2), (33, 1), (401, 1)])
def test_a_target_of_two_images_or_of_copies_gets_finite_answers(count, shades, guide, adapt, train, monkeypatch):
    if guide != "method.guide=null":
        monkeypatch.setattr(Guide, "features", lambda self, files, hardware: torch.ones(len(files), 4))
    for number in range(count):
        save(f"odd/{number}.png", np.full((20, 20, 3), 100 * (number % shades), np.uint8))
    train(*adapt, guide, "data.root=odd")
    rows = read_csv(next(Path("outputs").rglob("predictions.csv")))
    assert [0 < float(row["confidence"]) <= 1 for row in rows] == [True] * count


def test_a_wrong_guide_is_refused_before_training(adapt, refused):
    assert "timm has no model 'dino'" in refused("train", *adapt, "method.guide=dino")
    assert not Path("outputs").exists()


def test_a_useless_guide_is_set_aside(train, monkeypatch, capsys):
    demo = ["method=guided", "source.epochs=4", "adapt.epochs=1"]
    train(*demo, "method.guide=null")
    monkeypatch.setattr(Guide, "features", lambda self, files, hardware: torch.randn(len(files), 16))
    without, misguided = (record.scores["T2F"]["accuracy"] for record in train(*demo))
    assert "does not tell these classes apart" in capsys.readouterr().err
    assert misguided == pytest.approx(without, abs=3)


def test_a_stopped_run_ends_as_an_unbroken_one(adapt, train, train_until_step, plain_guide):
    train(*adapt, output="unbroken")
    train_until_step(1, *adapt)
    train(*adapt)
    assert_same_weights(weights_in("outputs"), weights_in("unbroken"))


def test_it_is_the_improved_recipe_on_pacs_and_takes_any_arm(train, tiny_pacs, plain_guide):
    pacs = ["experiment=pacs_single", "recipe=improved", "pairs=P2S", f"data.root={tiny_pacs}", *QUICK_PACS]
    train(*pacs)
    records = train(*pacs, "augment=fbaug", f"masks.root={tiny_pacs}/PACS_masks")
    assert sorted(record.label for record in records) == ["improved+guided", "improved+guided+fbaug"]


def test_adacontrast_keeps_its_settings_in_adapt():
    chosen = task("experiment=adapt", "source_model=.", "data.root=.", "method=adacontrast")
    assert (chosen.adapt.epochs, chosen.adapt.solver, chosen.augment.name) == (15, "sgd", "fbaug")


def chance_change(record):
    """The standard error of the change in points, if each changed prediction is as likely to help as to harm."""
    images = record.data["images"]
    changed = images * record.details["signs"]["changed"] / 100
    return 100 * changed**0.5 / images


def test_on_the_digits_the_grid_gains_and_no_target_loses_more_than_chance(monkeypatch):
    """Each processor trains another source model, and on 60 images four of them are almost seven points."""
    monkeypatch.setattr(Guide, "features", lambda self, files, hardware: None)
    grid.run("digits", ["guided"], Path("grid"), [])
    records = records_in("grid")
    assert len(records) == 6
    assert np.mean([grid.true_change(record) for record in records]) > grid.TOLERANCE
    for record in records:
        assert min(grid.true_change(record)) >= -grid.TOLERANCE - chance_change(record), record.data_name


def test_the_verdict_tells_mended_answers_from_broken_ones():
    features, labels = clusters([280, 40, 40, 40], noise=0.3)
    good, shaky = answers(labels, skill=6), answers(labels, skill=1)
    cases = {Verdict.BETTER: (shaky, good), Verdict.SAME: (good, good), Verdict.WORSE: (good, shaky)}
    assert [verdict(signs(features, *logits, "abcd")) for logits in cases.values()] == list(cases)
    assert signs(features, shaky, good, "abcd")["shares"]["a"][1] == 70


@pytest.mark.parametrize(
    ("method", "needs_gpu"), [("guided", False), ("tent", False), ("batchnorm", False), ("adacontrast", True)]
)
def test_only_a_long_adaptation_is_sized_for_a_gpu(method, needs_gpu):
    adaptation = task("experiment=adapt", f"method={method}", "source_model=model.pt", "data.root=.")
    assert adaptation.is_sized_for_gpu == needs_gpu
