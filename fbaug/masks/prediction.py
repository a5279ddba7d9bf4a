"""Running a segmenter over image files, into a cache of PNG files that are named by their image's content."""

from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from fbaug.data.files import Files, read_all
from fbaug.data.images import read_image
from fbaug.errors import UserError
from fbaug.images.pictures import Size, image_tensor
from fbaug.masks.segmenter import Scorer
from fbaug.system.hardware import Hardware
from fbaug.system.progress import progress
from fbaug.system.storage import atomic, cache_dir, locked, recall, remember

# Of a batch. On the CPU, larger ones fall out of the cache and run slower; on a GPU they must fit 6 GB.
BATCH_PIXELS = {"cpu": 2 * 320 * 320, "cuda": 8 * 320 * 320}


def predict_masks(images: Files, folder: Path, build: Callable[[], Scorer], size: Size, hardware: Hardware) -> Files:
    """The mask of each image. Only those that `folder` lacks are predicted, so a stopped run resumes."""
    masks = Files(folder, [f"{digest[:2]}/{digest}.png" for digest in images.digests])
    with suppress(FileNotFoundError):
        if recall(_checked_note(masks)):
            return masks
    distinct = {name: row for row, name in enumerate(masks.names)}
    if missing := [row for name, row in distinct.items() if not _is_whole(folder / name)]:
        with locked(folder):
            if missing := [row for row in missing if not _is_whole(masks.path(row))]:  # another job may have made them
                _predict(images.subset(missing), masks.subset(missing), build(), size, hardware)
    remember(_checked_note(masks), "whole")
    return masks


def _predict(images: Files, masks: Files, segmenter: Scorer, size: Size, hardware: Hardware) -> None:
    def read(row: int) -> tuple[int, Size, Tensor]:
        image = read_image(images.path(row))
        return row, (image.height, image.width), image_tensor(image.resize(size[::-1], Image.Resampling.BILINEAR))

    if isinstance(segmenter, nn.Module):
        segmenter.eval().to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    inputs = iter(progress(read_all(read, range(len(images))), "Predicting masks", len(images)))
    batch_size = max(1, BATCH_PIXELS[hardware.device.type] // (size[0] * size[1]))
    while batch := list(islice(inputs, batch_size)):
        rows, sizes, pixels = zip(*batch, strict=True)
        with torch.inference_mode(), hardware.autocast():
            scores = segmenter(torch.stack(pixels).to(hardware.device))
        for row, image_size, score in zip(rows, sizes, _checked(scores, len(rows)), strict=True):
            _save(score, image_size, masks.path(row))


def _checked(scores: Tensor, count: int) -> np.ndarray:
    """A segmenter's answer as floats (N, h, w). It may also have given (N, 1, h, w), or bool masks."""
    if scores.ndim == 4:
        scores = scores.squeeze(1)
    if scores.ndim != 3 or len(scores) != count:
        raise UserError(f"The segmenter must give scores (N, h, w) for N = {count}, and gave {tuple(scores.shape)}")
    return (scores.float() - 0.5 if scores.dtype == torch.bool else scores.float()).cpu().numpy()


def _checked_note(masks: Files) -> Path:
    """Stands for these files as they are now, so that they are not all opened again by each job."""
    return cache_dir() / "digests" / f"{masks.state()}-masks.txt"


def _is_whole(path: Path) -> bool:
    try:
        with Image.open(path) as mask:
            mask.verify()  # the checksum of each chunk
    except OSError, SyntaxError:
        return False
    return True


def _save(scores: np.ndarray, size: Size, path: Path) -> None:
    resized = Image.fromarray(scores).resize(size[::-1], Image.Resampling.BILINEAR)
    with atomic(path, durable=False) as partial:
        Image.fromarray(np.asarray(resized) > 0).save(partial)
