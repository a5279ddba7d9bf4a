"""What the studies of the augmentation have in common: they train a classifier on images from a benchmark."""

from functools import cached_property
from pathlib import Path
from typing import Any

from fbaug.data.domains import Domains
from fbaug.masks import MaskSource
from fbaug.models.backbones import Backbone
from fbaug.models.network import Preprocessing
from fbaug.tasks.task import Task
from fbaug.training.supervised import SupervisedSchedule


class StudyTask(Task):
    data: Domains
    model: Backbone
    image: Preprocessing
    train: SupervisedSchedule

    @cached_property
    def folder(self) -> Path:
        return self.data.folder(may_download=not self.dry_run)

    @cached_property
    def mask_source(self) -> MaskSource:
        return self.masks.for_folder(self.folder)

    def describe(self) -> dict[str, Any]:
        return {"model": self.model.describe(), **self.model_dump(mode="json", include={"image", "train"})}

    def fetch_weights(self) -> None:
        self.model.fetch(self.image.crop)
