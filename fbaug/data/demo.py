"""The demos' data: scikit-learn's handwritten digits, inked over its two sample photographs, with exact masks."""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from fbaug.data.files import Files
from fbaug.data.folders import find_pictures
from fbaug.system.storage import cache_dir, locked, recall, remember

VERSION = 2  # part of the folders' names; raise it when the pictures change
MASKS = "images_masks"  # beside `images`, where every task looks for them
FINGERPRINT = "fingerprint.txt"  # written last
SIDE = 32
PHOTOS = ("temple", "flower")


class _Studio:
    """Paints ink on random cuts of the photographs, and saves each picture with its mask."""

    def __init__(self, folder: Path) -> None:
        from sklearn.datasets import load_digits, load_sample_images

        self.folder = folder
        self.rng = np.random.default_rng(0)
        self.digits, self.labels = load_digits(return_X_y=True)
        self.photos = dict(zip(PHOTOS, load_sample_images().images, strict=True))

    def ink(self, digit: int) -> np.ndarray:
        """How much of each pixel a digit covers, (SIDE, SIDE) in 0–1, moved by a few pixels."""
        small = Image.fromarray(self.digits[digit].reshape(8, 8).astype(np.float32) / 16)
        cover = np.pad(np.asarray(small.resize((SIDE - 8, SIDE - 8), Image.Resampling.BICUBIC)), 4)
        return np.roll((cover * 2.5 - 0.6).clip(0, 1), self.rng.integers(-1, 2, 2).tolist(), axis=(0, 1))

    def backdrop(self, photo: str, height: int) -> np.ndarray:
        pixels = self.photos[photo][::2, ::2]
        top, left = self.rng.integers(np.subtract(pixels.shape[:2], (height, SIDE)))
        return pixels[top : top + height, left : left + SIDE].astype(np.float32)

    def save(self, name: str, backdrop: np.ndarray, cover: np.ndarray, colour: np.ndarray) -> None:
        """The object is the ink with a black outline, which sets it apart from its own shuffled pieces."""
        mask = np.asarray(Image.fromarray(cover >= 0.5).convert("L").filter(ImageFilter.MaxFilter(5))) > 0
        image = np.where(mask[..., None], cover[..., None] * colour, backdrop)
        for kind, pixels in ("images", image.clip(0, 255).astype(np.uint8)), (MASKS, mask):
            path = self.folder / kind / f"{name}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(path, compress_level=1)


def _paint_domains(studio: _Studio) -> None:
    """Half the digits in white over the dimmed temple; the others in dull colours over the flower."""
    for digit, label in enumerate(studio.labels):
        if digit % 2:
            domain, colour, backdrop = "temple", studio.rng.uniform(215, 255, 3), studio.backdrop("temple", SIDE) * 0.4
        else:
            domain, colour, backdrop = "flower", studio.rng.uniform(110, 230, 3), studio.backdrop("flower", SIDE)
        studio.save(f"{domain}/{label}/{digit:04d}", backdrop, studio.ink(digit), colour)


def _paint_people(studio: _Studio) -> None:
    """A "person" is two digits in two colours, one above the other. Each of four cameras has its own light."""
    lights = [(1.0, 1.0, 1.0), (1.0, 0.85, 0.7), (0.7, 0.85, 1.0), (0.75, 0.75, 0.75)]
    for person in range(1, 121):
        digits = studio.rng.integers(len(studio.labels), size=2)
        colours = studio.rng.uniform(30, 255, (2, 1, 3)).repeat(SIDE, axis=0)
        for shot in range(12):
            camera = shot % len(lights)
            part = "bounding_box_train" if person <= 80 else "query" if shot < 2 else "bounding_box_test"
            backdrop = studio.backdrop("temple" if camera < 2 else "flower", 2 * SIDE) * 0.6
            cover = np.concatenate([studio.ink(digit) for digit in digits.tolist()])
            studio.save(f"{part}/{person:04d}_c{camera + 1}s1_{shot:06d}_00", backdrop, cover, colours * lights[camera])


def _folder(name: str, paint: Callable[[_Studio], None]) -> Path:
    """The painted folder. It is painted again if a picture is missing or has changed."""
    folder = cache_dir() / f"demo-{name}-{VERSION}"
    if not _is_whole(folder):
        with locked(folder):
            if not _is_whole(folder):
                shutil.rmtree(folder, ignore_errors=True)
                paint(_Studio(folder))
                remember(folder / FINGERPRINT, _fingerprint(folder))
    return folder


def _fingerprint(folder: Path) -> str:
    return Files(folder, find_pictures(folder)).fingerprint


def _is_whole(folder: Path) -> bool:
    expected = recall(folder / FINGERPRINT)
    return expected is not None and expected == _fingerprint(folder)


def fetch_domains(root: Path | None = None, url: str | None = None) -> Path:
    """A folder with `<domain>/<class>/`. It takes the arguments of a benchmark's `fetch`, and needs neither."""
    return _folder("domains", _paint_domains) / "images"


def digit_people() -> Path:
    """A folder in Market-1501's layout."""
    return _folder("people", _paint_people) / "images"
