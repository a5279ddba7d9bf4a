"""A model's features of image files, cached by each file's content, so that no image is embedded twice."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from fbaug.data.files import Files
from fbaug.system.progress import progress
from fbaug.system.storage import atomic, cache_dir, digest, locked

PART_SIZE = 1024  # images in one file of the cache; a stopped job loses at most one part


def cached_features(files: Files, model: str, embed: Callable[[Files], np.ndarray], title: str) -> np.ndarray:
    """The features (N, D) of `files`. `model` is a hash of all that `embed` depends on."""
    folder = cache_dir() / "features" / model
    rows = {content: row for row, content in enumerate(files.digests)}
    found = dict(_read(folder, set(rows)))
    if len(found) < len(rows):
        with locked(folder):
            found |= _read(folder, rows.keys() - found.keys())  # another job may have made them
            missing = [row for content, row in rows.items() if content not in found]
            with progress(None, title, len(missing)) as bar:
                for start in range(0, len(missing), PART_SIZE):
                    part = missing[start : start + PART_SIZE]
                    contents = [files.digests[row] for row in part]
                    features = embed(files.subset(part))
                    with atomic(folder / f"{digest(contents)}.npz") as partial:
                        np.savez(partial, contents=contents, features=features)
                    found |= zip(contents, features, strict=True)
                    bar.update(len(part))
    return np.stack([found[content] for content in files.digests])


def _read(folder: Path, wanted: set[str]) -> Iterator[tuple[str, np.ndarray]]:
    """The wanted features that the cache has. A damaged part fails the zip format's checksum, and counts as absent."""
    for path in sorted(folder.glob("[!.]*.npz")):
        with suppress(zipfile.BadZipFile, EOFError, KeyError, OSError, ValueError), np.load(path) as part:
            contents = part["contents"].tolist()
            if not wanted.isdisjoint(contents):
                pairs = zip(contents, part["features"], strict=True)
                yield from ((content, feature) for content, feature in pairs if content in wanted)
