"""Crops of people, whose names say who they show and on which camera; and the ways in which they are laid out."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from fbaug.data.files import Files
from fbaug.data.folders import find_images
from fbaug.data.lists import read_list
from fbaug.data.splits import check_no_leak
from fbaug.errors import UserError, refuse_all
from fbaug.settings import Settings
from fbaug.system.storage import digest
from reid.metrics import JUNK

log = logging.getLogger(__name__)

MARKET_NAMES = re.compile(r"(-1|\d{1,18})_[cC](\d{1,9})")  # 0002_c1s1_000451_03.jpg, 0001_c2_f0046182.jpg


class Layout(Settings):
    """The folders of a data set. Where queries and gallery share a folder, a list names the images of each."""

    train: Annotated[list[str], Field(min_length=1)]  # only the first must exist
    query: str
    gallery: str
    query_list: str | None = None
    gallery_list: str | None = None
    names: re.Pattern[str] = MARKET_NAMES  # matches the start of a file's name; its groups are person and camera

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.names.groups != 2:
            raise UserError(f"names needs two groups, the person and the camera, and {self.names.pattern} has not")
        return self

    def fits(self, folder: Path, needs_training: bool) -> bool:
        parts = [self.query, self.gallery, *self.train[:needs_training]]
        lists = filter(None, [self.query_list, self.gallery_list])
        return all((folder / part).is_dir() for part in parts) and all((folder / name).is_file() for name in lists)

    def __str__(self) -> str:
        parts = dict.fromkeys(f"{folder}/" for folder in (self.train[0], self.query, self.gallery))
        return " ".join([*parts, *filter(None, [self.query_list, self.gallery_list])])


# Market-1501 as it unpacks, and as layumi's `prepare.py` leaves it, which moves each person's first image to val/.
MARKET_LAYOUTS = [
    Layout(train=["bounding_box_train"], query="query", gallery="bounding_box_test"),
    Layout(train=["train_all"], query="query", gallery="gallery"),
    Layout(train=["train", "val"], query="query", gallery="gallery"),
]


@dataclass(frozen=True)
class Crops:
    files: Files
    ids: np.ndarray
    cameras: np.ndarray

    @classmethod
    def read(
        cls, root: Path, folders: Sequence[str], pattern: re.Pattern[str] = MARKET_NAMES, listed: str | None = None
    ) -> Crops:
        """Sorted by file name, so that every layout of a data set gives the same result."""
        present = [folder for folder in folders if (root / folder).is_dir()]
        if listed:
            files = read_list(root / listed, root / present[0], None).files
        elif len(present) == 1:  # named from their own folder, whose masks `fbaug masks` puts beside it
            files = find_images(root / present[0])
        else:
            files = Files(root, [f"{folder}/{name}" for folder in present for name in find_images(root / folder).names])
        files = Files(files.root, sorted(files.names, key=_base_name))

        matches = [pattern.match(_base_name(name)) for name in files.names]
        misnamed = [str(files.path(row)) for row, match in enumerate(matches) if not match]
        rule = "<person>_c<camera>..., as in 0002_c1_0451.jpg" if pattern == MARKET_NAMES else pattern.pattern
        refuse_all(f"Crops are named {rule}; these are not", misnamed, 10)
        ids, cameras = np.array([(int(match[1]), int(match[2])) for match in matches if match]).T
        return cls(files, ids, cameras)

    def subset(self, keep: np.ndarray) -> Crops:
        return Crops(self.files.subset(np.flatnonzero(keep)), self.ids[keep], self.cameras[keep])

    def without_junk(self) -> Crops:
        is_junk = self.ids == JUNK
        if is_junk.any():
            log.info(f"{self.files.root}: left out {is_junk.sum():,} junk images (person {JUNK})")
        return self.subset(~is_junk)

    @property
    def fingerprint(self) -> str:
        return digest([self.files.fingerprint, self.ids.tolist(), self.cameras.tolist()])


def _base_name(name: str) -> str:
    return name.rpartition("/")[2]


def read_test_set(root: Path, layout: Layout) -> tuple[Crops, Crops]:
    """The queries and the gallery, less their junk. A set that cannot be scored is refused."""
    query = Crops.read(root, [layout.query], layout.names, layout.query_list).without_junk()
    gallery = Crops.read(root, [layout.gallery], layout.names, layout.gallery_list).without_junk()
    log.info(f"Found {len(query.ids):,} queries and {len(gallery.ids):,} gallery images")
    cameras: dict[int, set[int]] = {}
    for person, camera in zip(gallery.ids.tolist(), gallery.cameras.tolist(), strict=True):
        cameras.setdefault(person, set()).add(camera)
    pairs = zip(query.ids.tolist(), query.cameras.tolist(), strict=True)
    if not any(cameras.get(person, set()) - {camera} for person, camera in pairs):
        raise UserError(
            f"{root} cannot be scored: no query has its person on another camera in the gallery. Matches from the "
            "query's own camera do not count, so the names need at least two cameras (_c1, _c2)"
        )
    return query, gallery


def refuse_moved_queries(query: Crops, gallery: Crops) -> None:
    """No query may be its own match on another camera."""
    camera_of = dict(zip(query.files.origins, query.cameras.tolist(), strict=True))
    shots = zip(gallery.files.origins, gallery.cameras.tolist(), strict=True)
    moved = [row for row, (origin, camera) in enumerate(shots) if camera_of.get(origin, camera) != camera]
    copies = [str(gallery.files.path(row)) for row in moved]
    refuse_all("These gallery images are copies of queries, under another camera; remove them", copies, 5)


@dataclass(frozen=True)
class People:
    train: Crops
    query: Crops
    gallery: Crops

    @classmethod
    def read(cls, root: Path, layout: Layout) -> People:
        train = Crops.read(root, layout.train, layout.names).without_junk()
        people = len(np.unique(train.ids))
        log.info(f"Found {len(train.ids):,} training images of {people:,} people")
        if people < 2:
            raise UserError(f"Training needs at least two people, and {root} has {people}")
        return cls(train, *read_test_set(root, layout))

    def check_no_leak(self, is_published: bool) -> None:
        """No test image may be a training image."""
        for part in self.query, self.gallery:
            check_no_leak(self.train.files, part.files, is_published)
        if not is_published:
            refuse_moved_queries(self.query, self.gallery)

    @property
    def counts(self) -> tuple[int, int, int]:
        return len(self.train.ids), len(self.query.ids), len(self.gallery.ids)
