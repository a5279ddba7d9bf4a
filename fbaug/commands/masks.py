"""`fbaug masks`."""

import logging
import shutil
from pathlib import Path
from typing import Any

from fbaug.commands.options import check_apart
from fbaug.data.files import find_images
from fbaug.data.pairing import beside, match_masks, output_stems, pair_masks
from fbaug.hardware import claim, tune_process
from fbaug.masks import MaskSource, MaskStatistics
from fbaug.settings import validate
from fbaug.storage import atomic

log = logging.getLogger(__name__)


def run(images: Path, output: Path | None, overwrite: bool, device: str, **segmenter: Any) -> None:
    tune_process()
    files = find_images(images)
    output = output or beside(files.root, "masks")
    check_apart(output, files.root)
    source = validate(MaskSource, {name: value for name, value in segmenter.items() if value is not None})

    # A mask that exists may have been corrected by hand.
    existing = match_masks(files, output) if output.is_dir() else [[]] * len(files)
    rows = [row for row, found in enumerate(existing) if overwrite or not found]
    if kept := len(files) - len(rows):
        log.info(f"Kept {kept:,} masks that exist; --overwrite replaces them")
    with claim(device) as hardware:
        predicted = source.files(files.subset(rows), hardware)
    stems = output_stems(files)
    for number, row in enumerate(rows):
        path = output / f"{stems[row]}.png"
        with atomic(path, durable=False) as partial:
            shutil.copyfile(predicted.path(number), partial)
        for replaced in {output / name for name in existing[row]}:
            if not replaced.samefile(path):
                replaced.unlink()
    print(f"{output}: {MaskStatistics.of_files(pair_masks(files, output))}")
