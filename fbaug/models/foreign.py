"""Where each tensor of a `Network` lies in a checkpoint that another program wrote."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from fbaug.errors import UserError, refuse_all, some
from fbaug.models.weights import AVERAGED, Weights

ADACONTRAST_BACKBONE = "encoder.0."
ADACONTRAST_HEAD = {  # our layers and tensors, by AdaContrast's names
    "encoder.0.fc.": "bottleneck.",
    "encoder.1.": "norm.",
    "fc.weight_g": "classifier.parametrizations.weight.original0",
    "fc.weight_v": "classifier.parametrizations.weight.original1",
    "fc.": "classifier.",
}
NOT_OF_THE_NETWORK = re.compile(r"(module\.)?(criterion|loss)")  # a Lightning module's class weights


@dataclass(frozen=True)
class Layout:
    """One network in a checkpoint."""

    state: dict[str, Tensor]  # the checkpoint's own state dict that holds it
    place: str  # of that state dict and the network within it, such as `state_dict.model.`
    prefix: str  # of the backbone's keys in that state dict
    keys: dict[str, str]  # our key -> its key in `state`

    @property
    def weights(self) -> Weights:
        return {ours: self.state[theirs] for ours, theirs in self.keys.items()}


class Mismatch(UserError):
    """The checkpoint is not of this backbone."""


def find_layouts(content: Any, backbone: nn.Module, path: Path, title: str) -> list[Layout]:
    """Each copy of the backbone in a checkpoint, with its head."""
    wanted = [key for key in backbone.state_dict() if not _is_counter(key)]
    layouts, closest = [], wanted
    for place, state in _state_dicts(content):
        for prefix in sorted({key.removesuffix(wanted[0]) for key in state if f".{key}".endswith(f".{wanted[0]}")}):
            missing = [key for key in wanted if prefix + key not in state]
            closest = min(closest, missing, key=len)
            if not missing:
                own = {f"backbone.{key}": prefix + key for key in backbone.state_dict() if prefix + key in state}
                layouts.append(Layout(state, place + prefix, prefix, own))
    if not layouts:
        raise Mismatch(f"{path} lacks {len(closest):,} tensors of {title}, such as {some(closest, 3)}")

    return [_with_head(layout, layouts, path, title) for layout in layouts]


def choose(layouts: list[Layout], path: Path) -> Layout:
    first, *others = [layout for layout in layouts if _is_preferred(layout)] or layouts
    for other in others:
        if not all(torch.equal(tensor, other.weights.get(key, tensor)) for key, tensor in first.weights.items()):
            places = some(layout.place for layout in layouts)
            raise UserError(f"{path} holds several networks, under {places}; save the one that you want alone")
    return first


def _is_preferred(layout: Layout) -> bool:
    """timm scores the averaged weights, and AdaContrast the student."""
    return layout.place.startswith(AVERAGED) or "src_model." in layout.place


def _is_counter(key: str) -> bool:
    return key.endswith("num_batches_tracked")


def _state_dicts(content: Any, place: str = "") -> Iterator[tuple[str, dict[str, Tensor]]]:
    if isinstance(content, dict):
        if any(isinstance(value, Tensor) for value in content.values()) and all(isinstance(k, str) for k in content):
            yield place, content
        for key, part in content.items():
            yield from _state_dicts(part, f"{place}{key}.")


def _with_head(layout: Layout, layouts: list[Layout], path: Path, title: str) -> Layout:
    """All other tensors beside the backbone must make up a head that is understood, so that no layer is lost."""
    prefix = layout.prefix
    taken = {key for other in layouts if other.state is layout.state for key in other.keys.values()}
    rest = {
        key: tensor
        for key, tensor in layout.state.items()
        if isinstance(tensor, Tensor) and key not in taken and not NOT_OF_THE_NETWORK.match(key)
    }
    if prefix.endswith(ADACONTRAST_BACKBONE):
        return replace(layout, keys=layout.keys | _adacontrast_head(rest, prefix.removesuffix(ADACONTRAST_BACKBONE)))

    is_one_of_several = len(taken) > len(layout.keys)
    own = [key for key in rest if key.startswith(prefix) or not is_one_of_several]
    if not own:
        raise UserError(f"{path} has no classifier. To train one on this backbone, use model.weights in classify")
    layer = next((key.removesuffix("weight") for key in own if key.endswith("weight") and rest[key].ndim == 2), None)
    if layer is None or set(own) - {f"{layer}weight", f"{layer}bias"}:
        refuse_all(f"{path} must hold {title} and one linear layer, and has these other tensors", own, 6)
    return replace(layout, keys=layout.keys | {f"classifier.{key.rpartition('.')[2]}": key for key in own})


def _adacontrast_head(rest: Mapping[str, Tensor], root: str) -> dict[str, str]:
    """A tensor that the table does not know keeps its name, and is refused when the network is loaded."""
    head = {}
    for key in rest:
        if key.startswith(root):
            name = key.removeprefix(root)
            start = next((start for start in ADACONTRAST_HEAD if name.startswith(start)), "")
            head[ADACONTRAST_HEAD.get(start, "") + name.removeprefix(start)] = key
    return head
