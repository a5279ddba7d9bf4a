"""The augmentation and AdaContrast's views in other libraries, each used as its documentation advises."""

import math
import random
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageFilter
from torch import Tensor
from torchvision import transforms

from fbaug.transforms.pixels import IMAGENET_MEAN, IMAGENET_STD

Size = tuple[int, int]


def _sigmas(size: Size) -> tuple[float, float]:
    """The blur grows with the view, in every library alike."""
    return 0.1 * min(size) / 224, 2 * min(size) / 224


def albumentations_augment() -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """Grid shuffle + noise + `where` on one (H, W, C) array. It has no noise in patches, so noise covers the image."""
    import albumentations as A
    import cv2

    cv2.setNumThreads(0)
    shuffle = A.OneOf([A.RandomGridShuffle((side, side), p=1) for side in (2, 4, 8)], p=1)
    noise = A.GaussNoise(std_range=(0.5, 0.5), p=1)
    return lambda image, mask: np.where(mask[..., None], noise(image=image)["image"], shuffle(image=image)["image"])


def albumentations_views(size: Size, p: float) -> Callable[[np.ndarray, np.ndarray], Any]:
    import albumentations as A

    augment, centre = albumentations_augment(), A.CenterCrop(*size)
    weak = A.Compose([A.RandomCrop(*size), A.HorizontalFlip()])
    colour = [A.ColorJitter(0.4, 0.4, 0.4, 0.1, p=0.8), A.ToGray(p=0.2), A.GaussianBlur(sigma_limit=_sigmas(size))]
    strong = A.Compose([A.RandomResizedCrop(size, scale=(0.2, 1)), *colour, A.HorizontalFlip()])

    def views(image: np.ndarray, mask: np.ndarray) -> Any:
        test = centre(image=image, mask=mask.view(np.uint8))
        draws = (augment(test["image"], test["mask"]) if random.random() < p else test["image"] for _ in range(2))
        return weak(image=image), [strong(image=draw) for draw in draws]

    return views


def kornia_augment(p: float) -> Callable[[Tensor, Tensor], Tensor]:
    """On a float batch whose sides 4 divides."""
    import kornia.augmentation as K

    noise, shuffle = K.RandomGaussianNoise(std=0.5, p=p), K.RandomJigsaw((4, 4), p=p)
    return lambda images, masks: torch.where(masks[:, None], noise(images).clamp(0, 1), shuffle(images))


def kornia_views(size: Size, p: float) -> Callable[[Tensor, Tensor], Any]:
    import kornia.augmentation as K

    augment, top_left = kornia_augment(p), (..., slice(size[0]), slice(size[1]))
    weak = torch.nn.Sequential(K.RandomCrop(size), K.RandomHorizontalFlip())
    blur = K.RandomGaussianBlur(2 * math.ceil(3 * _sigmas(size)[1]) + 1, _sigmas(size))
    colour = [K.ColorJitter(0.4, 0.4, 0.4, 0.1, p=0.8), K.RandomGrayscale(p=0.2), blur]
    strong = torch.nn.Sequential(K.RandomResizedCrop(size, scale=(0.2, 1)), *colour, K.RandomHorizontalFlip())

    def views(images: Tensor, masks: Tensor) -> Any:
        images = images / 255
        return weak(images), [strong(augment(images[top_left], masks[top_left])) for _ in range(2)]

    return views


def numpy_augment(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Algorithm 1 as one would write it for one (H, W, C) array: torchvision has no grid shuffle."""
    rng = np.random.default_rng(random.getrandbits(64))

    def boxes(side: int) -> list[tuple[slice, slice]]:
        height, width = image.shape[0] // side, image.shape[1] // side
        return [
            np.s_[y * height : (y + 1) * height, x * width : (x + 1) * width] for y in range(side) for x in range(side)
        ]

    noisy, shuffled = image.copy(), image.copy()
    for patch in random.sample(boxes(8), round(64 * random.uniform(0.02, 0.4))):
        noisy[patch] = (image[patch] + rng.normal(0, 128, image[patch].shape)).clip(0, 255)
    patches = boxes(random.choice([2, 4, 8]))
    for place, source in zip(patches, random.sample(patches, len(patches)), strict=True):
        shuffled[place] = image[source]
    return np.where(mask[..., None], noisy, shuffled)


class PilViews:
    """torchvision on PIL, one sample at a time: the conventional pipeline."""

    def __init__(self, size: Size, p: float, normalize: bool = False) -> None:
        self.p, self.sigmas = p, _sigmas(size)
        self.centre = transforms.CenterCrop(size)
        last = [transforms.RandomHorizontalFlip()]
        last += [transforms.ToTensor(), transforms.Normalize(IMAGENET_MEAN, IMAGENET_STD)] if normalize else []
        self.weak = transforms.Compose([transforms.RandomCrop(size), *last])
        jitter = transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.4, 0.1)], 0.8)
        crop = transforms.RandomResizedCrop(size, (0.2, 1))
        self.strong = transforms.Compose([crop, jitter, transforms.RandomGrayscale(0.2), self.blur, *last])

    def blur(self, image: Image.Image) -> Image.Image:
        return image.filter(ImageFilter.GaussianBlur(random.uniform(*self.sigmas))) if random.random() < 0.5 else image

    def __call__(self, image: Image.Image, mask: Image.Image) -> list[Any]:
        test, foreground = self.centre(image), np.asarray(self.centre(mask))
        draws = (
            Image.fromarray(numpy_augment(np.asarray(test), foreground)) if random.random() < self.p else test
            for _ in range(2)
        )
        return [self.weak(image), *map(self.strong, draws)]
