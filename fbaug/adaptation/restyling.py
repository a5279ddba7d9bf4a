"""A network's answers when its early BatchNorm layers have the statistics of the target.

Those layers see the style. The later ones see the classes, and would be misled if one of them dominates.
"""

from copy import deepcopy

import torch
from torch import Tensor

from fbaug.adaptation.batchnorm import batch_norms
from fbaug.data.cache import Pixels
from fbaug.models.network import Network

SAMPLE = 256  # images on which the statistics are measured

Outputs = tuple[Tensor, Tensor]  # features and logits


def restyled_outputs(network: Network, images: Pixels, styles: list[Tensor], plain: Outputs) -> Outputs:
    """For each style, the outputs with its statistics if they make the network surer, and else the `plain` ones."""
    features, logits = (values.clone() for values in plain)
    for rows in styles if batch_norms(network.backbone) else ():
        new_features, new_logits = _restyled(network, images, rows).outputs(images, rows)
        if _confidence(new_logits) > _confidence(logits[rows]):
            features[rows], logits[rows] = new_features, new_logits
    return features, logits


def _confidence(logits: Tensor) -> Tensor:
    return logits.softmax(dim=1).amax(dim=1).mean()


@torch.no_grad()
def _restyled(network: Network, images: Pixels, rows: Tensor) -> Network:
    copy = deepcopy(network)
    layers = batch_norms(copy.backbone)
    sample = list(copy.test_views(images, rows[torch.randperm(len(rows))[:SAMPLE]]))
    seen = 0
    for batch in (batch for batch in sample if len(batch) > 1):  # BatchNorm needs two
        seen += len(batch)
        for layer in layers[: len(layers) // 2]:
            layer.train()
            layer.momentum = len(batch) / seen  # a running mean, whose first step forgets the source
        copy.backbone(copy.normalize(batch))
    return copy
