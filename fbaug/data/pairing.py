"""Which mask file belongs to which image: the one with the same relative path and stem."""

import os
from collections import Counter, defaultdict
from pathlib import Path
from unicodedata import normalize

from fbaug.data.files import Files
from fbaug.data.folders import find_pictures, image_stem
from fbaug.errors import UserError, refuse_all, some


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
    """For each image, the files under `root` that could be its mask: `a.png` or `a_mask.png` for `a.jpg`."""
    stems = [normalize("NFC", stem) for stem in output_stems(images)]
    names = [normalize("NFC", name) for name in images.names]
    wanted = {*stems, *names}
    is_among_images = root.resolve() == images.root.resolve()
    by_stem = defaultdict(list)
    for mask in find_pictures(root):
        if not is_among_images and (stem := _stem(mask)) in wanted:
            by_stem[stem].append(mask)
        elif shortened := image_stem(mask):
            by_stem[normalize("NFC", shortened)].append(mask)
    return [by_stem.get(stem) or by_stem.get(name, []) for stem, name in zip(stems, names, strict=True)]


def refuse_unrelated_masks(images: Files, root: Path) -> None:
    """For a folder in which no image has a mask. Its pictures may be the user's masks, under other names."""
    if pictures := find_pictures(root):
        stem = output_stems(images.subset([0]))[0]
        raise UserError(
            f"{root} holds {some(pictures, 3)}, and none is named for an image of {images.root}. Each image needs "
            f"exactly one mask: that of {images.names[0]} is {stem}.png or {stem}_mask.png. Rename them, or name "
            "another folder"
        )


def pair_masks(images: Files, root: Path) -> Files:
    """The mask of each image under `root`. For the images of `DIR/train`, `root` may also be the masks of `DIR`."""
    if not root.is_dir():
        raise UserError(f"The folder of masks {root} does not exist; `fbaug masks DIR` makes one")
    matches = match_masks(images, root)
    if not any(matches):
        if images.root.name and (root / images.root.name).is_dir():
            return pair_masks(images, root / images.root.name)
        refuse_unrelated_masks(images, root)
    if any(len(found) != 1 for found in matches):
        problems = [
            f"{name}: " + (f"several masks, {found}" if found else f"no {root / stem}.png")
            for name, stem, found in zip(images.names, output_stems(images), matches, strict=True)
            if len(found) != 1
        ]
        headline = f"These images of {images.root} need exactly one mask; `fbaug masks` makes missing ones"
        refuse_all(headline, problems, 10)
    return Files(root, [found[0] for found in matches])
