"""`method=guided`: the network learns labels that were spread over the neighbours which a frozen guide sees."""

import logging
from copy import deepcopy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fbaug.adaptation.batchnorm import batch_norms
from fbaug.adaptation.graph import centred
from fbaug.adaptation.guide import Guide
from fbaug.adaptation.method import AdaptSchedule, Method
from fbaug.adaptation.pseudo_labels import first_labels, insight, renewed_labels, with_vote
from fbaug.data.cache import Pixels
from fbaug.data.files import Files
from fbaug.models.network import Network
from fbaug.settings import validate
from fbaug.system.hardware import Hardware
from fbaug.system.transfer import send
from fbaug.training.arm import Arm
from fbaug.training.inputs import Inputs

log = logging.getLogger(__name__)

STYLE_IMAGES = 256  # on which the early layers' statistics are measured
LEAST_INSIGHT = 0.5  # of a guide that is used, as a share of the model's own
STUDENT_WEIGHT = 0.6  # of the student's features beside the guide's, when labels are renewed
SHARPNESS = 2  # the labels are raised to this power


class Guided(Method):
    def __init__(
        self, network: Network, target: Inputs, schedule: AdaptSchedule, augment: Arm, **arguments: Any
    ) -> None:
        super().__init__(network, target, schedule, augment)
        assert target.files
        features = validate(Guide, arguments).features(target.files, network.hardware)
        self.guide_points = None if features is None else centred(features.to(network.hardware.device))
        shape = self.images, len(network.spec.classes)
        self.source_logits = nn.Buffer(torch.zeros(shape))
        self.labels = nn.Buffer(torch.zeros(shape))  # before the source model's vote
        self.trust = nn.Buffer(torch.zeros(()))  # in the source model
        self.is_guided = nn.Buffer(torch.tensor(False))
        self.has_learned = nn.Buffer(torch.tensor(False))

    @classmethod
    def prepare(cls, target: Files, hardware: Hardware, **arguments: Any) -> None:
        validate(Guide, arguments).features(target, hardware)

    def begin(self) -> None:
        """Take the source model's answers, with the target's style if that makes it surer, and spread them."""
        candidates = [self.network.outputs(self.target.images)]
        self.source_classes = candidates[0][1].argmax(dim=1)
        if batch_norms(self.network.backbone):
            candidates.append(restyled(self.network, self.target.images).outputs(self.target.images))
        features, logits = max(candidates, key=lambda outputs: outputs[1].softmax(dim=1).amax(dim=1).mean().item())

        points = centred(features)
        if self.guide_points is not None:
            if insight(self.guide_points, logits) >= LEAST_INSIGHT * insight(points, logits):
                points = self.guide_points
                self.is_guided.fill_(True)
            else:
                log.warning("The guide does not tell these classes apart, so the model's own features are used")
        self.labels, trust = first_labels(points, logits, bool(self.is_guided))
        self.source_logits = logits
        self.trust.fill_(trust)

    def before_epoch(self) -> None:
        if self.has_learned:
            features, logits = self.network.outputs(self.target.images)
            points = centred(features)
            if self.is_guided and self.guide_points is not None:
                points = F.normalize(torch.cat([self.guide_points, STUDENT_WEIGHT * points], dim=1))
            self.labels = renewed_labels(points, logits, bool(self.is_guided))
        self.has_learned.fill_(True)
        self.targets = F.normalize(with_vote(self.labels, self.source_logits, self.trust) ** SHARPNESS, p=1)

    def shuffle(self) -> Tensor:
        """A class is drawn in proportion to the square root of its size, so that the small ones are not lost."""
        classes = self.targets.argmax(dim=1).cpu()
        return torch.multinomial(classes.bincount()[classes].rsqrt(), self.images, replacement=True)

    def losses(self, rows: Tensor, step: int) -> dict[str, Tensor]:
        _, logits = self.network(self.weak_view(rows))
        return {"pseudo_label": F.cross_entropy(logits, self.targets.index_select(0, send(rows, logits.device)))}


@torch.no_grad()
def restyled(network: Network, images: Pixels) -> Network:
    """A copy whose first half of BatchNorm layers has the target's statistics.

    Those layers see the style. The later ones see the classes, and would be misled if one of them dominates.
    """
    copy = deepcopy(network)
    layers = batch_norms(copy.backbone)
    sample = list(copy.test_views(images, torch.randperm(len(images))[:STYLE_IMAGES]))
    seen = 0
    for batch in (batch for batch in sample if len(batch) > 1):  # BatchNorm needs two
        seen += len(batch)
        for layer in layers[: len(layers) // 2]:
            layer.train()
            layer.momentum = len(batch) / seen  # a running mean, whose first step forgets the source
        copy.backbone(copy.normalize(batch))
    return copy
