"""The two losses that AdaContrast adds to the cross-entropy on pseudo-labels."""

import torch
import torch.nn.functional as F
from torch import Tensor


def info_nce(
    queries: Tensor, keys: Tensor, labels: Tensor, queue: Tensor, queue_labels: Tensor, temperature: float
) -> Tensor:
    """Each query (N, D) must pick its key (N, D) over the past keys (K, D) of other pseudo-classes; unit vectors."""
    positives = (queries * keys).sum(dim=1, keepdim=True)  # (N, 1)
    negatives = (queries @ queue.T).masked_fill(labels[:, None] == queue_labels, -torch.inf)  # (N, K)
    return -F.log_softmax(torch.cat([positives, negatives], dim=1) / temperature, dim=1)[:, 0].mean()


def diversity(logits: Tensor) -> Tensor:
    """Σ p̄ log p̄ of the batch's mean prediction: lowest when all classes are predicted equally often."""
    mean = logits.softmax(dim=1).mean(dim=0)
    return (mean * (mean + 1e-8).log()).sum()
