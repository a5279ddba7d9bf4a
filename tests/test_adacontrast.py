import math
from copy import deepcopy

import pytest
import torch
import torch.nn.functional as F

from adacontrast.losses import info_nce
from adacontrast.memory import Bank, replace_oldest
from fbaug.adaptation.losses import diversity
from fbaug.adaptation.neighbours import faiss_search, torch_search
from fbaug.system.hardware import Hardware
from fbaug.training.classifier import _Best
from fbaug.training.loop import train_step
from fbaug.transforms import MocoView, weak_view

from helpers import make_adacontrast, make_network

CPU = Hardware(torch.device("cpu"))


def test_info_nce_leaves_out_negatives_of_the_same_pseudo_class():
    query, key = torch.tensor([[1.0, 0.0]]), torch.tensor([[0.6, 0.8]])
    queue, queue_labels = torch.tensor([[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0]]), torch.tensor([2, 0, 1])
    loss = info_nce(query, key, torch.tensor([2]), queue, queue_labels, temperature=0.5)
    assert loss.item() == pytest.approx(-math.log(math.exp(1.2) / (math.exp(1.2) + 1 + math.exp(-2))))


def test_diversity_is_of_the_mean_prediction():
    assert diversity(torch.eye(4) * 50).item() == pytest.approx(-math.log(4))
    assert diversity(torch.tensor([[200.0, 0.0]] * 3)).item() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("search", [torch_search, faiss_search])
def test_neighbours_vote_with_probabilities_by_cosine(search):
    bank = Bank(4, 2, 2, neighbours=3, search=search)
    probabilities = torch.tensor([[0.55, 0.45], [0.55, 0.45], [0.05, 0.95], [0.99, 0.01]])
    bank.push(torch.tensor([[1, 0], [1, 0.1], [0.01, 0.002], [10.0, 50.0]]), probabilities.log(), step=0)
    assert bank.pseudo_labels(torch.tensor([[5.0, 0.0], [0.0, 1.0]])).tolist() == [1, 0]


@pytest.mark.parametrize("count", [4, 128])
def test_faiss_finds_what_torch_finds(count):
    queries, bank = F.normalize(torch.randn(count, 256)), F.normalize(torch.randn(2000, 256))
    assert torch.equal(faiss_search(queries, bank, 3), torch_search(queries, bank, 3))


def test_the_oldest_rows_are_replaced():
    ring = torch.zeros(5)
    for step in range(3):
        replace_oldest(ring, torch.full((2,), step + 1.0), step)
    assert ring.tolist() == [3, 1, 2, 2, 3]


def test_the_bank_starts_with_the_source_models_view_of_every_image():
    learner = make_adacontrast(CPU)
    learner.begin()
    (images,) = learner.network.test_views(learner.target.images)
    similarities = learner.bank.features @ F.normalize(learner.network(images)[0]).T
    order = similarities.argmax(dim=1).tolist()
    assert sorted(order) == list(range(12)) != order
    assert similarities.amax(dim=1).min() > 0.9999


def test_filling_the_bank_also_classifies_the_target_in_its_own_order():
    learner = make_adacontrast(CPU)
    (images,) = learner.network.test_views(learner.target.images)
    for _ in range(30):  # settles BatchNorm, so that the classes differ
        learner.network.train()(images)
    learner.begin()
    assert len(learner.source_classes.unique()) > 1
    assert torch.equal(learner.source_classes, learner.network.classify(learner.target.images))


def test_a_step_is_the_protocols():
    learner = make_adacontrast(CPU, momentum=0.9, lr=0.01)
    learner.begin()
    optimizer = learner.schedule.optimizer(learner.network)
    rows = torch.arange(8)
    train_step(learner.train(), optimizer, rows, step=0)  # so that the two networks differ
    student, follower, bank, queue = map(
        deepcopy, (learner.network, learner.momentum_network, learner.bank, learner.queue)
    )

    torch.manual_seed(5)
    terms = train_step(learner, optimizer, rows, step=1)
    torch.manual_seed(5)
    images, masks = learner.target[rows]
    weak = weak_view(images, (16, 16))
    centres = images[..., 2:18, 2:18].contiguous(), masks[..., 2:18, 2:18]
    query_view, key_view = (MocoView((16, 16), min_scale=0.2)(learner.augment(*centres)) for _ in range(2))

    assert not torch.equal(query_view, key_view)
    labels = bank.pseudo_labels(student(weak)[0].detach())
    features, logits = student(query_view)
    for own, leading in zip(follower.parameters(), student.parameters(), strict=True):
        own.copy_(0.9 * own + 0.1 * leading.detach())
    keys = F.normalize(follower(key_view)[0])
    queue.labels[8:16] = labels  # the old keys there carry the new labels for this one step
    contrastive = info_nce(F.normalize(features), keys, labels, queue.keys, queue.labels, 0.07)
    expected = F.cross_entropy(logits, labels) + contrastive + diversity(logits)
    bank_features, bank_logits = follower(weak)

    close = {"rtol": 1e-3, "atol": 1e-3}
    torch.testing.assert_close(terms["loss"], expected, **close)
    torch.testing.assert_close(learner.momentum_network.state_dict(), follower.state_dict(), **close)
    torch.testing.assert_close(learner.queue.keys[8:16], keys, **close)
    assert torch.equal(learner.queue.labels[8:16], labels)
    oldest = [8, 9, 10, 11, 0, 1, 2, 3]
    torch.testing.assert_close(learner.bank.features[oldest], F.normalize(bank_features), **close)
    torch.testing.assert_close(learner.bank.probabilities[oldest], bank_logits.softmax(1), **close)


def test_the_loss_meets_the_batchs_labels_on_the_old_keys(monkeypatch):
    learner = make_adacontrast(CPU)
    learner.begin()
    learner.queue.labels.fill_(-1)
    old_keys, seen = learner.queue.keys.clone(), {}

    def spy(queries, keys, labels, queue, queue_labels, temperature):
        seen.update(keys=keys, labels=labels, queue=queue.clone(), queue_labels=queue_labels.clone())
        return info_nce(queries, keys, labels, queue, queue_labels, temperature)

    monkeypatch.setattr("adacontrast.step.info_nce", spy)
    train_step(learner.train(), learner.schedule.optimizer(learner.network), torch.arange(8), step=1)
    assert seen["queue_labels"].tolist() == [-1] * 8 + seen["labels"].tolist() + [-1] * 4
    assert torch.equal(seen["queue"], old_keys)
    assert torch.equal(learner.queue.keys[8:16], seen["keys"])


@pytest.mark.parametrize(("accuracies", "kept"), [([90, 99, 99, 98], 1), ([0, 0], 0), ([1, 2, 3], 2)])
def test_of_equally_good_source_epochs_the_earliest_is_kept(accuracies, kept):
    network = make_network(CPU)
    best = _Best(network)
    for epoch, accuracy in enumerate(accuracies):
        network.bottleneck.bias.data.fill_(epoch)
        best.offer(network, accuracy)
    assert best.network.bottleneck.bias.unique().tolist() == [kept]
