"""The one way to read labelled images, from folders or from a list. Classes are matched by name."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np

from fbaug.data.files import Files
from fbaug.data.listing import Listing, list_folder
from fbaug.data.lists import read_list
from fbaug.data.names import match_classes, refuse_lookalikes
from fbaug.errors import UserError, some
from fbaug.system.storage import digest

log = logging.getLogger(__name__)

UNLABELLED = -1
FOLDER_SHARE = 0.9  # a list's number stands for a folder's name if this share of its images lie in that folder


@dataclass(frozen=True)
class Labelled:
    files: Files
    labels: np.ndarray  # int64: positions in `classes`, or UNLABELLED
    classes: Sequence[str]

    @property
    def fingerprint(self) -> str:
        return digest([self.files.fingerprint, self.labels.tolist(), list(self.classes)])

    def subset(self, rows: np.ndarray) -> Labelled:
        return Labelled(self.files.subset(rows.tolist()), self.labels[rows], self.classes)

    def summary(self) -> str:
        """The classes that occur, with their counts."""
        counts = np.bincount(self.labels[self.labels != UNLABELLED], minlength=len(self.classes))
        shown = [f"{name} ({count:,})" for name, count in zip(self.classes, counts, strict=True) if count]
        return f"{counts.sum():,} images of {len(shown):,} classes: {some(shown, 12)}"

    def without_unlabelled(self) -> Labelled:
        """The images that have a class. The others are named."""
        is_labelled = self.labels != UNLABELLED
        if is_labelled.all():
            return self
        if not is_labelled.any():
            raise UserError(f"{self.files.root} has no class folders; expected {self.files.root}/<class>/<images>")
        log.warning("%s: left out %s", self.files.root, self.describe_unlabelled())
        return self.subset(np.flatnonzero(is_labelled))

    def describe_unlabelled(self) -> str:
        names = [self.files.names[row] for row in np.flatnonzero(self.labels == UNLABELLED).tolist()]
        places = dict.fromkeys(f"{name.rpartition('/')[0]}/" if "/" in name else name for name in names)
        return f"{len(names):,} images that are in none of the classes ({some(places)})"


def list_images(
    root: Path, list_file: Path | None = None, label_column: str | None = None, classes_are_known: bool = False
) -> Listing:
    return read_list(list_file, root, label_column) if list_file else list_folder(root, classes_are_known)


def label(listing: Listing, classes: Sequence[str] | None = None) -> Labelled:
    """Number the images by the given classes; or else by those that occur, in the order of their names or numbers."""
    written = set(listing.labels) - {""}
    if classes is not None:
        positions = _match_numbers(listing, classes) if listing.is_numbered else match_classes(written, classes)
    elif listing.is_numbered:
        numbers, folders = sorted(written, key=int), _folders_of_numbers(listing)
        classes = [folders.get(number, number) for number in numbers]
        positions = {number: position for position, number in enumerate(numbers)}
    else:
        classes = sorted(written)
        refuse_lookalikes(classes, listing.source)
        positions = {name: position for position, name in enumerate(classes)}
    labels = np.array([positions.get(name, UNLABELLED) for name in listing.labels], dtype=np.int64)
    return Labelled(listing.files, labels, classes)


def read_class_folders(root: Path, classes: Sequence[str] | None = None) -> Labelled:
    """One set of images in `root/<class>/`. Without any class folder, all are unlabelled."""
    listing = list_folder(root, classes_are_known=classes is not None)
    if splits := sorted(set(listing.splits) - {""}):
        raise UserError(f"{root} holds the splits {some(splits)}, not classes; give one, such as {root / splits[0]}")
    data = label(listing, classes)
    return data.without_unlabelled() if data.classes else data


def _folders_of_numbers(listing: Listing) -> dict[str, str]:
    """The folder that each number of a list stands for, if each has its own; the innermost such folders count."""
    counts = Counter(zip(listing.labels, (name.rpartition("/")[0] for name in listing.files.names), strict=True))
    deepest = max(folder.count("/") for _, folder in counts)
    for level in (-1, *range(deepest - 1, -1, -1)):
        folders: dict[str, Counter[str]] = defaultdict(Counter)
        for (number, folder), count in counts.items():
            parts = normalize("NFC", folder).split("/")
            folders[number][parts[level] if level < len(parts) else ""] += count
        names = {}
        for number, found in folders.items():
            ((name, count),) = found.most_common(1)
            if name not in ("", "..") and count >= FOLDER_SHARE * found.total():
                names[number] = name
        if len(set(names.values())) == len(folders):
            return names
    return {}


def _match_numbers(listing: Listing, classes: Sequence[str]) -> dict[str, int]:
    """Which class each number means: its folder's; or else the one of that name; or else the one at that position."""
    folders = _folders_of_numbers(listing)
    if by_folder := match_classes(folders.values(), classes):
        log.info("%s: its numbers are matched to the classes by the names of their folders", listing.source)
        return {number: by_folder[name] for number, name in folders.items() if name in by_folder}
    numbers = set(listing.labels)
    positions = match_classes(numbers, classes)
    if len(positions) < len(numbers):
        positions = {number: int(number) for number in numbers}
        if max(positions.values()) >= len(classes):
            raise UserError(
                f"{listing.source} has the label {max(positions.values())}, and the {len(classes)} classes "
                f"({some(classes)}) count from 0. Write their names in the list instead"
            )
        meanings = (f"{position} is {name}" for position, name in enumerate(classes))
        log.info("%s: its numbers are taken as positions, so %s", listing.source, some(meanings))
    _refuse_contradiction(listing, positions, classes)
    return positions


def _refuse_contradiction(listing: Listing, positions: dict[str, int], classes: Sequence[str]) -> None:
    """Where the images also lie in folders that are named as classes, the numbers must mostly agree."""
    parents = [normalize("NFC", name.rpartition("/")[0].rpartition("/")[2]) for name in listing.files.names]
    by_folder = match_classes(parents, classes)
    rows = [row for row, parent in enumerate(parents) if parent in by_folder]
    differing = [row for row in rows if by_folder[parents[row]] != positions[listing.labels[row]]]
    if len(differing) > len(rows) / 2:
        row = differing[0]
        raise UserError(
            f"{listing.source}: {listing.files.names[row]} is {parents[row]} by its folder, and "
            f"{classes[positions[listing.labels[row]]]} by its number. {len(differing):,} images differ in that way; "
            "write the names of the classes in the list, or leave out data.list"
        )
