"""A benchmark of domains, as a file in `configs/data/` describes it: finding it, reading it, and its pairs."""

import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from fbaug import plugins
from fbaug.data.files import Files
from fbaug.data.folders import subfolders
from fbaug.data.labelled import UNLABELLED, Labelled, label, list_images
from fbaug.errors import UserError, refuse_all, some
from fbaug.settings import Count, Name, Settings, UserPath

SEARCHED_LEVELS = 3  # below the root

PairNames = Annotated[
    list[str], BeforeValidator(lambda pairs: [pairs] if isinstance(pairs, str) else pairs), Field(min_length=1)
]


class Pair(NamedTuple):
    source: str
    targets: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{self.source}2{''.join(self.targets)}"

    @property
    def settings(self) -> list[str]:
        """What it is scored on: each target by itself."""
        return [f"{self.source}2{target}" for target in self.targets]


class Domains(Settings):
    """The `data` config of a benchmark."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: Name
    root: UserPath | None
    domains: Annotated[dict[str, str], Field(min_length=2)]  # a short key -> a folder of class folders, or a list file
    pairs: PairNames | None = None  # those that the report averages; by default every ordered pair
    metric: Literal["accuracy", "class_mean"] = "accuracy"
    classes: list[str] | None = None  # by default those of each source domain
    counts: dict[str, Count] | None = None  # a published set's images; a copy with other counts is reported apart
    folder_words: list[str] = []  # deeper folders are searched only if their name has one of these words
    fetch: str | None = None  # a function(root, url) that gets the data if it is not found, and returns its folder
    url: str | None = None  # of a mirror, for `fetch`

    @model_validator(mode="after")
    def _check(self) -> Self:
        if odd := [key for key in self.domains if not re.fullmatch("[A-Za-z_]+", key)]:
            raise UserError(f"The keys of domains must be letters, as in {{A: site1, B: site2}}, not {some(odd)}")
        if not self.root and not self.fetch:
            raise UserError("root must name the folder that holds the domains")
        _ = self.averaged
        return self

    @property
    def all_pairs(self) -> list[str]:
        return self.pairs or [f"{source}2{target}" for source, target in itertools.permutations(self.domains, 2)]

    @property
    def averaged(self) -> list[str]:
        return list(dict.fromkeys(setting for name in self.all_pairs for setting in self.pair(name).settings))

    def pair(self, name: str) -> Pair:
        """P2S is from P to S. P2ACS is from P to the union of A, C and S."""
        source, _, rest = name.partition("2")
        any_key = "|".join(sorted(self.domains, key=len, reverse=True))
        pair = Pair(source, tuple(re.findall(any_key, rest)))
        keys = [source, *pair.targets]
        if pair.name != name or not pair.targets or source not in self.domains or len(set(keys)) < len(keys):
            first, second, *_ = self.domains
            raise UserError(f"pairs: {name} is not a pair of {self.name}, such as {first}2{second}; {self.domains}")
        return pair

    def check_keys(self, name: str, keys: Sequence[str]) -> None:
        if unknown := [key for key in keys if key not in self.domains]:
            raise UserError(f"{name}: {some(unknown)} is not a domain of {self.name}; {self.domains}")

    def folder(self, may_download: bool) -> Path:
        """The folder that holds the domains."""
        if self.root and (found := self._locate(self.root)):
            return found
        if self.fetch and (may_download or not self.root):
            return plugins.locate(self.fetch)(self.root, self.url)
        expected = ", ".join(self.domains.values())
        raise UserError(f"{self.name} is not under {self.root}. Set data.root to the folder that holds {expected}")

    def _locate(self, root: Path) -> Path | None:
        """Other data sets beside it are not searched through, since some are huge."""
        level = [root]
        for _ in range(SEARCHED_LEVELS + 1):
            found = [folder for folder in level if sum(bool(self._place(folder, key)) for key in self.domains) >= 2]
            found = [folder for folder in found if self._is_named_for_it(folder)] or found
            if len(found) > 1:
                raise UserError(f"Several folders look like {self.name} ({some(found)}); name one in data.root")
            if found:
                return found[0]
            below = (child for folder in level for child in subfolders(folder) if "mask" not in child.name.lower())
            level = [folder for folder in below if folder.parent == root or self._is_named_for_it(folder)]
        return None

    def _is_named_for_it(self, folder: Path) -> bool:
        return any(_squeezed(word) in _squeezed(folder.name) for word in [self.name, *self.folder_words])

    def _place(self, folder: Path, key: str) -> Path | None:
        """A domain's folder or list. Copies spell `Real World` in several ways."""
        exact = folder / self.domains[key]
        if exact.exists():
            return exact
        return next((path for path in subfolders(exact.parent) if _squeezed(path.name) == _squeezed(exact.name)), None)

    def read(self, folder: Path, key: str, classes: Sequence[str] | None) -> Labelled:
        """One domain's images, named from `folder` on. Classes are matched by name, so they cannot shift."""
        place = self._place(folder, key)
        if not place:
            raise UserError(f"{folder / self.domains[key]} does not exist")
        if place.is_file():
            listing = list_images(folder, list_file=place)
        else:
            listing = list_images(place, classes_are_known=classes is not None)
        if splits := sorted(set(listing.splits) - {""}):
            raise UserError(f"{place} holds the splits {some(splits)}; name one of them as the domain")
        data = label(listing, classes)
        unknown = {name for name, number in zip(listing.labels, data.labels, strict=True) if number == UNLABELLED}
        refuse_all(f"{place}: these are not among the classes ({some(data.classes, 12)})", sorted(unknown - {""}), 10)
        data = data.without_unlabelled()
        if place.is_file():
            return data
        prefix = Path(os.path.relpath(place, folder)).as_posix()
        return Labelled(Files(folder, [f"{prefix}/{name}" for name in data.files.names]), data.labels, data.classes)

    def is_whole(self, key: str, data: Labelled) -> bool:
        return len(data.files) == (self.counts or {}).get(key, len(data.files))


def _squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
