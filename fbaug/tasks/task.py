"""A job is one composed config: it names its cells, and knows how to train each."""

import logging
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fbaug.data.cache import decode_all
from fbaug.data.files import Files
from fbaug.data.mask_statistics import MaskStatistics
from fbaug.errors import UserError
from fbaug.masks import MaskSource
from fbaug.models.backbones import architecture
from fbaug.models.network import Preprocessing
from fbaug.runs.records import ARM, Record, flatten
from fbaug.runs.tracking import Logger
from fbaug.runs.workspace import Cell, Outcome, Run, Workspace
from fbaug.settings import Settings, UserPath
from fbaug.training.arm import Augment
from fbaug.training.inputs import Inputs

log = logging.getLogger(__name__)

Name = Annotated[str, Field(pattern=r"^\w[\w-]*$")]


class Job(Settings):
    """The keys that every experiment has. A subclass is what a config's `_target_` names."""

    baseline: ClassVar[str] = "none"  # the arm that adds nothing
    recipes: ClassVar[tuple[str, ...]] = ("paper",)

    name: Name
    budget: Name
    recipe: str = "paper"
    seed: Annotated[int, Field(ge=0)]
    output_dir: UserPath
    device: str
    precision: Literal["auto", "fp32", "bf16"]
    dry_run: bool
    augment: Augment
    masks: MaskSource
    logger: Logger

    @model_validator(mode="after")
    def _check_method(self) -> Self:
        if self.augment.name in {"none", "moco"} - {self.baseline}:
            raise UserError(f"The baseline of {self.name} is augment={self.baseline}, not {self.augment.name}")
        if self.recipe not in self.recipes:
            raise UserError(f"{self.name} has no recipe={self.recipe}; it has {', '.join(self.recipes)}")
        return self

    def describe(self) -> dict[str, Any]:
        """The settings of the subclass that change its results, under the keys of its config."""
        raise NotImplementedError

    def cells(self) -> list[Cell]:
        """Find the data, downloading it unless this is a dry run, and name the cells."""
        raise NotImplementedError

    def prepare(self, cells: list[Cell], workspace: Workspace) -> None:
        """Read the inputs of all `cells`, so that a bad file is named before any training."""
        raise NotImplementedError

    def run(self, run: Run) -> Outcome:
        """Train and score one cell."""
        raise NotImplementedError

    def complete(self, cell: Cell, workspace: Workspace) -> Record:
        return workspace.complete(cell, self.run)

    def settings(self) -> dict[str, Any]:
        arm = {} if self.recipe == "paper" else {ARM: self.augment.name}
        return flatten({"precision": self.precision, **arm, "augment": self.augment.describe(), **self.describe()})

    @cached_property
    def mask_source(self) -> MaskSource:
        return self.masks

    def cell(self, setting: str, backbone: str, images: Files, inputs: dict[str, str]) -> Cell:
        """A cell of this job that trains on `images`. `inputs` are hashes of all else that it reads."""
        if self.augment.needs_masks:
            inputs = inputs | {"masks": self.mask_source.identity(images)}
        method = self.augment.name if self.recipe == "paper" else self.recipe
        return Cell(self.name, self.budget, method, architecture(backbone), setting, self.seed, self.settings(), inputs)

    def decode(self, augmented: list[Files], others: list[Files], image: Preprocessing, workspace: Workspace) -> None:
        """Fill the cache with all these images, and with masks for the `augmented` ones if the arm needs any."""
        decode_all(augmented + others, image.resize, image.interpolation)
        for files in augmented if self.augment.needs_masks else []:
            source = self.mask_source
            masks = np.load(source.decode(files, image.resize, workspace.hardware), mmap_mode="r")
            MaskStatistics.of([masks]).refuse_if_misread(source.label, source.foreground)

    def load(self, files: Files, image: Preprocessing, run: Run) -> Inputs:
        """The inputs of this job's arm. Also saves a picture of what the arm does to them."""
        inputs = Inputs.load(files, image, run.hardware, self.mask_source if self.augment.needs_masks else None)
        if self.augment.is_active:
            inputs.save_samples(self.augment, run.folder / "augmentation.png")
        return inputs


def run_job(job: Job, cells: list[Cell], workspace: Workspace) -> list[Record]:
    left = [cell for cell in cells if not cell.is_done(job.output_dir)]
    if done := [cell.setting for cell in cells if cell not in left]:
        log.info("Already done, so skipped: %s", ", ".join(done))
    if left:
        job.prepare(left, workspace)
    records = []
    for cell in cells:
        if len(left) > 1 and cell in left:
            log.info("Cell %d of %d: %s", left.index(cell) + 1, len(left), cell.setting)
        records.append(job.complete(cell, workspace))
        for row in [] if cell in left else records[-1].history:
            workspace.tracker.log(cell.setting, row)
        workspace.tracker.conclude(records[-1].scores)
        for picture in sorted(cell.folder(job.output_dir).glob("[!.]*.png")):
            workspace.tracker.picture(cell.setting, picture)
    return records
