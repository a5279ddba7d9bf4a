"""Person crops named as Market-1501's are: finding them, reading the names, and fetching Market-1501."""

import logging
import re
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from fbaug.data import demo
from fbaug.data.download import WrongFile, downloaded, drive_url
from fbaug.data.files import Files
from fbaug.data.folders import find_images, subfolders
from fbaug.data.splits import check_no_leak
from fbaug.errors import UserError, refuse_all
from fbaug.settings import Settings, UserPath
from fbaug.system.storage import digest, make_folder_once
from reid.metrics import JUNK

log = logging.getLogger(__name__)

NAME = re.compile(r"(-1|\d{1,18})_c(\d{1,9})", re.IGNORECASE)  # 0002_c1s1_000451_03.jpg, 0001_c2_f0046182.jpg
# Folders of training images, queries and gallery. layumi's `prepare.py` moves each person's first image to val/.
LAYOUTS = (
    (("bounding_box_train",), "query", "bounding_box_test"),
    (("train_all",), "query", "gallery"),
    (("train", "val"), "query", "gallery"),
)
COUNTS = {"market1501": (12936, 3368, 15913), "duke": (16522, 2228, 17661)}  # the gallery less its junk
FOLDER_WORDS = {"market1501": "market", "duke": "duke"}
MARKET_URL = drive_url("0B8-rUzbwVRk0c054eEozWG9COHM")
MARKET_TERMS = (
    "Market-1501 is for research only: it may not be passed on or used commercially, and work that uses it cites "
    "Zheng et al., Scalable Person Re-identification: A Benchmark, ICCV 2015."
)


@dataclass(frozen=True)
class Crops:
    files: Files
    ids: np.ndarray
    cameras: np.ndarray

    @classmethod
    def read(cls, root: Path, folders: tuple[str, ...]) -> "Crops":
        """Sorted by file name, so that every layout of a data set gives the same result."""
        found = {folder: find_images(root / folder).names for folder in folders if (root / folder).is_dir()}
        names = [f"{folder}/{name}" for folder, inside in found.items() for name in inside]
        names.sort(key=lambda name: name.rpartition("/")[2])
        matches = [NAME.match(name.rpartition("/")[2]) for name in names]
        misnamed = [str(root / name) for name, match in zip(names, matches, strict=True) if not match]
        refuse_all("Crops are named <person>_c<camera>..., as in 0002_c1_0451.jpg; these are not", misnamed, 10)
        ids, cameras = np.array([(int(match[1]), int(match[2])) for match in matches if match]).T
        if len(found) == 1:  # named from their own folder, whose masks `fbaug masks` puts beside it
            return cls(Files(root / folders[0], [name.partition("/")[2] for name in names]), ids, cameras)
        return cls(Files(root, names), ids, cameras)

    def subset(self, keep: np.ndarray) -> "Crops":
        return Crops(self.files.subset(np.flatnonzero(keep)), self.ids[keep], self.cameras[keep])

    @property
    def fingerprint(self) -> str:
        return digest([self.files.fingerprint, self.ids.tolist(), self.cameras.tolist()])


@dataclass(frozen=True)
class People:
    train: Crops
    query: Crops
    gallery: Crops

    @classmethod
    def read(cls, root: Path) -> "People":
        """Read a folder that has one of the layouts, leave out the junk, and refuse what cannot be scored."""
        layout = _layout(root)
        assert layout
        parts = [Crops.read(root, folders) for folders in (layout[0], layout[1:2], layout[2:])]
        train, query, gallery = (part.subset(part.ids != JUNK) for part in parts)
        junk = sum(int((part.ids == JUNK).sum()) for part in parts)
        people = len(np.unique(train.ids))
        log.info(
            f"Found {len(train.ids):,} training images of {people:,} people, {len(query.ids):,} queries and "
            f"{len(gallery.ids):,} gallery images; {junk:,} junk images (person -1) were left out"
        )
        if people < 2:
            raise UserError(f"Training needs at least two people, and {root} has {people}")
        cameras: dict[int, set[int]] = {}
        for person, camera in zip(gallery.ids.tolist(), gallery.cameras.tolist(), strict=True):
            cameras.setdefault(person, set()).add(camera)
        pairs = zip(query.ids.tolist(), query.cameras.tolist(), strict=True)
        if not any(cameras.get(person, set()) - {camera} for person, camera in pairs):
            raise UserError(
                f"{root} cannot be scored: no query has its person on another camera in the gallery. Matches from the "
                "query's own camera do not count, so the names need at least two cameras (_c1, _c2)"
            )
        return cls(train, query, gallery)

    def check_no_leak(self, is_published: bool) -> None:
        """No test image may be a training image, and no query may be its own match on another camera."""
        for part in self.query, self.gallery:
            check_no_leak(self.train.files, part.files, is_published)
        camera_of = dict(zip(self.query.files.origins, self.query.cameras.tolist(), strict=True))
        gallery = zip(self.gallery.files.origins, self.gallery.cameras.tolist(), strict=True)
        moved = [row for row, (origin, camera) in enumerate(gallery) if camera_of.get(origin, camera) != camera]
        if not is_published:
            copies = [str(self.gallery.files.path(row)) for row in moved]
            refuse_all("These gallery images are copies of queries, under another camera; remove them", copies, 5)

    @property
    def counts(self) -> tuple[int, int, int]:
        return len(self.train.ids), len(self.query.ids), len(self.gallery.ids)


class PeopleSource(Settings):
    """The `data` config."""

    name: Literal["market1501", "duke", "custom", "digits"]
    root: UserPath = Path("data")
    download: bool = False  # Market-1501 only; asking for it accepts its terms
    url: str | None = None  # of a mirror of Market-1501's zip file

    def folder(self, may_download: bool) -> Path:
        if self.name == "digits":
            return demo.digit_people()
        if found := self._locate():
            return found
        expected = (
            f"{self.root}/{{bounding_box_train,query,bounding_box_test}}/ or pytorch/{{train,query,gallery}}/<id>/"
        )
        if self.name == "market1501" and self.download and may_download:
            log.warning(MARKET_TERMS)
            return _fetch_market(self.root, self.url or MARKET_URL)
        advice = {
            "market1501": f"\n{MARKET_TERMS}\nTo accept that and fetch it from its makers, add data.download=true.",
            "duke": "\nDukeMTMC-reID was withdrawn by its makers and is never downloaded; use a copy that you have.",
        }
        raise UserError(f"No person crops under {self.root}. Expected {expected}{advice.get(self.name, '')}")

    def _locate(self) -> Path | None:
        """`root`, or a folder below it that is named for the data set. One data set is never taken for the other."""
        word = FOLDER_WORDS.get(self.name, "")
        level = [self.root]
        for _ in range(4):
            found = [folder for folder in level if _layout(folder)]
            if len(found) > 1:
                raise UserError(
                    f"Several folders hold person crops ({', '.join(map(str, found))}); name one in data.root"
                )
            if found:
                return found[0]
            names = ((child, child.name.lower()) for folder in level for child in subfolders(folder))
            level = [child for child, name in names if (word in name and "mask" not in name) or name == "pytorch"]
        return None

    def is_whole(self, people: People) -> bool:
        return people.counts == COUNTS.get(self.name, people.counts)


def _layout(folder: Path) -> tuple[tuple[str, ...], str, str] | None:
    return next(
        (layout for layout in LAYOUTS if all((folder / name).is_dir() for name in (layout[0][0], *layout[1:]))), None
    )


def _fetch_market(root: Path, url: str) -> Path:
    name = "Market-1501-v15.09.15"
    advice = f"Get {name}.zip from its makers and unpack it in {root}."

    def unpack(folder: Path) -> None:
        with downloaded([url], advice) as archive:
            try:
                with zipfile.ZipFile(archive) as zipped:
                    zipped.extractall(folder)
            except (zipfile.BadZipFile, zlib.error) as error:
                raise WrongFile(f"it is not a whole zip file: {error}") from None
            if not _layout(folder / name) or People.read(folder / name).counts != COUNTS["market1501"]:
                raise WrongFile("it does not hold Market-1501's images")

    return make_folder_once(root / "Market-1501", unpack) / name
