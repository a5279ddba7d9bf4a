"""Adapting BatchNorm's statistics alone (Li et al., 2016)."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from fbaug.adaptation.losses import entropy
from fbaug.adaptation.method import Method
from fbaug.errors import UserError


def batch_norms(network: nn.Module) -> list[_BatchNorm]:
    return [layer for layer in network.modules() if isinstance(layer, _BatchNorm)]


def use_batch_statistics(network: nn.Module) -> None:
    """BatchNorm works as in training, and all else, such as stochastic depth, as in testing."""
    network.eval()
    for layer in batch_norms(network):
        layer.train()


class BatchNorm(Method):
    """Each layer's statistics become their mean over the target's batches. The entropy is only logged."""

    uses_gradients = False
    is_brief = True

    def begin(self) -> None:
        if not batch_norms(self.network):
            raise UserError(f"method=batchnorm would change nothing: {self.network.spec.backbone} has no BatchNorm")

    def train(self, mode: bool = True) -> Self:
        use_batch_statistics(self.network)
        return self

    @torch.no_grad()
    def losses(self, rows: Tensor, step: int) -> dict[str, Tensor]:
        for layer in batch_norms(self.network):
            layer.momentum = 1 / (step + 1)  # a running mean, whose first step forgets the source
        _, logits = self.network(self.test_view(rows))
        return {"entropy": entropy(logits)}
