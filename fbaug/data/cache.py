"""Images and masks decoded once into memory-mapped arrays, from which batches are gathered."""

import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from fbaug.data.files import Files, read_all
from fbaug.data.images import read_image, read_mask_for, upright_size
from fbaug.errors import UserError
from fbaug.images.foreground import Foreground
from fbaug.images.pictures import Size, image_tensor, mask_tensor, resize_mask
from fbaug.system.progress import progress
from fbaug.system.storage import atomic, cache_dir, digest, locked, recall, remember, stamp
from fbaug.system.transfer import send

VERSION = 2  # part of each array's name; raise it when decoding changes
TRAINING_BYTES = 5 << 30  # of a GPU's free memory are left for the network
DEVICE_SHARE = 0.4  # of the rest, that one array may take
ORIGINAL_FACTOR = 2  # images whose side is more than this many times the resized one are not kept at their own size


class Pixels:
    """One row for each file. The array moves to a GPU if it fits there; otherwise batches stream from the disk."""

    def __init__(self, array: Path | np.ndarray, device: torch.device) -> None:
        self.array = np.load(array, mmap_mode="r") if isinstance(array, Path) else array
        self.device = device
        self.resident: Tensor | None = None
        if device.type == "cuda" and self.array.nbytes < DEVICE_SHARE * _spare_bytes(device):
            resident = torch.empty(self.array.shape, dtype=self[torch.arange(1)].dtype, device=device)
            for rows, part in zip(torch.arange(len(self)).split(256), resident.split(256), strict=True):
                part.copy_(self[rows])
            self.resident = resident

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, rows: Tensor) -> Tensor:
        """The batch at host indices `rows`, on the device."""
        if self.resident is not None:
            return self.resident.index_select(0, send(rows, self.device))
        return send(self.array.take(rows.numpy(), axis=0), self.device)


def _spare_bytes(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[0] - TRAINING_BYTES


def read_resized(path: Path, size: Size, interpolation: str) -> Tensor:
    return image_tensor(read_image(path).resize(size[::-1], Image.Resampling[interpolation.upper()]))


def decode_images(files: Files, size: Size, interpolation: str) -> Path:
    """The uint8 array (N, 3, H, W) of `files`, built if no array has their content and this size."""
    key = ["images", files.fingerprint, size, interpolation]
    return _build(key, (len(files), 3, *size), "|u1", lambda row: read_resized(files.path(row), size, interpolation))


class _SizesDiffer(Exception):
    pass


def decode_originals(files: Files, resize: Size) -> Path | None:
    """The uint8 array of `files` without any resizing; None unless they share one size that is near `resize`."""
    size = upright_size(files.path(0))
    if any(own > ORIGINAL_FACTOR * resized for own, resized in zip(size, resize, strict=True)):
        return None

    def read(row: int) -> Tensor:
        image = image_tensor(read_image(files.path(row)))
        if image.shape[1:] != size:
            raise _SizesDiffer
        return image

    try:
        return _build(["originals", files.fingerprint], (len(files), 3, *size), "|u1", read)
    except _SizesDiffer:
        return None


def decode_all(sets: Sequence[Files], size: Size, interpolation: str) -> None:
    """Build several arrays, and name the unreadable files of them all in one error."""
    problems = []
    for files in {files.fingerprint: files for files in sets}.values():
        try:
            decode_images(files, size, interpolation)
        except UserError as error:
            problems.append(str(error))
    if problems:
        raise UserError("\n".join(problems))


def decode_masks(masks: Files, images: Files, size: Size, foreground: Foreground | None = None) -> Path:
    """The bool array (N, H, W) of `masks`, each checked against its image."""

    def read(row: int) -> Tensor:
        mask = read_mask_for(masks.path(row), images.path(row), upright_size(images.path(row)), foreground)
        return mask_tensor(resize_mask(mask, size))

    return _build(["masks", masks.fingerprint, images.fingerprint, size, foreground], (len(masks), *size), "|b1", read)


def _build(key: Sequence[object], shape: tuple[int, ...], dtype: str, read: Callable[[int], Tensor]) -> Path:
    path = cache_dir() / "decoded" / f"{digest([VERSION, *key])}.npy"
    if _is_whole(path):  # needs no lock, so a cache that cannot be written serves too
        return path
    with locked(path):
        if not _is_whole(path):
            # Plain writes, since a full disk kills a process that writes through a memory map.
            with atomic(path) as partial, partial.open("wb") as file:
                np.lib.format.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": shape})
                file.flush()
                checksum = zlib.crc32(partial.read_bytes())
                for row in progress(read_all(read, range(shape[0])), f"Decoding {key[0]}", shape[0]):
                    content = row.numpy().tobytes()
                    file.write(content)
                    checksum = zlib.crc32(content, checksum)
            remember(path.with_suffix(".txt"), f"{checksum} {stamp(path)}")
    return path


def _is_whole(path: Path) -> bool:
    """Whether an array has the checksum that it was written with. It is read only if its file has been touched."""
    note = recall(path.with_suffix(".txt"))
    if note is None or not path.exists():
        return False
    expected, _, stamped = note.partition(" ")
    if stamped == stamp(path):
        return True
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    if str(checksum) == expected:
        remember(path.with_suffix(".txt"), f"{checksum} {stamp(path)}")
    return str(checksum) == expected
