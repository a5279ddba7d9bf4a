"""Applying an arm to one image at a time, at that image's own size."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torchvision.transforms.v2.functional import resize

from fbaug.errors import UserError
from fbaug.settings import checked
from fbaug.training.arm import Arm, build_arm

Pair = tuple[Tensor, Tensor | None]  # an image (3, H, W) and its mask


def chosen_arm(config: dict[str, Any], images: int) -> Arm:
    with checked():
        arm = build_arm(config["augment"])
    if not arm.is_active:
        raise UserError(f"--arm {arm.name} changes no image")
    if arm.needs_batch and images < 2:
        raise UserError(f"--arm {arm.name} takes backgrounds from other images, and this is one alone; give a folder")
    return arm


def augment_one(arm: Arm, pair: Pair, row: int, count: int, read: Callable[[int], Pair]) -> Tensor:
    """Augment `pair`, the image at `row` of `count`. If the arm mixes images, another is `read` to join it."""
    image, mask = pair
    if not arm.needs_batch:
        return arm(image[None], None if mask is None else mask[None])[0]
    other, other_mask = read((row + int(torch.randint(1, count, ()))) % count)
    assert mask is not None
    assert other_mask is not None
    size = list(image.shape[1:])
    covered = resize(other_mask[None].float(), size)[0] > 0
    return arm(torch.stack([image, resize(other, size)]), torch.stack([mask, covered]))[0]
