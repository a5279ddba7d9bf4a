"""The bank and the queue. Both are rings of buffers, so checkpoints hold them."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fbaug.adaptation.neighbours import Search


def replace_oldest(ring: Tensor, rows: Tensor, step: int) -> None:
    """Write batch number `step`. Batches have one size, so the step says where the oldest rows are."""
    start = step * len(rows)
    ring[torch.arange(start, start + len(rows), device=ring.device) % len(ring)] = rows


class Bank(nn.Module):
    """Features and class probabilities of recent target images, which vote on pseudo-labels."""

    def __init__(self, size: int, feature_size: int, classes: int, neighbours: int, search: Search) -> None:
        super().__init__()
        self.features = nn.Buffer(torch.zeros(size, feature_size))
        self.probabilities = nn.Buffer(torch.zeros(size, classes))
        self.neighbours, self.search = min(neighbours, size), search

    def pseudo_labels(self, features: Tensor) -> Tensor:
        """The argmax of the mean probabilities of each feature's nearest neighbours by cosine."""
        nearest = self.search(F.normalize(features), self.features, self.neighbours)  # (N, k)
        return self.probabilities[nearest].mean(dim=1).argmax(dim=1)

    def push(self, features: Tensor, logits: Tensor, step: int) -> None:
        replace_oldest(self.features, F.normalize(features), step)
        replace_oldest(self.probabilities, logits.softmax(dim=1), step)


class Queue(nn.Module):
    """Past keys and their pseudo-labels: the negatives of the contrastive loss. It starts out random."""

    def __init__(self, size: int, feature_size: int, classes: int) -> None:
        super().__init__()
        self.keys = nn.Buffer(F.normalize(torch.randn(size, feature_size)))
        self.labels = nn.Buffer(torch.randint(classes, (size,)))

    def push_labels(self, labels: Tensor, step: int) -> None:
        replace_oldest(self.labels, labels, step)

    def push_keys(self, keys: Tensor, step: int) -> None:
        replace_oldest(self.keys, keys, step)
