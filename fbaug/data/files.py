"""Finding image files, and naming a set of them by content."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TypeVar

from fbaug.errors import UserError, refuse_all
from fbaug.storage import cache_dir, digest, file_digest, locked, write_text

log = logging.getLogger(__name__)
T = TypeVar("T")
R = TypeVar("R")

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"}
IMAGE_SUFFIXES |= {".ppm", ".pgm"}
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}


@dataclass(frozen=True)
class Files:
    """Files under one root, in a fixed order. `names` are relative paths with forward slashes."""

    root: Path
    names: Sequence[str]

    def __len__(self) -> int:
        return len(self.names)

    def path(self, index: int) -> Path:
        return self.root / self.names[index]

    def subset(self, indices: Iterable[int]) -> "Files":
        return Files(self.root, [self.names[index] for index in indices])

    @cached_property
    def digests(self) -> list[str]:
        """A hash of each file's bytes. Files are read again only when a size or a time stamp has changed."""
        stats = (os.stat(os.path.join(self.root, name)) for name in self.names)
        stamps = digest([f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}" for stat in stats])
        memo = cache_dir() / "digests" / f"{digest([str(self.root.resolve()), self.names, stamps])}.txt"
        with locked(memo):
            if not memo.exists():
                write_text(memo, "\n".join(file_digest(self.root / name) for name in self.names))
        return memo.read_text().split()

    @cached_property
    def fingerprint(self) -> str:
        """Names the content and its order, wherever the files lie."""
        return digest(self.digests)


def is_clutter(name: str) -> bool:
    """Whether a file or folder is one that systems and tools leave beside users' own."""
    return name.startswith(".") or name.lower() in _CLUTTER


def subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if not is_clutter(path.name) and path.is_dir())


def find_images(root: Path, may_be_empty: bool = False) -> Files:
    """Every image under a folder, sorted; or the one image that `root` is."""
    if root.is_file():
        return Files(root.parent, [root.name])
    if not root.is_dir():
        raise UserError(f"{root} does not exist")
    images: list[str] = []
    others: list[str] = []
    for folder, folders, names in os.walk(root, followlinks=True, onerror=_raise):
        folders[:] = [name for name in folders if not is_clutter(name) and not _leads_back(Path(folder, name))]
        prefix = "".join(f"{part}/" for part in Path(folder).relative_to(root).parts)
        for name in names:
            if not is_clutter(name):
                (images if os.path.splitext(name)[1].lower() in IMAGE_SUFFIXES else others).append(prefix + name)
    if others:
        kinds = ", ".join(sorted({Path(name).suffix.lower() or "no suffix" for name in others})[:8])
        log.info("%s: left out %s that are not images of a known kind (%s)", root, f"{len(others):,} files", kinds)
    if not images and not may_be_empty:
        raise UserError(f"{root} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))})")
    return Files(root, sorted(images))


def _leads_back(folder: Path) -> bool:
    return folder.is_symlink() and folder.resolve() in {parent.resolve() for parent in folder.absolute().parents}


def _raise(error: OSError) -> None:
    raise error


def read_all(read: Callable[[T], R], items: Iterable[T], ahead: int = 64) -> Iterator[R]:
    """Yield `read(item)` in order, from threads that work at most `ahead` items in advance.

    After an unreadable file nothing more is yielded: the rest are tried, and one error names them all.
    """

    def attempt(item: T) -> R | UserError:
        try:
            return read(item)
        except UserError as error:
            return error

    problems: list[str] = []
    remaining, threads = iter(items), min(16, os.cpu_count() or 1)
    size = max(1, ahead // (2 * threads))  # of a task. One for each small file would cost as much as reading it
    with ThreadPoolExecutor(threads) as pool:
        groups = iter(lambda: list(islice(remaining, size)), [])
        tasks: Iterator[Future[list[R | UserError]]] = (pool.submit(list, map(attempt, group)) for group in groups)
        pending = deque(islice(tasks, ahead // size))
        while pending:
            for result in pending.popleft().result():
                if isinstance(result, UserError):
                    problems.append(str(result))
                elif not problems:
                    yield result
            pending.extend(islice(tasks, 1))
    refuse_all("These files cannot be used; mend or remove them", problems)
