"""Losses on predictions that need no labels."""

from torch import Tensor


def entropy(logits: Tensor) -> Tensor:
    """The mean entropy of the predictions (N, classes): lowest when each is certain."""
    return -(logits.softmax(dim=1) * logits.log_softmax(dim=1)).sum(dim=1).mean()


def diversity(logits: Tensor) -> Tensor:
    """Σ p̄ log p̄ of the batch's mean prediction: lowest when all classes are predicted equally often."""
    mean = logits.softmax(dim=1).mean(dim=0)
    return (mean * (mean + 1e-8).log()).sum()
