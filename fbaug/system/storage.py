"""Files that survive a crash and parallel jobs: atomic writes, locks, digests and the cache folder."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from fbaug.errors import UserError

log = logging.getLogger(__name__)

DIGEST_LENGTH = 20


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
    lock = FileLock(_lock_file(path))
    try:
        lock.acquire(timeout=2)
    except Timeout:
        log.info("Waiting for another job that is making %s", path)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Claim a command's output, or refuse because another command is writing it."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(_lock_file(path)).acquire(blocking=False))
        except Timeout:
            raise UserError(f"Another fbaug command is writing {path}, so this one wrote nothing") from None
        except PermissionError:  # a folder that can be written may lie in one that cannot
            pass
        try:
            yield
        finally:
            with suppress(OSError):  # Windows removes it on release
                _lock_file(path).unlink()


def _lock_file(path: Path) -> Path:
    return path.with_name(f".{path.name}.lock")


def remember(path: Path, text: str) -> None:
    """Store a note that only saves time, with its checksum. A cache that cannot be written goes without."""
    with suppress(OSError), locked(path):
        write_text(path, f"{digest(text)}\n{text}")


def recall(path: Path) -> str | None:
    """The note that `remember` stored, if it is there and whole."""
    try:
        checksum, _, text = path.read_text(encoding="utf-8", errors="replace").partition("\n")
    except OSError:
        return None
    return text if checksum == digest(text) else None


def stamp(path: str | Path) -> str:
    """Changes whenever the file does."""
    status = os.stat(path)
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def digest(value: Any) -> str:
    """A short, stable hash of plain data."""
    return content_digest(json.dumps(value, sort_keys=True).encode())


def content_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:DIGEST_LENGTH]


def file_digest(path: Path) -> str:
    return sha256(path)[:DIGEST_LENGTH]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def make_folder(folder: Path, fill: Callable[[Path], None]) -> None:
    """Create `folder` with `fill`. It appears whole or not at all."""
    partial = folder.with_name(f".partial-{folder.name}")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    try:
        fill(partial)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def make_folder_once(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Create `folder` unless it exists. Of parallel jobs, one does and the others wait."""
    if not folder.exists():
        with locked(folder):
            if not folder.exists():
                make_folder(folder, fill)
    return folder
