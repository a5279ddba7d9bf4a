"""timm's backbones, and the weights that they start from."""

import inspect
import sys
from typing import Any, Self

import timm
import torch
import torchvision
from pydantic import model_validator
from timm.layers import SelectAdaptivePool2d
from torch import nn

from fbaug.data.download import DEMO_HINT
from fbaug.errors import UserError, cause_of, refuse_all
from fbaug.images.pictures import Size
from fbaug.models.weights import Weights, load_completely, read_weights
from fbaug.settings import Settings, UserPath
from fbaug.system.storage import file_digest
from fbaug.transforms.pixels import IMAGENET_MEAN, IMAGENET_STD

TORCHVISION = "torchvision/"  # before the name of an imported network that timm lacks, or lays out differently


class Backbone(Settings):
    """The `model` config."""

    backbone: str  # any timm name
    pretrained: bool = True
    weights: UserPath | None = None  # a file with the pretrained weights, instead of timm's download
    options: dict[str, Any] = {}  # for `timm.create_model`

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not timm.is_model(self.backbone):
            raise UserError(f"timm has no model {self.backbone!r}; timm.list_models() lists them")
        try:
            timm.get_pretrained_cfg(self.backbone)
        except RuntimeError as error:
            raise UserError(str(error)) from None
        if self.weights and not self.weights.is_file():
            raise UserError(f"The weights {self.weights} do not exist")
        return self

    def fetch(self, image_size: Size) -> None:
        """Leave its weights in the Hub's cache, and check that they load."""
        create_backbone(self.backbone, self.options, image_size, self)

    def describe(self) -> dict[str, Any]:
        return self.model_dump(mode="json") | {"weights": self.weights and file_digest(self.weights)}


def architecture(backbone: str) -> str:
    """The name that tables use: a timm name without its weights' tag."""
    return backbone.partition(".")[0].removeprefix("tf_").removeprefix(TORCHVISION)


def create_backbone(name: str, options: dict[str, Any], image_size: Size, start: Backbone | None) -> Any:
    """The timm model without its classifier. Weights that `start` asks for fill every one of its tensors."""
    if name.startswith(TORCHVISION):
        return _torchvision_backbone(name.removeprefix(TORCHVISION), image_size)
    config = timm.get_pretrained_cfg(name)
    size = {"img_size": image_size} if config and config.fixed_input_size else {}
    download = bool(start and start.pretrained and not start.weights)
    try:
        backbone = timm.create_model(name, pretrained=download, num_classes=0, **size | options)
    except Exception as error:  # timm passes on whatever the Hub client or an option raises
        advice = f"\nWithout the Hugging Face Hub, pass model.weights=FILE. {DEMO_HINT}" if download else ""
        raise UserError(f"Could not build {name} ({cause_of(error)}){advice}") from None
    if download and options:  # timm leaves the layers that an option adds at random
        with torch.device("meta"):
            published = timm.create_model(name, num_classes=0).state_dict()
        added = [key for key in backbone.state_dict() if key not in published]
        refuse_all(f"model.options add tensors that the pretrained {name} lacks; set model.pretrained=false", added, 5)
    if start and start.weights:
        _load_file(backbone, start, name)
    return backbone


def _torchvision_backbone(name: str, image_size: Size) -> nn.Module:
    """torchvision's classifier without its last linear layer."""
    size = {"image_size": image_size[0]} if name.startswith("vit_") else {}
    model = torchvision.models.get_model(name, **size)
    linear_layers = [path for path, layer in model.named_modules() if isinstance(layer, nn.Linear)]
    model.set_submodule(linear_layers[-1], nn.Identity())
    model.pretrained_cfg = {"mean": IMAGENET_MEAN, "std": IMAGENET_STD}
    return model


def _load_file(backbone: Any, start: Backbone, name: str) -> None:
    assert start.weights
    # timm's own way from a model's original layout to its keys, and to position embeddings of this image size.
    family = vars(sys.modules[type(backbone).__module__])
    adapt_keys = family.get("checkpoint_filter_fn") or family.get("_filter_fn")

    def convert(tensors: Weights) -> Weights:
        if not adapt_keys:
            return tensors
        takes_model = len(inspect.signature(adapt_keys).parameters) > 1
        return adapt_keys(dict(tensors), backbone) if takes_model else adapt_keys(dict(tensors))

    heads = backbone.pretrained_cfg.get("classifier") or ()
    heads = [heads] if isinstance(heads, str) else heads
    load_completely(backbone, read_weights(start.weights), start.weights, architecture(name), convert, heads)


def undilate(backbone: nn.Module) -> None:
    for layer in backbone.modules():
        if isinstance(layer, nn.Conv2d) and not isinstance(layer.padding, str):
            layer.padding = tuple(pad // step for pad, step in zip(layer.padding, layer.dilation, strict=True))
            layer.dilation = (1, 1)


def keep_gradients_channels_last(backbone: nn.Module) -> None:
    """Average pooling sends its gradient back in the default layout. Among channels-last maps, that slows each ReLU."""
    for layer in backbone.modules():
        if isinstance(layer, SelectAdaptivePool2d):
            layer.register_forward_pre_hook(_match_gradient_layout)


def _match_gradient_layout(layer: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
    if torch.compiler.is_compiling():  # the compiler chooses the layouts itself
        return
    maps = inputs[0]
    if maps.requires_grad and maps.is_contiguous(memory_format=torch.channels_last):
        maps.register_hook(lambda gradient: gradient.contiguous(memory_format=torch.channels_last))
