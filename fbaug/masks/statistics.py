"""How many masks look like failures."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fbaug.data.files import Files, read_all
from fbaug.data.images import read_mask
from fbaug.progress import progress

SMALL, LARGE = 0.1, 0.9  # a foreground share outside these makes a mask doubtful


@dataclass(frozen=True)
class MaskStatistics:
    shares: np.ndarray  # of foreground, for each mask

    @classmethod
    def of(cls, masks: Iterable[np.ndarray]) -> "MaskStatistics":
        return cls(np.array([np.count_nonzero(mask) / mask.size for mask in masks]))

    @classmethod
    def of_files(cls, masks: Files) -> "MaskStatistics":
        arrays = read_all(lambda row: np.asarray(read_mask(masks.path(row))), range(len(masks)), ahead=16)
        return cls.of(progress(arrays, "Checking masks", len(masks)))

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
