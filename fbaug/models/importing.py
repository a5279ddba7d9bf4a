"""A torchvision, timm or AdaContrast classifier as a `Network`, and its adapted weights back in the original's file."""

from pathlib import Path
from typing import Any

import safetensors.torch
import timm
import torchvision

from fbaug.errors import UserError, refuse_all
from fbaug.images.pictures import Size
from fbaug.models.backbones import TORCHVISION, create_backbone
from fbaug.models.files import write_torch_file
from fbaug.models.foreign import Layout, Mismatch, choose, find_layouts
from fbaug.models.network import Network, Preprocessing, Spec
from fbaug.models.weights import Weights, read_checkpoint
from fbaug.system.storage import atomic

# These have auxiliary outputs, or no linear classifier.
NOT_IMPORTABLE = ["googlenet", "inception_v3", "squeezenet*"]


def readings(name: str) -> list[str]:
    """The networks that a name can stand for. The checkpoint's keys decide between timm's and torchvision's."""
    plain = name.removeprefix(TORCHVISION)
    found = [name] if name == plain and timm.is_model(name) else []
    if plain in torchvision.models.list_models(torchvision.models, exclude=NOT_IMPORTABLE):
        found.append(TORCHVISION + plain)
    if not found:
        raise UserError(
            f"{name!r} is not in timm.list_models(), and is not a classifier of torchvision's that fbaug can read"
        )
    return found


def usual_size(backbone: str) -> Size:
    """The size that the published weights of a network were trained at."""
    if backbone.startswith(TORCHVISION):
        weights = torchvision.models.get_model_weights(backbone.removeprefix(TORCHVISION)).DEFAULT
        return weights.transforms().crop_size[0], weights.transforms().crop_size[0]
    try:
        config = timm.get_pretrained_cfg(backbone)
    except RuntimeError as error:  # an unknown tag
        raise UserError(str(error)) from None
    return (config.input_size[1], config.input_size[2]) if config else (224, 224)


def recognise(path: Path, name: str, crop: Size | None) -> tuple[str, Weights]:
    """The backbone that a checkpoint is of, and its tensors under our keys."""
    content, mismatches = read_checkpoint(path), []
    for backbone in readings(name):
        try:
            layouts = _layouts(content, backbone, crop or usual_size(backbone), path)
        except Mismatch as mismatch:
            mismatches.append(str(mismatch))
        else:
            return backbone, choose(layouts, path).weights
    raise UserError("\n".join(mismatches))


def _layouts(content: Any, backbone: str, crop: Size, path: Path) -> list[Layout]:
    return find_layouts(content, create_backbone(backbone, {}, crop, None), path, backbone)


def build(backbone: str, weights: Weights, classes: list[str], image: Preprocessing, path: Path) -> Network:
    """The network with every one of these tensors, and nothing else."""
    direction = "classifier.parametrizations.weight.original1"
    outputs = len(weights.get(direction, weights.get("classifier.weight", [])))
    if outputs != len(classes):
        raise UserError(f"{path} has {outputs:,} outputs, and --classes names {len(classes):,} classes")
    bottleneck = weights.get("bottleneck.weight")
    spec = Spec(
        kind="classifier",
        backbone=backbone,
        options={},
        classes=classes,
        image=image,
        feature_size=None if bottleneck is None else len(bottleneck),
        feature_norm="norm.weight" in weights,
        weight_norm=direction in weights,
        bias="classifier.bias" in weights,
    )
    network = Network(spec)
    _refuse_misfits(network, weights, path)
    network.load_state_dict(weights, strict=False)
    return network.eval()


def _refuse_misfits(network: Network, weights: Weights, path: Path) -> None:
    ours = network.state_dict()
    problems = [f"{key} is missing" for key in ours if key not in weights and "num_batches_tracked" not in key]
    problems += [f"{key} has no place" for key in weights if key not in ours]
    problems += [
        f"{key} is {tuple(weights[key].shape)}, not {tuple(tensor.shape)}"
        for key, tensor in ours.items()
        if key in weights and weights[key].shape != tensor.shape
    ]
    refuse_all(f"{path} does not fit {network.spec.backbone} at {network.spec.image.crop} px", problems, 5)


def write_like(network: Network, original: Path, output: Path) -> None:
    """Write a copy of `original` in which each copy of the network has these weights. All else in it stays."""
    content, ours = read_checkpoint(original), network.state_dict()
    for layout in _layouts(content, network.spec.backbone, network.spec.image.crop, original):
        _refuse_misfits(network, layout.weights, original)
        for key, their_key in layout.keys.items():
            layout.state[their_key] = ours[key].to(layout.state[their_key].dtype).contiguous().clone()
    if original.suffix == ".safetensors":
        with safetensors.safe_open(original, "pt") as file, atomic(output) as partial:
            partial.write_bytes(safetensors.torch.save(content, file.metadata()))
    else:
        write_torch_file(output, content)
