"""`method=guided`: the network learns labels that were spread over the neighbours which a frozen guide sees."""

import logging
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fbaug.adaptation.graph import centred
from fbaug.adaptation.guide import Guide
from fbaug.adaptation.method import AdaptSchedule, Method
from fbaug.adaptation.pseudo_labels import first_labels, insight, renewed_labels, with_vote
from fbaug.adaptation.restyling import Outputs, restyled_outputs
from fbaug.adaptation.styles import centred_by_style, find_styles, is_split_by_class
from fbaug.data.files import Files
from fbaug.models.network import Network
from fbaug.settings import validate
from fbaug.system.hardware import Hardware
from fbaug.system.transfer import send
from fbaug.training.arm import Arm
from fbaug.training.inputs import Inputs

log = logging.getLogger(__name__)

LEAST_INSIGHT = 0.5  # of a guide that is used, as a share of the model's own
STUDENT_WEIGHT = 0.6  # of the student's features beside the guide's, when labels are renewed
SHARPNESS = 2  # the labels are raised to this power


class Guided(Method):
    is_brief = True

    def __init__(
        self, network: Network, target: Inputs, schedule: AdaptSchedule, augment: Arm, **arguments: Any
    ) -> None:
        super().__init__(network, target, schedule, augment)
        assert target.files
        features = validate(Guide, arguments).features(target.files, network.hardware)
        self.guide_features = None if features is None else features.to(network.hardware.device)
        shape = self.images, len(network.spec.classes)
        self.source_logits: Tensor = nn.Buffer(torch.zeros(shape))
        self.trust: Tensor = nn.Buffer(torch.zeros(self.images, 1))  # in the source model
        self.labels: Tensor = nn.Buffer(torch.zeros(shape))  # before the source model's vote
        self.style = nn.Buffer(torch.zeros(self.images, dtype=torch.long))
        self.is_guided = nn.Buffer(torch.tensor(False))
        self.has_learned = nn.Buffer(torch.tensor(False))

    @property
    def styles(self) -> list[Tensor]:
        return [(self.style == style).nonzero()[:, 0].cpu() for style in self.style.unique()]

    @classmethod
    def prepare(cls, target: Files, hardware: Hardware, **arguments: Any) -> None:
        validate(Guide, arguments).features(target, hardware)

    def begin(self) -> None:
        """Take the source model's answers, and spread them over the guide's graph if the guide is of any use."""
        plain = self.network.outputs(self.target.images)
        self.source_classes = plain[1].argmax(dim=1)
        features, self.source_logits = self._answer_by_style(plain)

        points = centred_by_style(features, self.styles)
        if self.guide_features is not None:
            guide_points = centred_by_style(self.guide_features, self.styles)
            if insight(guide_points, self.source_logits) >= LEAST_INSIGHT * insight(points, self.source_logits):
                points = guide_points
                self.is_guided.fill_(True)
            else:
                log.warning("The guide does not tell these classes apart, so the model's own features are used")
        self.labels, self.trust = first_labels(points, self.source_logits, self.styles, bool(self.is_guided))

    def _answer_by_style(self, plain: Outputs) -> Outputs:
        """Find the target's styles, and give the source model's outputs with each one's statistics."""
        images = self.target.images
        styles = [] if self.guide_features is None else find_styles(images, centred(self.guide_features))
        if len(styles) == 2:
            outputs = restyled_outputs(self.network, images, styles, plain)
            if not is_split_by_class(styles, logits=outputs[1]):
                log.info(f"The images come in two styles, of {len(styles[0]):,} and {len(styles[1]):,}")
                self.style[styles[1]] = 1
                return outputs
        return restyled_outputs(self.network, images, self.styles, plain)

    def before_epoch(self) -> None:
        """From the second epoch on, renew the labels from what the student has learned."""
        if self.has_learned:
            features, logits = self.outputs_between_epochs()
            points = centred_by_style(features, self.styles)
            if self.is_guided and self.guide_features is not None:
                guide_points = centred_by_style(self.guide_features, self.styles)
                points = F.normalize(torch.cat([guide_points, STUDENT_WEIGHT * points], dim=1))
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
