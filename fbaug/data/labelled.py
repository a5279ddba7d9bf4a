"""Images with class labels, from class folders or from a list file."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from unicodedata import normalize

import numpy as np

from fbaug.data.files import Files, find_images
from fbaug.errors import UserError, refuse_all
from fbaug.storage import digest

log = logging.getLogger(__name__)

MAX_CLASSES = 1_000_000


@dataclass(frozen=True)
class Labelled:
    files: Files
    labels: np.ndarray  # int64, positions in `classes`
    classes: Sequence[str]

    @property
    def fingerprint(self) -> str:
        return digest([self.files.fingerprint, self.labels.tolist(), list(self.classes)])


def class_of(name: str) -> str:
    """The first folder of a relative path, or "" if it has none. macOS spells accents its own way."""
    return normalize("NFC", name.partition("/")[0]) if "/" in name else ""


def label_by_folder(files: Files, classes: Sequence[str] | None = None) -> Labelled:
    """Label images by their first folder. With `classes`, labels follow that list whichever folders exist."""
    loose = [name for name in files.names if not class_of(name)]
    if len(loose) == len(files):
        raise UserError(f"{files.root} has no class folders; expected {files.root}/<class>/<images>")
    if loose:
        log.warning("%s: left out %d images that are in no class folder, such as %s", files.root, len(loose), loose[0])
        files = Files(files.root, [name for name in files.names if class_of(name)])
    folders = [class_of(name) for name in files.names]
    classes = classes or sorted(set(folders))
    positions = {name: position for position, name in enumerate(classes)}
    unknown = [str(files.root / folder) for folder in sorted(set(folders) - set(classes))]
    refuse_all(f"These folders are not among the classes ({', '.join(classes[:20])})", unknown)
    return Labelled(files, np.array([positions[folder] for folder in folders], dtype=np.int64), classes)


def read_class_folders(root: Path, classes: Sequence[str] | None = None) -> Labelled:
    return label_by_folder(find_images(root), classes)


def read_list(path: Path, root: Path) -> tuple[Files, np.ndarray | None]:
    """Read lines of `path label`, or of `path` alone. Paths are relative to `root`, and labels count from 0."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    names, labels, problems = [], [], []
    for number, line in enumerate(lines, 1):
        if not (words := line.strip().rsplit(None, 1)):
            continue
        has_label = len(words) == 2 and words[1].isdecimal() and int(words[1]) < MAX_CLASSES
        written = (words[0] if has_label else line.strip()).strip('"').replace("\\", "/")
        spellings = written, normalize("NFC", written), normalize("NFD", written)
        name = next((name for name in spellings if os.path.isfile(root / name)), "")
        if not name:
            problems.append(f"line {number}: no file {root / written}")
        names.append(Path(os.path.relpath(root / name, root)).as_posix())
        labels += [int(words[1])] if has_label else []
    refuse_all(f"{path}: each line must be `path label`, with a path under data.root and a whole number", problems, 10)
    if not names:
        raise UserError(f"{path} lists no images")
    if 0 < len(labels) < len(names):
        raise UserError(f"{path}: {len(labels):,} of its {len(names):,} lines have a label; label all or none")
    return Files(root, names), np.array(labels, dtype=np.int64) if labels else None


def read_labelled_list(path: Path, root: Path) -> Labelled:
    """A list's images and labels. Classes are named after their folders if each has its own, else by number."""
    files, labels = read_list(path, root)
    if labels is None:
        raise UserError(f"{path} has no labels; each line must be `path label`")
    folders = defaultdict(set)
    for name, label in zip(files.names, labels.tolist(), strict=True):
        folders[label].add(normalize("NFC", PurePosixPath(name).parent.name))
    numbers = range(labels.max() + 1)
    names = [folders[label].pop() if len(folders[label]) == 1 else "" for label in numbers]
    return Labelled(files, labels, names if all(names) and len(set(names)) == len(names) else list(map(str, numbers)))
