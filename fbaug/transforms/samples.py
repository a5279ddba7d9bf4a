"""Between the samples that users' pipelines hold and the plain batches that the transforms work on."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_unflatten
from torchvision import tv_tensors

from fbaug.errors import UserError
from fbaug.images.foreground import foreground_of_picture, foreground_of_values
from fbaug.images.pictures import image_tensor, to_pil, to_rgb

ROUNDING = 1e-4  # what a bilinear resize may leave outside 0–1


def transform_sample(sample: Any, function: Callable[[Tensor, Tensor], Tensor]) -> Any:
    """Replace the image of a sample by `function(images, masks)`. The mask and all else pass through."""
    is_flat = type(sample) is tuple and all(isinstance(leaf, (Tensor, Image.Image, int)) for leaf in sample)
    leaves, structure = (list(sample), None) if is_flat else tree_flatten(sample)  # a tenth of a small image's time
    position, mask = _find(leaves)
    image = leaves[position]
    pixels = _pixels(image)
    batch = pixels if pixels.ndim == 4 else pixels.unsqueeze(0)
    result = function(batch, _foreground(mask, pixels)).view_as(pixels)
    if isinstance(image, Image.Image):
        leaves[position] = to_pil(result)
    else:
        leaves[position] = tv_tensors.wrap(result, like=image) if isinstance(image, tv_tensors.TVTensor) else result
    return tuple(leaves) if structure is None else tree_unflatten(leaves, structure)


def _is_picture(leaf: Any) -> bool:
    if isinstance(leaf, tv_tensors.TVTensor):
        return isinstance(leaf, tv_tensors.Image)
    return isinstance(leaf, Image.Image) or (isinstance(leaf, Tensor) and leaf.ndim >= 2)


def _find(leaves: list[Any]) -> tuple[int, Any]:
    """The position of the image, and the mask: a `tv_tensors.Mask`, or else the second picture."""
    pictures = [position for position, leaf in enumerate(leaves) if _is_picture(leaf)]
    masks = [leaf for leaf in leaves if isinstance(leaf, tv_tensors.Mask)]
    if len(masks) > 1:
        raise UserError("The sample holds several masks; pass the one that marks the foreground")
    if masks:  # a plain tensor beside them, such as one-hot labels, is not the image
        pictures.sort(key=lambda position: isinstance(leaves[position], Tensor) and leaves[position].ndim < 3)
    masks += [leaves[position] for position in pictures[1:]]
    if pictures and masks:
        return pictures[0], masks[0]
    if any(isinstance(leaf, np.ndarray) and leaf.ndim >= 2 for leaf in leaves):
        raise UserError("Pass tensors or PIL images, not NumPy arrays: torch.from_numpy(image).permute(2, 0, 1)")
    raise UserError(
        "The augmentation needs an image and its foreground mask: call it as augment(image, mask). "
        "`fbaug masks DIR` makes masks, and fbaug.MaskedImageFolder loads them with the images"
    )


def _plain(tensor: Tensor) -> Tensor:
    return tensor if type(tensor) is Tensor else tensor.as_subclass(Tensor)


def _pixels(image: Image.Image | Tensor) -> Tensor:
    if isinstance(image, Image.Image):
        return image_tensor(image if image.mode in ("L", "RGB") else to_rgb(image))
    pixels = _plain(image)
    if pixels.ndim not in (3, 4):
        raise UserError(f"An image is (C, H, W) and a batch (N, C, H, W), not {tuple(pixels.shape)}; grey has C = 1")
    if pixels.is_floating_point():
        low, high = (float(end) for end in pixels.detach().aminmax()) if pixels.numel() else (0, 0)
        if not -ROUNDING <= low <= high <= 1 + ROUNDING:
            raise UserError(
                f"A float image must lie in 0–1, and this one spans {low:.3g} to {high:.3g}. Put the augmentation "
                "before Normalize, divide 0–255 values by 255, and clamp after a bicubic resize"
            )
    elif pixels.dtype != torch.uint8:
        raise UserError(f"An image must be uint8 or float, not {pixels.dtype}; convert it with v2.ToDtype(scale=True)")
    return pixels


def _foreground(mask: Image.Image | Tensor, pixels: Tensor) -> Tensor:
    """The mask as bool (N, H, W) on the image's device, by the rules of `load_mask`."""
    values = torch.from_numpy(foreground_of_picture(mask)) if isinstance(mask, Image.Image) else _plain(mask)
    batch, size = pixels.shape[:-3], pixels.shape[-2:]
    if values.shape not in ((*batch, *size), (*batch, 1, *size)):
        raise UserError(
            f"An image of shape {tuple(pixels.shape)} needs a mask of shape {(*batch, *size)}, not "
            f"{tuple(values.shape)}. Channels come first; wrap a mask in tv_tensors.Mask so that it follows crops "
            "and resizes; merge instance masks with .any(0)"
        )
    values = values.reshape(-1, *size)
    if values.dtype != torch.bool and values.numel():
        numbers = values.detach().float() if values.is_floating_point() else values
        values = torch.from_numpy(np.stack([foreground_of_values(one) for one in numbers.cpu().numpy()]))
    return values.to(pixels.device, torch.bool)
