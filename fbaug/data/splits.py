"""Which images are trained on and which are tested on. Copies of an image never end up on both sides."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fbaug.data.files import Files
from fbaug.data.labelled import UNLABELLED, Labelled, label
from fbaug.data.listing import Listing
from fbaug.data.names import match_classes, split_named
from fbaug.errors import UserError, refuse_all, some

log = logging.getLogger(__name__)

CHANCE_COPIES = 0.01  # published sets have a few copies by chance; a larger share of the test images is a leak


def own_splits(listing: Listing, classes: Sequence[str] | None) -> tuple[Labelled, Labelled | None]:
    """The user's training images, and their test images if they have a labelled `test` split, or else a `val` one."""
    names = sorted({split for split, name in zip(listing.splits, listing.labels, strict=True) if split and name})
    if not names:
        return label(listing, classes).without_unlabelled(), None
    train = _split(listing, names, "train")
    test = _split(listing, names, "test") or _split(listing, names, "val")
    if not train:
        raise UserError(f"{listing.source} has the splits {some(names)}, and none of them is for training")
    log.info("Training on %s, and testing on %s", train, test or "a share of it that is held out")
    _name_unused(listing, used={train, test or train})

    if listing.is_numbered:  # so that a number means the same in each split
        whole = label(listing, classes)
        classes = whole.classes
        named = ["" if position == UNLABELLED else classes[position] for position in whole.labels.tolist()]
        listing = replace(listing, labels=named, is_numbered=False)
    training = label(_part(listing, train), classes).without_unlabelled()
    if not test:
        return training, None
    testing = _part(listing, test)
    if classes is None:
        unknown = set(testing.labels) - match_classes(testing.labels, training.classes).keys() - {""}
        refuse_all(f"{listing.source}: these classes of {test} are not in {train}", sorted(unknown), 10)
    return training, label(testing, training.classes).without_unlabelled()


def scored_part(listing: Listing, classes: Sequence[str]) -> tuple[Labelled, bool]:
    """What a model with these classes is scored on, and whether that is a `test` or `val` split."""
    names = sorted({split for split, name in zip(listing.splits, listing.labels, strict=True) if split and name})
    test = _split(listing, names, "test") or _split(listing, names, "val")
    data = label(listing, classes)
    if test:
        log.info("Scoring the split %s", test)
        data = data.subset(np.flatnonzero(np.array(listing.splits) == test))
    if (data.labels == UNLABELLED).all():
        written = some(sorted(set(listing.labels) - {""})) or "none"
        raise UserError(f"The classes of {listing.source} are {written}, and the model's are {some(classes)}")
    return data.without_unlabelled(), bool(test)


def _name_unused(listing: Listing, used: set[str]) -> None:
    rows = zip(listing.splits, listing.files.names, strict=True)
    places = [split or name.partition("/")[0] for split, name in rows if split not in used]
    if places:
        log.warning("%s: left out %d images of %s", listing.source, len(places), some(dict.fromkeys(places)))


def _split(listing: Listing, names: list[str], kind: str) -> str | None:
    found = [name for name in names if split_named(name) == kind]
    if len(found) > 1:
        raise UserError(
            f"{listing.source}: {some(found)} could each be the {kind} split; keep one, or spell them alike"
        )
    return found[0] if found else None


def _part(listing: Listing, split: str) -> Listing:
    """One split. If it is a folder, its images are named from there, so that their masks can lie beside it."""
    rows = [row for row, name in enumerate(listing.splits) if name == split]
    files = listing.files.subset(rows)
    if listing.source == files.root:
        top = files.names[0].partition("/")[0]
        files = Files(files.root / top, [name.partition("/")[2] for name in files.names])
    return replace(listing, files=files, labels=[listing.labels[row] for row in rows], splits=[split] * len(rows))


def check_no_leak(training: Files, test: Files, is_published: bool = False) -> None:
    """Refuse test images that are copies of training images. A few, or those of a published set, are only counted."""
    row_of = {origin: row for row, origin in enumerate(training.origins)}
    copies = [
        f"{test.path(row)} = {training.path(row_of[origin])}"
        for row, origin in enumerate(test.origins)
        if origin in row_of
    ]
    if len(copies) > CHANCE_COPIES * len(test) and not is_published:
        headline = "These test images are copies of training images, or `fbaug augment` made both from one; remove them"
        refuse_all(headline, copies, 5)
    if copies:
        log.warning("%d of %d test images are copies of training images, as %s", len(copies), len(test), copies[0])


def draw_split(
    labels: np.ndarray, origins: Sequence[str], held_out: float, label_fraction: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows to train on and those held out, drawn from each class. Images of one origin go together.

    A seed holds out the same rows at every `label_fraction`.
    """
    first_row: dict[str, int] = {}
    leaders = np.array([first_row.setdefault(origin, row) for row, origin in enumerate(origins)])
    distinct = np.unique(leaders)

    def to_hold_out(size: int) -> int:
        """At least one image of a class is tested, and one trained on; a class of one is only trained on."""
        return min(max(round(held_out * size), 1), size - 1) if held_out else 0

    rng = np.random.default_rng(seed)
    is_held = _take(labels[distinct], rng, to_hold_out)
    rest = distinct[~is_held]
    is_used = _take(labels[rest], rng, lambda size: max(round(label_fraction * size), 1))
    return np.flatnonzero(np.isin(leaders, rest[is_used])), np.flatnonzero(np.isin(leaders, distinct[is_held]))


def _take(labels: np.ndarray, rng: np.random.Generator, count: Callable[[int], int]) -> np.ndarray:
    """Mark `count(size)` random images of each class. A smaller count marks a part of what a larger one does."""
    order = np.lexsort((rng.random(len(labels)), labels))
    taken = np.zeros(len(labels), dtype=bool)
    for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        taken[rows[: count(len(rows))]] = True
    return taken
