"""The clock and the inputs."""

import time
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from PIL import Image

Row = dict[str, str]


def seconds(work: Mapping[str, Callable[[], Any]], rounds: int = 5, at_least: float = 0.05) -> dict[str, float]:
    """The median time of each call after a warm-up. They take turns, so that a slow spell of the machine hits all."""

    def once(call: Callable[[], Any], repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / repeats

    warm_up = {name: once(call, 1) for name, call in work.items()}
    repeats = {name: 1 if warm_up[name] > 1 else 1 + int(at_least / once(call, 1)) for name, call in work.items()}
    times = [{name: once(call, repeats[name]) for name, call in work.items()} for _ in range(rounds)]
    return {name: median(turn[name] for turn in times) for name in work}


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@cache
def _photographs() -> list[Image.Image]:
    from sklearn.datasets import load_sample_images

    return [Image.fromarray(pixels).reduce(2) for pixels in load_sample_images().images]


def picture(rng: np.random.Generator, size: tuple[int, int]) -> tuple[Image.Image, Image.Image]:
    """A cut of a photograph, and an ellipse over about a third of it as its mask."""
    left, top = rng.uniform(0, 100), rng.uniform(0, 50)
    image = _photographs()[rng.integers(2)].resize(
        size[::-1], Image.Resampling.BILINEAR, (left, top, left + 200, top + 150)
    )
    y, x = np.ogrid[: size[0], : size[1]]
    centre = rng.uniform(0.4, 0.6, 2)
    return image, Image.fromarray(((y / size[0] - centre[0]) / 0.38) ** 2 + ((x / size[1] - centre[1]) / 0.28) ** 2 < 1)


def write_folder(root: Path, count: int, size: tuple[int, int]) -> Path:
    """JPEG files in four class folders, with their masks beside them."""
    rng = np.random.default_rng(count)
    for number in range(count):
        image, mask = picture(rng, size)
        for folder, suffix, content in (f"{root}", "jpg", image), (f"{root}_masks", "png", mask):
            path = Path(folder, f"class{number % 4}", f"{number}.{suffix}")
            path.parent.mkdir(parents=True, exist_ok=True)
            content.save(path)
    return root
