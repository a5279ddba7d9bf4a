"""What a folder or a list says about each image, before any class has a number."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from fbaug.data.files import Files
from fbaug.data.folders import find_images
from fbaug.data.names import split_named
from fbaug.errors import UserError, some


@dataclass(frozen=True)
class Listing:
    source: Path  # the folder or the list, for messages
    files: Files
    labels: list[str]  # each image's class as it is written; "" if it has none
    splits: list[str]  # the name of each image's split as it is written; "" if it is in none
    is_numbered: bool = False  # the labels are a list's numbers


def list_folder(root: Path, classes_are_known: bool = False) -> Listing:
    """`root/<class>/…`, or `root/<split>/<class>/…`. A tree that could be read in two ways is refused."""
    files = find_images(root)
    folders = [name.rpartition("/")[0] for name in files.names]
    parts = {folder: [*normalize("NFC", folder).split("/"), ""] for folder in set(folders)}  # macOS has its own accents
    children = _children(parts.values())

    splits = _find_splits(root, children, classes_are_known)
    if not splits:
        if not classes_are_known:
            _refuse_nested_classes(root, children)
        return Listing(root, files, [parts[folder][0] for folder in folders], [""] * len(files))
    for split in [] if classes_are_known else splits:
        _refuse_nested_classes(root / split, _children(below for top, *below in parts.values() if top == split))
    split_of = {folder: top if top in splits else "" for folder, (top, *_) in parts.items()}
    labels = [parts[folder][1] if split_of[folder] else "" for folder in folders]
    return Listing(root, files, labels, [split_of[folder] for folder in folders])


def _children(paths: Iterable[list[str]]) -> dict[str, set[str]]:
    """From the parts of paths, each ending in "": every top folder with its subfolders."""
    children: dict[str, set[str]] = defaultdict(set)
    for top, *below in paths:
        if top:
            children[top].update(filter(None, below[:1]))
    return children


def _find_splits(root: Path, children: dict[str, set[str]], classes_are_known: bool) -> list[str]:
    """The top folders that are splits. `train/` beside `bus/` and `car/` is a class, unless it holds classes."""
    named = sorted(top for top in children if split_named(top))
    kinds = {split_named(top) for top in named}
    with_classes = [top for top in named if children[top]]
    others = sorted(children.keys() - set(named))
    if with_classes and (len(kinds) > 1 or not others):
        return named
    if classes_are_known or (len(kinds) < 2 and not with_classes):
        return []
    if with_classes:
        top = with_classes[0]
        raise UserError(
            f"{root / top} could be a split that holds the classes {some(sorted(children[top]))}, or one class beside "
            f"{some(others)}. For the first, give data.root={root / top}; for the second, name them in data.classes"
        )
    raise UserError(
        f"{some(named)} in {root} could be splits whose images have no class folders, or classes. For the first, give "
        "the labels in data.list, or use <split>/<class>/<images>; for the second, name them in data.classes"
    )


def _refuse_nested_classes(root: Path, children: dict[str, set[str]]) -> None:
    """Two subfolder names that recur, in another top folder or as top folders, look like the real classes."""
    counts = Counter(name.casefold() for names in (children, *children.values()) for name in names)
    for top, names in sorted(children.items()):
        recurring = sorted(name for name in names if counts[name.casefold()] > 1)
        if len(recurring) > 1:
            raise UserError(
                f"The classes of {root} could be {some(sorted(children))}; or {some(recurring)}, which are in "
                f"{root / top} and elsewhere too. For the first, name them in data.classes; for the second, give "
                "data.list, or use train/<class>/ and test/<class>/"
            )
