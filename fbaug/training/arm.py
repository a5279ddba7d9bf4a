"""The `augment` config. An arm is one of the augmentations that an experiment compares."""

import inspect
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Self

import torch
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from pydantic import model_validator
from torch import Tensor
from torchvision.transforms import v2

from fbaug import plugins
from fbaug.errors import UserError, cause_of
from fbaug.settings import Name, Settings
from fbaug.transforms import DualRegionAugment


class Arm(Settings):
    """What a trainer needs of an augmentation."""

    name: Name

    @property
    def needs_masks(self) -> bool:
        raise NotImplementedError

    @property
    def needs_batch(self) -> bool:
        """Whether it mixes images, and so cannot augment one alone."""
        return False

    @property
    def is_active(self) -> bool:
        """Whether it ever changes an image."""
        return True

    def describe(self) -> dict[str, Any]:
        """The settings that have an effect."""
        raise NotImplementedError

    def inputs(self) -> dict[str, str]:
        """Hashes of the user's code and files that it depends on."""
        return {}

    def __call__(self, images: Tensor, masks: Tensor | None) -> Tensor:
        """Augment uint8 images (N, 3, H, W) without changing them. `masks` (N, H, W) may be None if none are needed."""
        raise NotImplementedError


def build_arm(config: dict[str, Any]) -> Arm:
    kind = plugins.locate(config.get(plugins.TARGET))
    if inspect.isclass(kind) and issubclass(kind, Arm):
        return kind.model_validate(plugins.arguments(config))
    return CallableArm(name=config["name"], config={key: value for key, value in config.items() if key != "name"})


class CallableArm(Arm):
    """Any function or callable class on a batch. It is given the masks if it has a parameter called `masks`."""

    config: dict[str, Any]  # the `_target_` and its arguments

    @model_validator(mode="after")
    def _check(self) -> Self:
        try:
            masks = {"masks": None} if self.needs_masks else {}
            _signature(self.function).bind("images", **masks)
        except TypeError as error:
            raise UserError(f"{self.config[plugins.TARGET]} cannot be called on a batch of images: {error}") from None
        return self

    @cached_property
    def function(self) -> Callable[..., Any]:
        target = self.config[plugins.TARGET]
        found = plugins.locate(target)
        arguments = plugins.arguments(self.config)
        try:
            arguments = instantiate(arguments, _convert_="all")  # an argument may have a `_target_` too
            made: Any = found(**arguments) if inspect.isclass(found) else partial(found, **arguments)
        except (InstantiationException, TypeError, ValueError) as error:
            raise UserError(f"Could not make {target} ({cause_of(error.__cause__ or error)})") from None
        if not inspect.isclass(found):
            inspect.signature(found).bind_partial(**arguments)  # names an argument that it does not have
        if isinstance(made, DualRegionAugment):
            return made.augment_batch
        if isinstance(made, v2.Transform) or type(made).__module__.startswith("torchvision."):
            return partial(each_image, made)
        return made

    @cached_property
    def needs_masks(self) -> bool:
        return "masks" in _signature(self.function).parameters

    @property
    def needs_batch(self) -> bool:
        return bool(self.config.get("swap"))

    def describe(self) -> dict[str, Any]:
        return self.config

    def inputs(self) -> dict[str, str]:
        return {"augment": plugins.fingerprint(self.config)}

    def __call__(self, images: Tensor, masks: Tensor | None) -> Tensor:
        # It gets copies, so it may work in place although a batch is used for several views.
        arguments = {"masks": masks.clone()} if self.needs_masks and masks is not None else {}
        result = self.function(images.clone(), **arguments)
        if not isinstance(result, Tensor) or (result.dtype, result.shape) != (torch.uint8, images.shape):
            got = f"{result.dtype} {tuple(result.shape)}" if isinstance(result, Tensor) else type(result).__name__
            raise UserError(f"augment={self.name} must return uint8 images {tuple(images.shape)}, and gave {got}")
        return result.contiguous()


def each_image(transform: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    """torchvision's transforms draw once for a whole batch. This gives each image a draw of its own."""
    return torch.stack([transform(image) for image in images])


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(function.forward if isinstance(function, torch.nn.Module) else function)
