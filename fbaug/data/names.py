"""What the names of splits and classes mean, however they are spelled."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from unicodedata import normalize

from fbaug.errors import refuse_all

SPLITS = {
    "train": ("train", "training", "trn"),
    "val": ("val", "valid", "validation", "validate", "dev", "eval", "evaluation"),
    "test": ("test", "testing", "tst", "holdout"),
}
_FILLERS = r"seg|dataset|data|set|split|images?|imgs?|[\W\d_]"  # as in seg_train, Test Set and val2017


def split_named(name: str) -> str | None:
    """`train`, `val` or `test` if `name` is a usual spelling of it."""
    word = re.sub(_FILLERS, "", name.lower())
    return next((split for split, spellings in SPLITS.items() if word in spellings), None)


def loosely(name: str) -> str:
    """The same for `Alarm_Clock` and `alarm clock`, and for `007` and `7`."""
    name = normalize("NFKC", name).strip()
    if name.isdecimal():
        return name.lstrip("0") or "0"
    if len(name) == 1:  # the letters A and a can be two classes
        return name
    return re.sub(r"(?<=\w)[\s_-]+", " ", name.casefold().rstrip("."))


def match_classes(names: Iterable[str], classes: Sequence[str]) -> dict[str, int]:
    """The position in `classes` of each name that is one of them: as it is spelled, or else loosely."""
    exact = {normalize("NFC", name): position for position, name in enumerate(classes)}
    alike = _by_loose_name(exact)
    positions = {}
    for name in set(names):
        candidates = [name] if name in exact else alike.get(loosely(name), [])
        if len(candidates) == 1:
            positions[name] = exact[candidates[0]]
    return positions


def refuse_lookalikes(classes: Sequence[str], where: object) -> None:
    clashes = [" and ".join(map(repr, names)) for names in _by_loose_name(classes).values() if len(names) > 1]
    headline = f"{where}: these may be one class or several. Spell them alike, or name all classes in data.classes"
    refuse_all(headline, clashes, 10)


def _by_loose_name(names: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[loosely(name)].append(name)
    return groups
