"""AdaContrast's contrastive loss."""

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
