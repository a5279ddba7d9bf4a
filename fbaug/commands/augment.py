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
from fbaug.data.files import COPY_MARK, read_all
from fbaug.data.folders import find_images
from fbaug.data.images import colour_profile, load_image, load_pair
from fbaug.data.mask_statistics import MaskStatistics
from fbaug.data.pairing import output_stems
from fbaug.errors import UserError
from fbaug.images.pictures import to_pil
from fbaug.settings import checked
from fbaug.system.hardware import claim, tune_process
from fbaug.system.progress import progress
from fbaug.system.seeding import seed_generators
from fbaug.system.storage import make_folder, sole_writer
from fbaug.training.arm import build_arm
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
    with checked():
        augment = build_arm(config["augment"])
    if not augment.is_active:
        raise UserError(f"--arm {arm} changes no image")
    files = find_images(images)
    source = mask_source(config, files.root, masks, **options)
    check_apart(output, images, source.root)
    output = output.resolve()
    ahead = 2 * min(8, os.cpu_count() or 1)  # these images are held at full size

    def read(row: int) -> tuple[Tensor, Tensor | None, bytes | None]:
        path = files.path(row)
        if not augment.needs_masks:
            return load_image(path), None, colour_profile(path)
        return *load_pair(path, mask_files.path(row), source.foreground), colour_profile(path)

    def draw(image: Tensor, mask: Tensor | None) -> Tensor:
        if torch.rand(()) >= chance:
            return image
        return augment(image[None], None if mask is None else mask[None])[0]

    def draws(folder: Path) -> Iterator[Copy]:
        seed_generators(seed)
        inputs = read_all(read, range(len(files)), ahead)
        for name, stem, origin, (image, mask, profile) in zip(
            files.names, output_stems(files), files.origins, inputs, strict=True
        ):
            suffix = ".jpg" if name.lower().endswith((".jpg", ".jpeg")) else ".png"
            for number in range(1, copies + 1):
                ending = f"_{number}" if copies > 1 else ""
                yield Copy(folder / f"{stem}{ending}{suffix}", draw(image, mask), origin, profile)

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
