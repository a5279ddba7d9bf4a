"""`fbaug augment`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from fbaug.commands.options import check_apart, mask_source
from fbaug.data.files import find_images, read_all
from fbaug.data.images import load_pair
from fbaug.data.pairing import output_stems
from fbaug.errors import UserError
from fbaug.hardware import claim, tune_process
from fbaug.pictures import to_pil
from fbaug.progress import progress
from fbaug.storage import make_folder_once
from fbaug.transforms import BackgroundPatchShuffle, DualRegionAugment, ForegroundPatchNoise

ARMS = {"fbaug": DualRegionAugment, "fpn": ForegroundPatchNoise, "bps": BackgroundPatchShuffle}


def run(
    images: Path,
    output: Path,
    masks: Path | None,
    copies: int,
    arm: str,
    p: float,
    seed: int,
    device: str,
    **segmenter: Any,
) -> None:
    tune_process()
    transform = ARMS[arm](p)
    files = find_images(images)
    source = mask_source(files.root, masks, **segmenter)
    check_apart(output, images, source.root)
    output = output.resolve()
    if output.exists() and (output.is_file() or any(output.iterdir()) or output == Path.cwd()):
        raise UserError(f"{output} is in use; name a new folder")
    with claim(device) as hardware:
        mask_files = source.files(files, hardware)
    ahead = 2 * min(8, os.cpu_count() or 1)  # these images are held at full size

    def draws(folder: Path) -> Iterator[tuple[Path, Tensor]]:
        torch.manual_seed(seed % 2**63)
        pairs = read_all(lambda row: load_pair(files.path(row), mask_files.path(row)), range(len(files)), ahead)
        for name, stem, pair in zip(files.names, output_stems(files), pairs, strict=True):
            suffix = ".jpg" if name.lower().endswith((".jpg", ".jpeg")) else ".png"
            for copy in range(1, copies + 1):
                yield folder / f"{stem}{f'_{copy}' * (copies > 1)}{suffix}", transform(*pair)[0]

    def fill(folder: Path) -> None:
        for _ in progress(read_all(_save, draws(folder), ahead), "Augmenting", len(files) * copies):
            pass

    if output.exists():
        output.rmdir()
    make_folder_once(output, fill)
    print(f"{output}: {len(files) * copies:,} images")


def _save(draw: tuple[Path, Tensor]) -> None:
    path, image = draw
    path.parent.mkdir(parents=True, exist_ok=True)
    # Full colour resolution keeps the noise in a JPEG; a low PNG effort, since noise does not compress anyway.
    to_pil(image).save(path, quality=95, subsampling=0, compress_level=1)
