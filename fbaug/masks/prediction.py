"""Running a segmenter over image files, into a cache of PNG files that are named by their image's content."""

import os
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from fbaug.data.files import Files, read_all
from fbaug.data.images import read_image
from fbaug.hardware import Hardware
from fbaug.pictures import Size, image_tensor
from fbaug.progress import progress
from fbaug.storage import atomic, locked

# Of a batch. On the CPU, larger ones fall out of the cache and run slower.
BATCH_PIXELS = {"cpu": 2 * 320 * 320, "cuda": 32 * 320 * 320}


def predict_masks(images: Files, folder: Path, build: Callable[[], nn.Module], size: Size, hardware: Hardware) -> Files:
    """The mask of each image. Only those that `folder` lacks are predicted, so a stopped run resumes.

    `build` gives the segmenter: uint8 (N, 3, *size) -> scores (N, 1, h, w), positive on the foreground.
    """
    masks = Files(folder, [f"{digest[:2]}/{digest}.png" for digest in images.digests])

    def read(row: int) -> tuple[int, Size, Tensor]:
        image = read_image(images.path(row))
        return row, (image.height, image.width), image_tensor(image.resize(size[::-1], Image.Resampling.BILINEAR))

    with locked(folder):
        distinct = {name: row for row, name in enumerate(masks.names)}
        missing = [row for name, row in distinct.items() if not _is_written(os.path.join(folder, name))]
        if missing:
            segmenter = build().eval().to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            inputs = iter(progress(read_all(read, missing), "Predicting masks", len(missing)))
            batch_size = max(1, BATCH_PIXELS[hardware.device.type] // (size[0] * size[1]))
            while batch := list(islice(inputs, batch_size)):
                rows, sizes, pixels = zip(*batch, strict=True)
                with torch.inference_mode(), hardware.autocast():
                    scores = segmenter(torch.stack(pixels).to(hardware.device)).cpu().numpy()
                for row, image_size, score in zip(rows, sizes, scores, strict=True):
                    _save(score[0], image_size, masks.path(row))
    return masks


def _is_written(path: str) -> bool:
    return os.path.exists(path) and os.path.getsize(path) > 0  # a power cut can leave a new file empty


def _save(scores: np.ndarray, size: Size, path: Path) -> None:
    resized = Image.fromarray(scores).resize(size[::-1], Image.Resampling.BILINEAR)
    with atomic(path, durable=False) as partial:
        Image.fromarray(np.asarray(resized) > 0).save(partial)
