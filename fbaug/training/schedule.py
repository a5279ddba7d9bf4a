"""How long to train, in which batches, and at which rate."""

import math
from collections.abc import Callable
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

from fbaug.errors import UserError
from fbaug.models.network import Network
from fbaug.settings import Count, NonNegative, Positive, Settings


class Schedule(Settings):
    """The keys that all training has."""

    epochs: Count
    batch_size: Annotated[int, Field(ge=2)]  # BatchNorm needs two
    lr: Positive  # of the backbone
    head_lr_factor: Positive  # the layers after the backbone learn this many times as fast
    weight_decay: NonNegative
    decay: Literal["constant", "cosine", "step"]  # step: a tenth of the rate for the last third of the epochs
    min_epoch_steps: Count = 1  # on a small set, an epoch goes round again until it has this many steps
    solver: Literal["sgd", "adam"] = "sgd"  # SGD has Nesterov momentum 0.9
    warmup: Annotated[float, Field(ge=0, lt=1)] = 0.0  # the share of the steps over which the rate rises

    def steps_per_epoch(self, images: int) -> int:
        if images < 2:
            raise UserError(f"Training needs at least two images, and there are {images}")
        return max(images // self.batch_size, self.min_epoch_steps)

    def batches(self, images: int, shuffle: Callable[[], Tensor]) -> Tensor:
        """One epoch's rows (steps, batch). A short last batch is dropped; fewer images than a batch are one batch."""
        size, steps = min(self.batch_size, images), self.steps_per_epoch(images)
        per_pass = images // size
        passes = [shuffle()[: per_pass * size] for _ in range(math.ceil(steps / per_pass))]
        return torch.cat(passes).view(-1, size)[:steps]

    def optimizer(self, network: Network) -> torch.optim.Optimizer:
        head = [parameter for name, parameter in network.named_parameters() if not name.startswith("backbone.")]
        groups = [{"params": list(network.backbone.parameters())}, {"params": head}]
        if self.solver == "adam":
            return torch.optim.Adam(groups, self.lr, weight_decay=self.weight_decay, foreach=True)
        is_cpu = network.hardware.device.type == "cpu"  # there the fused step gives the same weights sooner
        return torch.optim.SGD(
            groups, self.lr, momentum=0.9, nesterov=True, weight_decay=self.weight_decay, fused=is_cpu or None
        )

    def rates(self, step: int, steps_per_epoch: int) -> tuple[float, float]:
        """The rates of the backbone and of the head."""
        rate = self.lr * min(1, (step + 1) / max(1, self.warmup * steps_per_epoch * self.epochs))
        if self.decay == "cosine":
            rate *= (1 + math.cos(math.pi * step / (steps_per_epoch * self.epochs))) / 2
        elif self.decay == "step" and step // steps_per_epoch >= round(self.epochs * 2 / 3):
            rate *= 0.1
        return rate, rate * self.head_lr_factor
