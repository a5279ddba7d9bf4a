"""Which files of a folder are the user's images. Whatever else is there is left out, and named."""

import logging
import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from fbaug.data.files import Files
from fbaug.errors import UserError, some
from fbaug.system.storage import cache_dir

log = logging.getLogger(__name__)

IMAGE_SUFFIXES = tuple(".jpg .jpeg .jpe .jfif .png .bmp .gif .tif .tiff .webp .avif .ppm .pgm".split())  # noqa: SIM905
MASKS_MARK = ".fbaug-masks"  # an empty file in each folder that `fbaug masks` wrote
MASK_ENDINGS = ("_mask", "-mask", ".mask", "_masks", "_seg", "_segmentation", "_gt", "_label", "_alpha", "_matte")
MASK_VALUES, MASK_COVER = 8, 0.6  # so many values cover at least this share of a mask
_MASK_FOLDER = re.compile(
    r"(?:(?P<of>.+)[-_ ])?(masks?|labels?|annotations?|segmentations?|trimaps?|gt)", re.IGNORECASE
)
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}
_SHEET_FILES = ("_preview.png", "_confusions.png", "_matches.png")
_MASK_FILES = tuple(ending + suffix for ending in MASK_ENDINGS for suffix in (".png", ".bmp", ".gif", ".tif", ".tiff"))


def is_clutter(name: str) -> bool:
    """Whether a file or folder is one that systems and tools leave beside users' own."""
    return name.startswith(".") or name.lower() in _CLUTTER


def subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if not is_clutter(path.name) and path.is_dir())


def find_images(root: Path) -> Files:
    """Every image under a folder, sorted; or the one image that `root` is."""
    if root.is_file():
        return Files(root.parent, [root.name])
    if not root.is_dir():
        raise UserError(f"{root} does not exist")
    found = _walk(root, spare_own=True)
    masks = _masks_among(found.pictures)
    kinds = sorted({os.path.splitext(name)[1].lower() or "no suffix" for name in found.other_files})
    left_out = {
        f"{len(found.other_files):,} files that are not images of a known kind": kinds,
        "folders without any such image": found.empty_folders,
        "masks and fbaug's own output": found.own + sorted(masks),
    }
    for what, names in left_out.items():
        if names:
            log.warning("%s: left out %s (%s)", root, what, some(names, 10))
    images = sorted(name for name in found.pictures if name not in masks)
    if not images:
        raise UserError(f"{root} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))})")
    return Files(root, images)


def find_pictures(root: Path) -> list[str]:
    """The names of all files under a folder that have an image's suffix, masks too."""
    return sorted(_walk(root, spare_own=False).pictures)


@dataclass
class _Found:
    pictures: list[str] = field(default_factory=list)
    other_files: list[str] = field(default_factory=list)
    empty_folders: list[str] = field(default_factory=list)
    own: list[str] = field(default_factory=list)  # folders and sheets that fbaug wrote, and folders of masks


def _walk(root: Path, spare_own: bool) -> _Found:
    found, cache = _Found(), cache_dir().resolve()
    for place, folders, names in os.walk(root, followlinks=True, onerror=_raise):
        folder = Path(place)
        prefix = "".join(f"{part}/" for part in folder.relative_to(root).parts)
        if spare_own and prefix and _is_own_folder(folder, names, cache):
            found.own.append(prefix)
            folders.clear()
            continue
        folders[:] = [name for name in sorted(folders) if not is_clutter(name) and not _leads_back(folder / name)]
        before = len(found.pictures)
        for name in names:
            if is_clutter(name):
                continue
            if not name.lower().endswith(IMAGE_SUFFIXES):
                found.other_files.append(name)
            elif name.endswith(_SHEET_FILES) and is_sheet(folder / name):
                found.own.append(prefix + name)
            else:
                found.pictures.append(prefix + name)
        if prefix and not folders and len(found.pictures) == before:
            found.empty_folders.append(prefix)
    return found


def is_sheet(path: Path) -> bool:
    """Whether fbaug drew this picture."""
    with path.open("rb") as file:
        return b"Software\0fbaug" in file.read(256)


def _is_own_folder(folder: Path, names: Collection[str], cache: Path) -> bool:
    is_run = "-seed" in folder.name and ("config.yaml" in names or "record.json" in names)
    is_plots = folder.name == "plots" and (folder.parent / "measured.csv").exists()
    is_log = folder.name == "wandb" and (folder / "latest-run").exists()
    is_cache = folder.name == cache.name and folder.resolve() == cache
    return is_run or is_plots or is_log or is_cache or MASKS_MARK in names or _holds_masks(folder)


def _holds_masks(folder: Path) -> bool:
    """`cat_masks/` beside `cat/` does, and `masks/` beside `images/`: by its name, its files' names and their look."""
    match = _MASK_FOLDER.fullmatch(folder.name)
    if not match:
        return False
    neighbours = [folder.parent / match["of"]] if match["of"] else subfolders(folder.parent)
    images = [name for other in neighbours if other != folder and other.is_dir() for name in find_pictures(other)]
    images += [] if match["of"] else os.listdir(folder.parent)
    stems = {stem for name in map(os.path.basename, images) for stem in (name, os.path.splitext(name)[0])}
    for name in find_pictures(folder):
        if not stems.isdisjoint([Path(name).stem, image_stem(Path(name).name)]):
            return not _is_photograph(folder / name)
    return False


def _is_photograph(path: Path) -> bool:
    """A few values cover most of a mask, even of a soft one. `face_masks/` beside `face/` may be a class."""
    try:
        with Image.open(path) as picture:
            counts = sorted(picture.convert("L").histogram())
    except OSError:
        return False
    return sum(counts[-MASK_VALUES:]) < MASK_COVER * sum(counts)


def image_stem(mask: str) -> str | None:
    """`cat/a` for `cat/a_mask.png`, and None for a name without such an ending."""
    stem = os.path.splitext(mask)[0]
    return next((stem[: -len(ending)] for ending in MASK_ENDINGS if stem.lower().endswith(ending)), None)


def _masks_among(pictures: list[str]) -> set[str]:
    """Files such as `a_mask.png` that lie beside their image."""
    candidates = [name for name in pictures if name.lower().endswith(_MASK_FILES)]
    stems = {os.path.splitext(name)[0] for name in pictures} if candidates else set()
    return {name for name in candidates if image_stem(name) in stems}


def _leads_back(folder: Path) -> bool:
    return folder.is_symlink() and folder.resolve() in {parent.resolve() for parent in folder.absolute().parents}


def _raise(error: OSError) -> None:
    raise error
