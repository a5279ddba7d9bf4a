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

from fbaug.commands.options import mask_source, read_config
from fbaug.commands.outputs import check_apart
from fbaug.commands.single import Pair, augment_one, chosen_arm
from fbaug.data.files import COPY_MARK, read_all
from fbaug.data.folders import find_images
from fbaug.data.images import colour_profile, load_image, load_pair
from fbaug.data.mask_statistics import MaskStatistics
from fbaug.data.pairing import output_stems
from fbaug.errors import UserError
from fbaug.images.pictures import to_pil
from fbaug.system.hardware import claim, tune_process
from fbaug.system.progress import progress
from fbaug.system.seeding import seed_generators
from fbaug.system.storage import make_folder, sole_writer
from fbaug.transforms.arguments import share

log = logging.getLogger(__name__)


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
    config_dir: Path | None,
    **options: Any,
) -> None:
    tune_process()
    chance = share("p", p)
    config = read_config(config_dir, options["segmenter"], arm)
    files = find_images(images)
    augment = chosen_arm(config, len(files))
    source = mask_source(config, files.root, masks, **options)
    check_apart(output, images, source.root)
    output = output.resolve()
    ahead = 2 * min(8, os.cpu_count() or 1)  # these images are held at full size

    def read(row: int) -> Pair:
        if not augment.needs_masks:
            return load_image(files.path(row)), None
        return load_pair(files.path(row), mask_files.path(row), source.foreground)

    def draws(folder: Path) -> Iterator[Copy]:
        seed_generators(seed)
        stems = output_stems(files)
        inputs = read_all(lambda row: (read(row), colour_profile(files.path(row))), range(len(files)), ahead)
        for row, (pair, profile) in enumerate(inputs):
            suffix = ".jpg" if files.names[row].lower().endswith((".jpg", ".jpeg")) else ".png"
            for number in range(1, copies + 1):
                ending = f"_{number}" if copies > 1 else ""
                pixels = augment_one(augment, pair, row, len(files), read) if torch.rand(()) < chance else pair[0]
                yield Copy(folder / f"{stems[row]}{ending}{suffix}", pixels, files.origins[row], profile)

    def fill(folder: Path) -> None:
        for _ in progress(read_all(Copy.save, draws(folder), ahead), "Augmenting", len(files) * copies):
            pass

    with sole_writer(output):
        if output.exists() and (output.is_file() or any(output.iterdir()) or output == Path.cwd()):
            raise UserError(f"{output} is in use; name a new folder")
        if augment.needs_masks:
            with claim(device) as hardware:
                mask_files = source.files(files, hardware)
            log.info("Masks from %s", source.label)
            MaskStatistics.of_sample(mask_files, source.foreground).refuse_if_misread(source.label, source.foreground)
        if output.exists():
            output.rmdir()
        make_folder(output, fill)
    print(f"{output}: {len(files) * copies:,} images")
