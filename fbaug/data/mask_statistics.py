"""How many masks look like failures."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fbaug.data.files import Files, read_all
from fbaug.data.images import read_mask
from fbaug.errors import UserError
from fbaug.images.foreground import Foreground
from fbaug.system.progress import progress

SMALL, LARGE = 0.1, 0.9  # a foreground share outside these makes a mask doubtful
SAMPLE = 32
NEARLY_ALL = 0.9  # of the masks of a set
FULL = 0.99  # of the pixels of a mask, or of its border


@dataclass(frozen=True)
class MaskStatistics:
    shares: np.ndarray  # of foreground, for each mask
    border_shares: np.ndarray  # the same, among its outermost pixels

    @classmethod
    def of(cls, batches: Iterable[np.ndarray]) -> MaskStatistics:
        """From bool arrays (N, H, W), each of a size of its own."""
        shares, border_shares = [], []
        for masks in batches:
            masks = np.asarray(masks)  # a plain view of a memory map is indexed many times as fast
            borders = np.concatenate([masks[:, 0], masks[:, -1], masks[:, :, 0], masks[:, :, -1]], axis=1)
            shares += [np.count_nonzero(mask) / mask.size for mask in masks]
            border_shares.append(borders.mean(axis=1))
        return cls(np.array(shares), np.concatenate(border_shares))

    @classmethod
    def of_files(cls, masks: Files, foreground: Foreground | None = None) -> MaskStatistics:
        def read(row: int) -> np.ndarray:
            return np.asarray(read_mask(masks.path(row), foreground))[None]

        arrays = read_all(read, range(len(masks)), ahead=16)
        return cls.of(progress(arrays, "Checking masks", len(masks)))

    @classmethod
    def of_sample(cls, masks: Files, foreground: Foreground | None) -> MaskStatistics:
        """Enough masks, spread over the set, to see whether it is read rightly."""
        step = max(1, len(masks) // SAMPLE)
        return cls.of_files(masks.subset(range(0, len(masks), step)), foreground)

    def refuse_if_misread(self, origin: object, foreground: Foreground | None) -> None:
        """Refuse a set that outlines no objects. Full or inverted masks stand if the user has named their values."""
        faults = {"empty": self.shares == 0}
        if foreground is None:
            faults["full"] = self.shares >= FULL
            faults["foreground all around the border, as inverted masks are"] = self.border_shares >= FULL
        is_faulty = np.any(list(faults.values()), axis=0)
        if is_faulty.mean() >= NEARLY_ALL:
            commonest = max(faults, key=lambda fault: faults[fault].sum())
            raise UserError(
                f"{is_faulty.sum():,} of the {len(is_faulty):,} masks from {origin} outline no object; most often they "
                f"are {commonest}. For mask files, name the values that are foreground: masks.foreground=[1,3] or "
                "--foreground 1 3 for trimaps, 0 for black on white. For predicted masks, try another segmenter. "
                "`fbaug preview` shows how they are read"
            )

    @property
    def doubtful(self) -> np.ndarray:
        """The rows of the doubtful masks, the most extreme first."""
        rows = np.flatnonzero((self.shares < SMALL) | (self.shares > LARGE))
        return rows[np.argsort(-np.abs(self.shares[rows] - 0.5), kind="stable")]

    def counts(self) -> dict[str, int]:
        empty, full = int((self.shares == 0).sum()), int((self.shares == 1).sum())
        return {"count": len(self.shares), "empty": empty, "full": full, "doubtful": len(self.doubtful)}

    def __str__(self) -> str:
        return (
            "{count:,} masks, {mean:.0%} foreground on average: {empty:,} empty, {full:,} full, "
            "{doubtful:,} doubtful (under {small:.0%} or over {large:.0%})"
        ).format(**self.counts(), mean=self.shares.mean(), small=SMALL, large=LARGE)
