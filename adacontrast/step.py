"""The adaptation step. It is given images and masks, and never a label."""

from copy import deepcopy

import torch
import torch.nn.functional as F
from torch import Tensor

from adacontrast.losses import info_nce
from adacontrast.memory import Bank, Queue
from fbaug.adaptation.losses import diversity
from fbaug.adaptation.method import AdaptSchedule, Method
from fbaug.adaptation.neighbours import get_search
from fbaug.models.network import Network
from fbaug.system.transfer import send
from fbaug.training.arm import Arm
from fbaug.training.inputs import Inputs
from fbaug.transforms import MocoView, center_view, weak_view


class AdaContrast(Method):
    plain_arm = "moco"

    def __init__(self, network: Network, target: Inputs, schedule: AdaptSchedule, augment: Arm) -> None:
        super().__init__(network, target, schedule, augment)
        shape = network.feature_size, len(network.spec.classes)
        self.moco_view = MocoView(self.size, schedule.min_crop_scale, schedule.flip_p)
        self.momentum_network = deepcopy(network).requires_grad_(False)
        self.bank = Bank(min(self.images, schedule.bank_size), *shape, schedule.neighbours, get_search(schedule.search))
        self.queue = Queue(schedule.queue_size, *shape)

    def begin(self) -> None:
        """Fill the bank from the source model, in random order."""
        rows = torch.randperm(self.images)[: len(self.bank.features)]
        features, logits = self.network.outputs(self.target.images, rows)
        self.bank.push(features, logits, step=0)
        if len(rows) == self.images:
            self.source_classes = logits.argmax(dim=1).index_select(0, send(rows.argsort(), logits.device))

    def views(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The weak view, and independent draws of the strong one for query and key."""
        images, masks = self.target[rows]
        weak = weak_view(images, self.size, self.schedule.flip_p)
        if self.augment.is_active:  # it works on the test view, and MoCo v2 follows
            images = center_view(images, self.size).contiguous()
            masks = None if masks is None else center_view(masks, self.size)
        elif self.target.originals is not None:  # plain MoCo v2 crops the image at its own resolution
            images = self.target.originals[rows]
        return weak, self.moco_view(self.augment(images, masks)), self.moco_view(self.augment(images, masks))

    def losses(self, rows: Tensor, step: int) -> dict[str, Tensor]:
        weak, query_view, key_view = self.views(rows)
        with torch.no_grad():
            labels = self.bank.pseudo_labels(self.network(weak)[0])  # (N,)
            self.move_momentum_network()
            keys = F.normalize(self.momentum_network(key_view)[0])  # (N, D)
        features, logits = self.network(query_view)  # (N, D), (N, classes)
        # As in the released code, the labels enter the queue before the loss, and their keys only after it.
        self.queue.push_labels(labels, step)
        self.pending = weak, keys
        queue, temperature = self.queue, self.schedule.temperature
        return {
            "pseudo_label": F.cross_entropy(logits, labels),
            "contrastive": info_nce(F.normalize(features), keys, labels, queue.keys, queue.labels, temperature),
            "diversity": diversity(logits),
        }

    @torch.no_grad()
    def after_step(self, step: int) -> None:
        weak, keys = self.pending
        self.queue.push_keys(keys, step)
        features, logits = self.momentum_network(weak)
        self.bank.push(features, logits, step)

    def move_momentum_network(self) -> None:
        """Move its parameters towards the student's. Its BatchNorm statistics are its own."""
        followers: list[Tensor] = list(self.momentum_network.parameters())
        torch._foreach_lerp_(followers, list(self.network.parameters()), 1 - self.schedule.momentum)
