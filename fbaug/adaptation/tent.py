"""Tent (Wang et al., 2021)."""

from typing import Self

from torch import Tensor, nn

from fbaug.adaptation.batchnorm import batch_norms, use_batch_statistics
from fbaug.adaptation.losses import entropy
from fbaug.adaptation.method import AdaptSchedule, Method
from fbaug.models.network import Network
from fbaug.training.arm import Arm
from fbaug.training.inputs import Inputs


class Tent(Method):
    """Lowers the entropy of the predictions through the scale and shift of each normalisation layer.

    Its paper scores each batch as it passes. Here the final model is scored, with the running statistics that the
    pass left, as for every other method.
    """

    is_brief = True

    def __init__(self, network: Network, target: Inputs, schedule: AdaptSchedule, augment: Arm) -> None:
        super().__init__(network, target, schedule, augment)
        other_norms = [layer for layer in network.modules() if isinstance(layer, nn.LayerNorm | nn.GroupNorm)]
        network.requires_grad_(False)
        for layer in [*batch_norms(network), *other_norms]:
            layer.requires_grad_(True)

    def train(self, mode: bool = True) -> Self:
        use_batch_statistics(self.network)
        return self

    def losses(self, rows: Tensor, step: int) -> dict[str, Tensor]:
        _, logits = self.network(self.test_view(rows))
        return {"entropy": entropy(logits)}
