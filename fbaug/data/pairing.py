"""Which mask file belongs to which image: the one with the same relative path and stem."""

import os
from collections import Counter, defaultdict
from pathlib import Path
from unicodedata import normalize

from fbaug.data.files import Files, find_images
from fbaug.errors import UserError, refuse_all


def beside(path: Path, ending: str) -> Path:
    """Where a command's output goes by default: `DIR_masks` next to `DIR`.

    For one image it is the current folder, since next to the image it would be taken for more data.
    """
    path = Path(os.path.abspath(path))
    return Path(f"{path.stem}_{ending}") if path.is_file() else path.with_name(f"{path.name}_{ending}")


def masks_beside(folder: Path) -> Path | None:
    """The masks that `fbaug masks` wrote by default for `folder`, or for a folder up to two levels above it."""
    folder = Path(os.path.abspath(folder))
    options = (beside(top, "masks") / folder.relative_to(top) for top in [folder, *folder.parents][:3] if top.name)
    return next((option for option in options if option.is_dir()), None)


def _stem(name: str) -> str:
    return normalize("NFC", os.path.splitext(name)[0])


def output_stems(images: Files) -> list[str]:
    """Each image's path less its suffix. Images that would then clash, as `a.jpg` and `a.png` do, keep the suffix."""
    stems = Counter(_stem(name).casefold() for name in set(images.names))
    return [name if stems[_stem(name).casefold()] > 1 else os.path.splitext(name)[0] for name in images.names]


def match_masks(images: Files, root: Path) -> list[list[str]]:
    """For each image, the files under `root` that could be its mask."""
    by_stem = defaultdict(list)
    for name in find_images(root, may_be_empty=True).names:
        by_stem[_stem(name)].append(name)
    pairs = zip(output_stems(images), images.names, strict=True)
    return [by_stem.get(normalize("NFC", stem)) or by_stem.get(normalize("NFC", name), []) for stem, name in pairs]


def pair_masks(images: Files, root: Path) -> Files:
    """The mask of each image under `root`. For the images of `DIR/train`, `root` may also be the masks of `DIR`."""
    if not root.is_dir():
        raise UserError(f"The folder of masks {root} does not exist; `fbaug masks DIR` makes one")
    matches = match_masks(images, root)
    if not any(matches) and images.root.name and (root / images.root.name).is_dir():
        return pair_masks(images, root / images.root.name)
    if root.resolve() == images.root.resolve():
        raise UserError(f"{root} is the folder of the images, and cannot be that of their masks too")
    problems = [
        f"{name}: " + (f"several masks, {found}" if found else f"no {root / stem}.png")
        for name, stem, found in zip(images.names, output_stems(images), matches, strict=True)
        if len(found) != 1
    ]
    refuse_all(f"These images of {images.root} need exactly one mask; `fbaug masks` makes missing ones", problems, 10)
    return Files(root, [found[0] for found in matches])
