"""The ReID step: a classifier of people, with the options that `recipe=improved` turns on."""

from typing import Annotated, Self

import torch
import torch.nn.functional as F
from pydantic import Field, model_validator
from torch import Tensor

from fbaug.errors import UserError
from fbaug.settings import Count, Share
from fbaug.training.supervised import Supervised, SupervisedSchedule

SCALE = 16  # from cosines to logits


class ReidSchedule(SupervisedSchedule):
    """The `train` config."""

    bottleneck: bool = True  # without it, the feature is the backbone's own after a BatchNorm, with no dropout
    images_per_person: Count = 1  # a batch is made of groups of this many images of one person
    dilate: bool = True  # on a map a few cells wide, dilated kernels mostly read padding
    pool_power: Annotated[float, Field(ge=1, le=6)] = 1.0  # of the generalised mean; more underflows float32
    cosine_margin: Share | None = None  # turns the classifier into one of cosines
    pair_margin: Share | None = None  # adds the pair loss
    shift: Annotated[int, Field(ge=0, le=64)] = 0  # an image moves by up to this many pixels each way

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.batch_size % self.images_per_person:
            raise UserError(f"images_per_person={self.images_per_person} must divide batch_size={self.batch_size}")
        if self.pair_margin is not None and not 2 <= self.images_per_person < self.batch_size:
            raise UserError("The pair loss needs two people in a batch, and images_per_person of 2 or more")
        return self


class ReidLearner(Supervised):
    schedule: ReidSchedule

    def shuffle(self) -> Tensor:
        size = self.schedule.images_per_person
        return super().shuffle() if size == 1 else shuffle_in_groups(self.examples.labels, size)

    def view(self, images: Tensor) -> Tensor:
        shift = self.schedule.shift
        return super().view(F.pad(images, [shift] * 4) if shift else images)

    def terms(self, features: Tensor, labels: Tensor) -> dict[str, Tensor]:
        schedule = self.schedule
        if schedule.cosine_margin is None:
            terms = super().terms(features, labels)
        else:
            cosines = self.network.logits(features)
            terms = {"cross_entropy": margin_loss(cosines, labels, schedule.cosine_margin, schedule.label_smoothing)}
        if schedule.pair_margin is not None:
            terms["pairs"] = pair_loss(features, labels, schedule.pair_margin)
        return terms


def shuffle_in_groups(labels: Tensor, size: int) -> Tensor:
    """All rows in random order, `size` of one person at a time. Repeats fill each person's last group."""
    shuffled = torch.randperm(len(labels))
    sorted_labels, by_person = labels[shuffled].sort(stable=True)
    counts = sorted_labels.unique_consecutive(return_counts=True)[1]
    filled = counts + -counts % size
    person = torch.repeat_interleave(filled)
    within = torch.arange(len(person)) - (filled.cumsum(0) - filled)[person]
    groups = shuffled[by_person[(counts.cumsum(0) - counts)[person] + within % counts[person]]].view(-1, size)
    return groups[torch.randperm(len(groups))].flatten()


def margin_loss(cosines: Tensor, labels: Tensor, margin: float, smoothing: float) -> Tensor:
    """In `cosines` (N, people), the right person must lead by `margin` (Wang et al., 2018)."""
    is_right = labels[:, None] == torch.arange(cosines.shape[1], device=labels.device)
    return F.cross_entropy(SCALE * (cosines - margin * is_right), labels, label_smoothing=smoothing)


def pair_loss(features: Tensor, labels: Tensor, margin: float) -> Tensor:
    """Each match of an image must be more like it, by `margin`, than each other person (Sun et al., 2020, eq. 1)."""
    unit = F.normalize(features)
    logits, same = SCALE * unit @ unit.T, labels[:, None] == labels
    itself = torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    absent = -1e4  # finite, so that an image with no pair has a gradient of zero and not NaN
    matches = (-logits).masked_fill(~same | itself, absent).logsumexp(dim=1)
    others = logits.masked_fill(same, absent).logsumexp(dim=1)
    return F.softplus(matches + others + SCALE * margin).mean()
