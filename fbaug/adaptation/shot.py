"""SHOT (Liang et al., 2020)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from fbaug.adaptation.losses import diversity, entropy
from fbaug.adaptation.method import AdaptSchedule, Method
from fbaug.models.network import Network
from fbaug.system.transfer import send
from fbaug.training.arm import Arm
from fbaug.training.inputs import Inputs


class Shot(Method):
    """The classifier stays fixed. The features learn to give certain, diverse answers that agree with their cluster."""

    def __init__(
        self, network: Network, target: Inputs, schedule: AdaptSchedule, augment: Arm, pseudo_label_weight: float
    ) -> None:
        super().__init__(network, target, schedule, augment)
        self.pseudo_label_weight = pseudo_label_weight
        network.classifier.requires_grad_(False)

    def before_epoch(self) -> None:
        features, logits = self.outputs_between_epochs()
        self.pseudo_labels = cluster_labels(features, logits.softmax(dim=1))

    def losses(self, rows: Tensor, step: int) -> dict[str, Tensor]:
        _, logits = self.network(self.weak_view(rows))
        labels = self.pseudo_labels.index_select(0, send(rows, logits.device))
        return {
            "entropy": entropy(logits),
            "diversity": diversity(logits),
            "pseudo_label": self.pseudo_label_weight * F.cross_entropy(logits, labels),
        }


def cluster_labels(features: Tensor, probabilities: Tensor) -> Tensor:
    """Each image's nearest class centroid by cosine. The centroids are weighted by `probabilities`, then found again.

    As in the released code, a 1 is appended to each feature (N, D), and a class that no image has takes no part.
    """
    points = F.normalize(F.pad(features, (0, 1), value=1))  # (N, D + 1)
    classes = torch.arange(probabilities.shape[1], device=features.device)
    is_predicted = (probabilities.argmax(dim=1, keepdim=True) == classes).any(dim=0)

    def nearest(weights: Tensor) -> Tensor:
        centroids = F.normalize(weights.T @ points)  # (classes, D + 1)
        is_absent = ~is_predicted | (weights.sum(dim=0) == 0)
        return (points @ centroids.T).masked_fill(is_absent, -torch.inf).argmax(dim=1)

    first_labels = nearest(probabilities)
    return nearest((first_labels[:, None] == classes).to(points.dtype))
