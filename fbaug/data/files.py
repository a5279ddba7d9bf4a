"""A set of files, named by its content, and reading many files at once."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from fbaug.errors import UserError, refuse_all
from fbaug.system.storage import DIGEST_LENGTH, cache_dir, content_digest, digest, recall, remember, stamp

COPY_MARK = "fbaug copy of "  # `fbaug augment` writes this into each file, followed by the origin of its image


@dataclass(frozen=True)
class Files:
    """Files under one root, in a fixed order. `names` are relative paths with forward slashes."""

    root: Path
    names: Sequence[str]

    def __len__(self) -> int:
        return len(self.names)

    def path(self, index: int) -> Path:
        return self.root / self.names[index]

    def subset(self, indices: Iterable[int]) -> Files:
        return Files(self.root, [self.names[index] for index in indices])

    @cached_property
    def digests(self) -> list[str]:
        """A hash of each file's bytes."""
        return [hashes[:DIGEST_LENGTH] for hashes in self._hashes]

    @cached_property
    def origins(self) -> list[str]:
        """Equal for the copies of a file, and for the variants that `fbaug augment` made of it."""
        return [hashes[-DIGEST_LENGTH:] for hashes in self._hashes]

    @cached_property
    def fingerprint(self) -> str:
        """Names the content and its order, wherever the files lie."""
        return digest(self.digests)

    def state(self) -> str:
        """Changes when a name, a size or a time stamp does. No file is read for it."""
        root = os.path.join(self.root.resolve(), "")
        return digest([root, self.names, [stamp(root + name) for name in self.names]])

    @cached_property
    def _hashes(self) -> list[str]:
        note = cache_dir() / "digests" / f"{self.state()}.txt"
        text = recall(note)
        if text is None:
            text = "\n".join(_digest_and_origin(os.path.join(self.root, name)) for name in self.names)
            remember(note, text)
        return text.split()


def _digest_and_origin(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        content = file.read()
    origin = ""
    if (place := content.find(COPY_MARK.encode())) >= 0:
        start = place + len(COPY_MARK)
        origin = content[start : start + DIGEST_LENGTH].decode("ascii", errors="replace")
    return content_digest(content) + origin


def read_all[T, R](read: Callable[[T], R], items: Iterable[T], ahead: int = 64) -> Iterator[R]:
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
