"""From a model's shaky answers to better labels, by way of which images are alike.

Each function takes unit `points` (N, D) that stand for the images, and labels are probabilities (N, classes).
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from fbaug.adaptation.graph import neighbour_graph, propagate
from fbaug.models.similarity import nearest

FEWEST_NEIGHBOURS, MOST_NEIGHBOURS = 3, 10
FAR, NEAR = 0.95, 0.8  # the reach of a propagation
PROBE_ROUNDS = 5
PROBE_SHARPNESS = 10  # turns the probe's scores, which lie near 0 and 1, into logits
FULL_EVENING = 0.6  # up to this trust, the sizes of the model's classes count for nothing
VOTE_WEIGHT, VOTE_POWER = 2, 3  # the source model's own vote weighs 2 × trust³
FLOOR = 0.02  # no class is ruled out by the graph alone
TEST_NEIGHBOURS, TEST_IMAGES = 5, 5000  # of `insight`


def insight(points: Tensor, logits: Tensor) -> float:
    """How often the images that a model is surest of have neighbours of their class: 0 by chance, and 1 if always."""
    confidences, classes = logits.softmax(dim=1).max(dim=1)
    (sure,) = (confidences >= confidences.median()).nonzero().T
    sure = sure[:: 1 + len(sure) // TEST_IMAGES]
    _, neighbours = nearest(points[sure], points, min(TEST_NEIGHBOURS + 1, len(points)))  # each finds itself first
    agreement = (classes[neighbours[:, 1:]] == classes[sure, None]).float().mean()
    return _beyond_chance(agreement, chance=_hard(logits).mean(dim=0)[classes[sure]].mean())


def first_labels(points: Tensor, logits: Tensor, styles: list[Tensor], is_guided: bool) -> tuple[Tensor, Tensor]:
    """Labels from the source model's `logits`, and the trust (N, 1) in that model on the style of each image.

    A shift crowds a model's answers into a few classes, so the classes are evened out before they spread. The better
    the answers hold together, the less that is done, which protects a target on which one class really dominates.
    """
    graph = _graph(points, classes=logits.shape[1])
    own, of_neighbours = _hard(logits), _hard(graph @ _hard(logits))
    seeds, trust = logits.softmax(dim=1), logits.new_empty(len(logits), 1)
    for rows in styles:
        trust[rows] = kappa = _kappa(own[rows], of_neighbours[rows])
        if is_guided:
            evening = min(1, (1 - kappa) / (1 - FULL_EVENING))
            seeds[rows] /= (logits.shape[1] * seeds[rows].mean(dim=0)).clamp(min=1e-9) ** evening
    if not is_guided:  # the model's own graph shares its mistakes, and bears only a short step
        return _spread(graph, seeds, NEAR), trust
    return _refine(_spread(graph, seeds, FAR), points, graph), trust


def renewed_labels(points: Tensor, logits: Tensor, is_guided: bool) -> Tensor:
    """Labels from the student's `logits`. They are mostly right by now, so they are spread less far."""
    graph = _graph(points, classes=logits.shape[1])
    labels = _spread(graph, logits.softmax(dim=1), NEAR)
    return _refine(labels, points, graph) if is_guided else labels


def with_vote(labels: Tensor, source_logits: Tensor, trust: Tensor) -> Tensor:
    """The source model has a say too, which protects one that is already right."""
    weight = VOTE_WEIGHT * trust**VOTE_POWER
    return ((labels + FLOOR).log() + weight * source_logits.log_softmax(dim=1)).softmax(dim=1)


def _graph(points: Tensor, classes: int) -> Tensor:
    """On a small target an image has fewer neighbours: a third of the images of an average class."""
    return neighbour_graph(points, min(max(len(points) // (3 * classes), FEWEST_NEIGHBOURS), MOST_NEIGHBOURS))


def _refine(labels: Tensor, points: Tensor, graph: Tensor) -> Tensor:
    """A linear probe learns the labels and gives them anew. It joins clusters of a class that the graph keeps apart."""
    count, width = points.shape
    ridge = points.T @ points + count / width * torch.eye(width, device=points.device)
    for _ in range(PROBE_ROUNDS):
        probe = torch.linalg.solve(ridge, points.T @ _hard(labels))  # (D, classes)
        labels = _spread(graph, (PROBE_SHARPNESS * points @ probe).softmax(dim=1), NEAR)
    return labels


def _spread(graph: Tensor, seeds: Tensor, reach: float) -> Tensor:
    return F.normalize(propagate(graph, seeds, reach), p=1)


def _hard(scores: Tensor) -> Tensor:
    return torch.zeros_like(scores).scatter_(1, scores.argmax(dim=1, keepdim=True), 1)


def _kappa(classes: Tensor, others: Tensor) -> float:
    """Cohen's kappa of two sets of one-hot classes."""
    return _beyond_chance((classes * others).sum(dim=1).mean(), chance=classes.mean(dim=0).square().sum())


def _beyond_chance(agreement: Tensor, chance: Tensor) -> float:
    return ((agreement - chance) / (1 - chance).clamp(min=1e-6)).clamp(0, 1).item()
