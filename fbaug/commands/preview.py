"""`fbaug preview`."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from fbaug.commands.options import mask_source, read_config
from fbaug.commands.outputs import check_apart, new_sheet
from fbaug.commands.single import augment_one, chosen_arm
from fbaug.data.files import Files, read_all
from fbaug.data.folders import find_images
from fbaug.data.images import read_image, read_mask_for
from fbaug.data.mask_statistics import MaskStatistics
from fbaug.data.pairing import beside
from fbaug.images.pictures import image_tensor, mask_tensor, resize_mask
from fbaug.images.sheets import save_sheet
from fbaug.masks import MaskSource
from fbaug.system.hardware import claim, tune_process
from fbaug.system.seeding import seed_generators
from fbaug.training.arm import Arm

log = logging.getLogger(__name__)

TILE = 224
COLUMNS = ("image", "mask", "new foreground", "new background", "result")
SAMPLE = 4  # without a folder of masks, this many images are segmented for each example shown


def run(
    images: Path,
    output: Path | None,
    masks: Path | None,
    count: int,
    arm: str,
    seed: int,
    device: str,
    config_dir: Path | None,
    **options: Any,
) -> None:
    tune_process()
    files = find_images(images)
    config = read_config(config_dir, options["segmenter"], arm)
    augment = chosen_arm(config, len(files))
    source = mask_source(config, files.root, masks, **options)
    output = output or beside(images, "preview.png")
    check_apart(output, images, source.root)
    with new_sheet(output):
        _draw(files, source, augment, output, count, seed, device)


def _draw(files: Files, source: MaskSource, arm: Arm, output: Path, count: int, seed: int, device: str) -> None:
    if not source.root and len(files) > SAMPLE * count:
        log.info("Segmenting a sample of the images; after `fbaug masks` the preview checks them all")
        files = files.subset(_spread(np.arange(len(files)), SAMPLE * count))
    with claim(device) as hardware:
        mask_files = source.files(files, hardware)
    statistics = MaskStatistics.of_files(mask_files, source.foreground)
    doubtful = statistics.doubtful
    examples = _spread(np.setdiff1d(np.arange(len(files)), doubtful), count)
    shown = [*examples, *doubtful[:count]]

    seed_generators(seed)
    read = partial(_tile, files, mask_files, source)
    pairs = zip(shown, read_all(read, shown), strict=True)
    rows = [_stages(*pair, augment_one(arm, pair, row, len(files), read)) for row, pair in pairs]
    titles = [_title(files.names[row], statistics.shares[row], row in doubtful) for row in shown]
    save_sheet(output, rows, titles, COLUMNS, {(place, 1): "red" for place in range(len(examples), len(shown))})
    print(f"{output}: from {source.label}, {statistics}")


def _spread(rows: np.ndarray, count: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)]


def _tile(images: Files, masks: Files, source: MaskSource, row: int) -> tuple[Tensor, Tensor]:
    image = read_image(images.path(row))
    mask = read_mask_for(masks.path(row), images.path(row), (image.height, image.width), source.foreground)
    image = image.resize([max(1, round(side * TILE / max(image.size))) for side in image.size])
    return image_tensor(image), mask_tensor(resize_mask(mask, (image.height, image.width)))


def _stages(image: Tensor, mask: Tensor, result: Tensor) -> list[Tensor]:
    """The halves are cut from the result, so all three show the same draw."""
    return [image, mask, result.where(mask, image), image.where(mask, result), result]


def _title(name: str, share: float, is_doubtful: bool) -> str:
    shortened = name if len(name) <= 28 else f"…{name[-27:]}"
    return f"{shortened}\n{share:.0%} foreground" + ("\ndoubtful mask" if is_doubtful else "")
