"""A task is one composed config. It plans its runs, and knows how to train each."""

import logging
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from fbaug import plugins
from fbaug.data.cache import decode_all
from fbaug.data.files import Files
from fbaug.data.mask_statistics import MaskStatistics
from fbaug.errors import UserError
from fbaug.masks import MaskSource
from fbaug.models.backbones import architecture
from fbaug.models.network import Preprocessing
from fbaug.runs.plan import SUPERVISED, NamedPlan, Plan, flatten
from fbaug.runs.records import Record
from fbaug.runs.tracking import Logger
from fbaug.runs.workspace import Outcome, Run, Workspace
from fbaug.settings import Name, Settings, Share, UserPath, validate
from fbaug.system.hardware import Hardware
from fbaug.training.arm import Arm, build_arm
from fbaug.training.inputs import Inputs

log = logging.getLogger(__name__)

PLAIN_ARMS = ("none", "moco")  # they add nothing to a method's own views


class Task(Settings):
    """The keys that every experiment has. A subclass is what a preset's `_target_` names."""

    name: Name
    budget: Name
    recipe: Name
    seed: Annotated[int, Field(ge=0)]
    output_dir: UserPath
    device: str
    precision: Literal["auto", "fp32", "bf16"]
    compile: bool
    dry_run: bool
    rho: Share  # this and the next take effect through the arms' files
    shuffle_empty: bool
    augment: Annotated[Arm, BeforeValidator(build_arm)]
    masks: Annotated[MaskSource, BeforeValidator(MaskSource.from_config)]
    logger: Logger

    @model_validator(mode="after")
    def _check_arm(self) -> Self:
        if self.augment.name in PLAIN_ARMS and self.augment.name not in self.plain_arms:
            raise UserError(f"The baseline of {self.name} is augment={self.plain_arms[0]}, not {self.augment.name}")
        return self

    @property
    def experiment(self) -> str:
        return self.name

    @property
    def data_name(self) -> str:
        """What the user calls their own data, for the names of folders and rows."""
        return ""

    @property
    def is_sized_for_gpu(self) -> bool:
        return self.budget == "paper"

    @property
    def method_name(self) -> str:
        return SUPERVISED

    @property
    def plain_arms(self) -> tuple[str, ...]:
        """The ways to ask this task for no arm. Records use the first."""
        return ("none",)

    @property
    def arm_name(self) -> str:
        return self.plain_arms[0] if self.augment.name in PLAIN_ARMS else self.augment.name

    def describe(self) -> dict[str, Any]:
        """The settings of the subclass that change its results, under the keys of its config."""
        raise NotImplementedError

    def plans(self) -> list[Plan]:
        """Find the data, downloading it unless this is a dry run, and plan the runs."""
        raise NotImplementedError

    def prepare(self, plans: list[Plan], hardware: Hardware) -> None:
        """Read the inputs of all `plans`, so that a bad file is named before any training."""
        raise NotImplementedError

    def fetch_weights(self) -> None:
        """Download the pretrained weights that the runs start from, if any."""

    def run(self, run: Run) -> Outcome:
        """Train and score."""
        raise NotImplementedError

    def complete(self, plan: Plan, workspace: Workspace) -> Record:
        return workspace.complete(plan, self.run)

    def settings(self) -> dict[str, Any]:
        return flatten({"precision": self.precision, "augment": self.augment.describe(), **self.describe()})

    def code_inputs(self) -> dict[str, str]:
        """What stands for the code in a run's identity."""
        return self.augment.inputs()

    @cached_property
    def mask_source(self) -> MaskSource:
        return self.masks

    def plan(self, setting: str, backbone: str, images: Files, inputs: dict[str, str]) -> Plan:
        """A run of this task that trains on `images`. `inputs` are hashes of the data that it reads."""
        masks = {"masks": self.mask_source.identity(images)} if self.augment.needs_masks else {}
        return NamedPlan(
            name=self.data_name,
            experiment=self.experiment,
            budget=self.budget,
            recipe=self.recipe,
            method=self.method_name,
            arm=self.arm_name,
            backbone=architecture(backbone),
            setting=setting,
            seed=self.seed,
            settings=self.settings(),
            inputs=inputs | self.code_inputs() | masks,
        )

    def decode(self, augmented: list[Files], others: list[Files], image: Preprocessing, hardware: Hardware) -> None:
        """Fill the cache with all these images, and with masks for the `augmented` ones if the arm needs any."""
        decode_all(augmented + others, image.resize, image.interpolation)
        for files in augmented if self.augment.needs_masks else []:
            source = self.mask_source
            masks = np.load(source.decode(files, image.resize, hardware), mmap_mode="r")
            MaskStatistics.of([masks]).refuse_if_misread(source.label, source.foreground)

    def load(self, files: Files, image: Preprocessing, run: Run) -> Inputs:
        """The inputs of this task's arm. Also saves a picture of what the arm does to them."""
        inputs = Inputs.load(files, image, run.hardware, self.mask_source if self.augment.needs_masks else None)
        if self.augment.is_active:
            inputs.save_samples(self.augment, run.folder / "augmentation.png")
        return inputs


def build_task(config: dict[str, Any]) -> Task:
    kind = plugins.locate_subclass(config.get(plugins.TARGET), Task)
    return validate(kind, plugins.arguments(config))


def run_task(task: Task, plans: list[Plan], workspace: Workspace) -> list[Record]:
    left = [plan for plan in plans if not workspace.is_done(plan)]
    if done := [plan.shown(plan.setting) for plan in plans if plan not in left]:
        log.info("Already done, so skipped: %s", ", ".join(done))
    if left:
        task.prepare(left, workspace.hardware)
    records = []
    for plan in plans:
        if len(left) > 1 and plan in left:
            log.info("Run %d of %d: %s", left.index(plan) + 1, len(left), plan.setting)
        records.append(task.complete(plan, workspace))
        for row in [] if plan in left else records[-1].history:
            workspace.tracker.log(plan.setting, row)
        workspace.tracker.conclude(records[-1].scores)
        for picture in sorted(workspace.folder(plan).glob("[!.]*.png")):
            workspace.tracker.picture(plan.setting, picture)
    return records
