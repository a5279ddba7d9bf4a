"""The transforms by themselves, on one thread."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image

from bench import peers
from bench.tools import Row, figure, picture, seconds
from fbaug import DualRegionAugment
from fbaug.images.pictures import image_tensor, mask_tensor
from fbaug.system.hardware import Hardware, tune_process
from fbaug.transforms import MocoView, center_view, weak_view

Size = tuple[int, int]
PEER_IMAGES = 16  # peers that take one image at a time are timed on this many


class Samples:
    """The same pictures in the form that each library wants."""

    def __init__(self, count: int, size: Size, device: torch.device) -> None:
        rng = np.random.default_rng(0)
        self.pictures = [picture(rng, size) for _ in range(PEER_IMAGES)]
        self.arrays = [(np.array(image), np.array(mask.convert("L")) > 0) for image, mask in self.pictures]
        rows = torch.arange(count) % PEER_IMAGES
        self.images = torch.stack([image_tensor(image) for image, _ in self.pictures])[rows].to(device)
        self.masks = torch.stack([mask_tensor(mask) for _, mask in self.pictures])[rows].to(device)


def _each(function: Callable[..., Any], pairs: Any) -> Callable[[], Any]:
    return lambda: [function(*pair) for pair in pairs]


def _row(case: str, work: dict[str, tuple[Callable[[], Any], int]]) -> Row:
    times = seconds({name: call for name, (call, _) in work.items()})
    each = {name: 1000 * times[name] / count for name, (_, count) in work.items()}
    ratios = {name: f"{figure(time)} ({time / each['fbaug']:.1f}×)" for name, time in each.items() if name != "fbaug"}
    return {"input": case, "fbaug": figure(each["fbaug"]), **ratios}


def augment(hardware: Hardware) -> Iterator[Row]:
    """Noise + shuffle at p = 1, one thread: ms per image, and how many times fbaug's that is."""
    torch.set_num_threads(1)
    cases = [(128, (224, 224), "uint8"), (256, (64, 64), "uint8"), (32, (227, 227), "uint8"), (32, (256, 128), "uint8")]
    cases += [(8, (375, 500), "uint8"), (4, (1024, 1024), "uint8"), (32, (224, 224), "float")]
    cases += [(1, (224, 224), kind) for kind in ("uint8", "float", "PIL")]
    cases += [(1, size, "uint8") for size in ((64, 64), (375, 500), (1024, 1024))]
    for case in cases:
        yield _augment_case(*case, hardware.device)


def swap(hardware: Hardware) -> Iterator[Row]:
    """The background alone at p = 1, one thread: ms per image."""
    torch.set_num_threads(1)
    for batch, size in (128, (224, 224)), (32, (160, 160)), (256, (64, 64)), (8, (375, 500)):
        samples = Samples(batch, size, hardware.device)
        arms = {name: DualRegionAugment(1, noise_p=0, swap=name == "swap") for name in ("shuffle", "swap")}
        times = seconds({name: partial(arm.forward, samples.images, samples.masks) for name, arm in arms.items()})
        row = {"input": f"{batch} × {size[0]}×{size[1]}"} | {name: figure(1000 * times[name] / batch) for name in arms}
        yield row | {"of the shuffle's rate": f"{times['shuffle'] / times['swap']:.0%}"}


def _augment_case(batch: int, size: Size, kind: str, device: torch.device) -> Row:
    count = PEER_IMAGES if batch == 1 else batch
    samples = Samples(count, size, device)
    floats = samples.images / 255
    images = floats if kind == "float" else samples.images
    arrays = [(image / np.float32(255), mask) for image, mask in samples.arrays] if kind == "float" else samples.arrays

    def one_by_one(function: Callable[..., Any]) -> Callable[[], Any]:
        if kind != "PIL":
            return _each(function, arrays)
        return _each(
            lambda image, mask: Image.fromarray(function(np.asarray(image), np.asarray(mask))), samples.pictures
        )

    singles = samples.pictures if kind == "PIL" else list(zip(images, samples.masks, strict=True))
    work = {
        "fbaug": (_each(DualRegionAugment(1), singles if batch == 1 else [(images, samples.masks)]), count),
        "albumentations": (one_by_one(peers.albumentations_augment()), PEER_IMAGES),
    }
    if kind != "float":
        work["NumPy by hand"] = one_by_one(peers.numpy_augment), PEER_IMAGES
    if kind != "PIL" and not size[0] % 4 + size[1] % 4:
        batches = list(zip(floats.split(batch), samples.masks.split(batch), strict=True))
        work["kornia"] = _each(peers.kornia_augment(1), batches), count
    return _row(f"{batch} × {size[0]}×{size[1]} {kind}", work)


def views(hardware: Hardware) -> Iterator[Row]:
    """The weak view and two strong ones with the augmentation at ρ = 0.8, one thread: ms per image."""
    tune_process()  # as in training, where the views run; the peers share the benefit
    torch.set_num_threads(1)
    for case in [
        (128, (224, 224)),
        (256, (64, 64)),
        (32, (256, 128)),
        (8, (516, 388)),
        (2, (1024, 1024)),
        (1, (224, 224)),
    ]:
        yield _views_case(*case, hardware.device)


def _views_case(batch: int, size: Size, device: torch.device) -> Row:
    samples = Samples(batch, (size[0] * 8 // 7, size[1] * 8 // 7), device)
    transform, strong, kornia = DualRegionAugment(0.8), MocoView(size), peers.kornia_views(size, 0.8)
    few = batch if device.type == "cuda" else min(batch, PEER_IMAGES)

    def ours() -> Any:
        test = center_view(samples.images, size).contiguous(), center_view(samples.masks, size)
        return weak_view(samples.images, size), [strong(transform.augment_batch(*test)) for _ in range(2)]

    work = {
        "fbaug": (ours, batch),
        "albumentations": (_each(peers.albumentations_views(size, 0.8), samples.arrays), PEER_IMAGES),
        "torchvision on PIL": (
            _each(peers.PilViews(size, 0.8), samples.pictures[: max(few, 4)][:PEER_IMAGES]),
            min(max(few, 4), PEER_IMAGES),
        ),
        "kornia": (lambda: kornia(samples.images[:few], samples.masks[:few]), few),
    }
    return _row(f"{batch} × {size[0]}×{size[1]}", work)
