"""Files that survive a crash and parallel jobs: atomic writes, locks, digests and the cache folder."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

log = logging.getLogger(__name__)


def cache_dir() -> Path:
    """Where decoded images, predicted masks and downloaded weights are kept."""
    return Path(os.environ.get("FBAUG_CACHE") or user_cache_path("fbaug")).expanduser()


@contextmanager
def atomic(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a hidden file to write, which becomes `path` only if the block succeeds.

    The hidden file has a fixed name, so a retry replaces what a killed process left. Writers that
    may meet hold `locked`. `durable=False` skips the wait for the disk, for thousands of small files.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{digest(path.name)[:8]}{path.suffix}")
    try:
        yield partial
        if durable:
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock that guards `path`. The system releases it if the process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_name(f".{path.name}.lock"))
    try:
        lock.acquire(timeout=2)
    except Timeout:
        log.info("Waiting for another job that is making %s", path)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def digest(value: Any) -> str:
    """A short, stable hash of plain data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]


def make_folder_once(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Create `folder` with `fill`, unless it exists. It appears whole or not at all."""
    if folder.exists():
        return folder
    with locked(folder):
        if not folder.exists():
            partial = folder.with_name(f".partial-{folder.name}")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                fill(partial)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return folder
