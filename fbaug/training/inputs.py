"""A run's decoded images, with their masks if its arm needs them."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from fbaug.data.cache import Pixels, decode_images
from fbaug.data.files import Files
from fbaug.data.mask_statistics import MaskStatistics
from fbaug.images.sheets import save_sheet
from fbaug.masks import MaskSource
from fbaug.models.network import Preprocessing
from fbaug.system.hardware import Hardware
from fbaug.training.arm import Arm

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inputs:
    images: Pixels
    masks: Pixels | None = None
    mask_summary: dict[str, Any] | None = None  # for the record
    originals: Pixels | None = None  # the images at their own resolution, for views that resize them anyway
    files: Files | None = None

    @classmethod
    def load(cls, files: Files, image: Preprocessing, hardware: Hardware, source: MaskSource | None = None) -> Inputs:
        images = Pixels(decode_images(files, image.resize, image.interpolation), hardware.device)
        if source is None:
            return cls(images, files=files)
        masks = Pixels(source.decode(files, image.resize, hardware), hardware.device)
        statistics = MaskStatistics.of([masks.array])
        log.info("Masks from %s: %s", source.label, statistics)
        return cls(images, masks, {"source": source.label, **statistics.counts()}, files=files)

    def __getitem__(self, rows: Tensor) -> tuple[Tensor, Tensor | None]:
        return self.images[rows], None if self.masks is None else self.masks[rows]

    def save_samples(self, augment: Arm, path: Path, count: int = 8) -> None:
        """A picture of a few images, their masks and three draws of the augmentation."""
        images, masks = self[torch.linspace(0, len(self.images) - 1, min(count, len(self.images))).long()]
        rows = {"image": images} | ({} if masks is None else {"mask": masks})
        rows |= {f"draw {draw}": augment(images, masks) for draw in (1, 2, 3)}
        save_sheet(path, [list(row.cpu()) for row in rows.values()], row_titles=list(rows))
