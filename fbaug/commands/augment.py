"""`fbaug augment`."""

import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from PIL.PngImagePlugin import PngInfo
from torch import Tensor

from fbaug.commands.options import check_apart, mask_source
from fbaug.data.files import COPY_MARK, read_all
from fbaug.data.folders import find_images
from fbaug.data.images import colour_profile, load_pair
from fbaug.data.mask_statistics import MaskStatistics
from fbaug.data.pairing import output_stems
from fbaug.errors import UserError
from fbaug.images.pictures import to_pil
from fbaug.system.hardware import claim, tune_process
from fbaug.system.progress import progress
from fbaug.system.storage import make_folder, sole_writer
from fbaug.transforms import DualRegionAugment

log = logging.getLogger(__name__)

ARMS: dict[str, dict[str, Any]] = {"fbaug": {}, "fpn": {"shuffle_p": 0}, "bps": {"noise_p": 0}}


@dataclass(frozen=True)
class Copy:
    path: Path
    pixels: Tensor
    origin: str  # lets `classify` keep all variants of an image on one side of its split
    profile: bytes | None

    def save(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        mark, picture = COPY_MARK + self.origin, to_pil(self.pixels)
        if self.path.suffix == ".jpg":  # full colour resolution keeps the noise
            picture.save(self.path, quality=95, subsampling=0, comment=mark, icc_profile=self.profile)
        else:  # a low effort, since noise does not compress anyway
            text = PngInfo()
            text.add_text("Comment", mark)
            picture.save(self.path, compress_level=1, pnginfo=text, icc_profile=self.profile)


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
    transform = DualRegionAugment(p, shuffle_empty=False, **ARMS[arm])
    files = find_images(images)
    source = mask_source(files.root, masks, **segmenter)
    check_apart(output, images, source.root)
    output = output.resolve()
    ahead = 2 * min(8, os.cpu_count() or 1)  # these images are held at full size

    def read(row: int) -> tuple[Tensor, Tensor, bytes | None]:
        return *load_pair(files.path(row), mask_files.path(row), source.foreground), colour_profile(files.path(row))

    def draws(folder: Path) -> Iterator[Copy]:
        torch.manual_seed(seed % 2**63)
        inputs = read_all(read, range(len(files)), ahead)
        for name, stem, origin, (image, mask, profile) in zip(
            files.names, output_stems(files), files.origins, inputs, strict=True
        ):
            suffix = ".jpg" if name.lower().endswith((".jpg", ".jpeg")) else ".png"
            for number in range(1, copies + 1):
                ending = f"_{number}" if copies > 1 else ""
                yield Copy(folder / f"{stem}{ending}{suffix}", transform(image, mask)[0], origin, profile)

    def fill(folder: Path) -> None:
        for _ in progress(read_all(Copy.save, draws(folder), ahead), "Augmenting", len(files) * copies):
            pass

    with sole_writer(output):
        if output.exists() and (output.is_file() or any(output.iterdir()) or output == Path.cwd()):
            raise UserError(f"{output} is in use; name a new folder")
        with claim(device) as hardware:
            mask_files = source.files(files, hardware)
        log.info("Masks from %s", source.label)
        MaskStatistics.of_sample(mask_files, source.foreground).refuse_if_misread(source.label, source.foreground)
        if output.exists():
            output.rmdir()
        make_folder(output, fill)
    print(f"{output}: {len(files) * copies:,} images")
