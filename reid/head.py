"""The ReID network: the shared one, with this trainer's head and its starting values."""

from torch import nn

from fbaug.models.backbones import Backbone
from fbaug.models.network import Network, Preprocessing, Spec
from reid.step import ReidSchedule


def build_network(model: Backbone, image: Preprocessing, people: list[str], train: ReidSchedule) -> Network:
    spec = Spec(
        kind="reid",
        backbone=model.backbone,
        options=model.options,
        classes=people,
        image=image,
        feature_size=512 if train.bottleneck else None,
        dropout=0.5 if train.bottleneck else 0,
        dilate=train.dilate,
        pool_power=train.pool_power,
        cosine=train.cosine_margin is not None,
    )
    network = Network(spec, model)
    if isinstance(network.bottleneck, nn.Linear):
        nn.init.kaiming_normal_(network.bottleneck.weight, mode="fan_out")
        nn.init.zeros_(network.bottleneck.bias)
    if isinstance(network.classifier, nn.Linear):
        nn.init.normal_(network.classifier.weight, std=0.001)
        nn.init.zeros_(network.classifier.bias)
    return network
