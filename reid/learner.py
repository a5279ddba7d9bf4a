"""The ReID step: a classifier of people, with the options that `recipe=improved` turns on."""

from typing import Annotated, Self

import torch
import torch.nn.functional as F
from pydantic import Field, model_validator
from torch import Tensor

from fbaug.errors import UserError
from fbaug.settings import Count, NonNegative, option
from fbaug.training.supervised import Supervised, SupervisedSchedule


class ReidSchedule(SupervisedSchedule):
    """The `train` config."""

    bottleneck: bool = option(True)  # without it, the feature is the backbone's own after a BatchNorm, with no dropout
    images_per_person: Count = option(1)  # a batch is made of groups of this many images of one person
    triplet_margin: NonNegative | None = option(None)  # adds the triplet loss
    shift: Annotated[int, Field(ge=0, le=64)] = option(0)  # an image moves by up to this many pixels each way

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.batch_size % self.images_per_person:
            raise UserError(f"images_per_person={self.images_per_person} must divide batch_size={self.batch_size}")
        if self.triplet_margin is not None and not 2 <= self.images_per_person < self.batch_size:
            raise UserError("The triplet loss needs two people in a batch, and images_per_person of 2 or more")
        return self


class ReidLearner(Supervised):
    schedule: ReidSchedule

    def shuffle(self) -> Tensor:
        size = self.schedule.images_per_person
        return super().shuffle() if size == 1 else shuffle_in_groups(self.examples.labels, size)

    def view(self, images: Tensor) -> Tensor:
        shift = self.schedule.shift
        return super().view(F.pad(images, [shift] * 4) if shift else images)

    def terms(self, pooled: Tensor, labels: Tensor) -> dict[str, Tensor]:
        margin = self.schedule.triplet_margin
        return super().terms(pooled, labels) | ({} if margin is None else {"triplet": triplet(pooled, labels, margin)})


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


def triplet(features: Tensor, labels: Tensor, margin: float) -> Tensor:
    """Each image's farthest match must be nearer, by `margin`, than its nearest other person (Hermans et al., 2017)."""
    distances, same = torch.cdist(features, features), labels[:, None] == labels
    farthest_match = distances.masked_fill(~same, 0).amax(dim=1)
    nearest_other = distances.masked_fill(same, torch.inf).amin(dim=1)
    return F.relu(farthest_match - nearest_other + margin).mean()
