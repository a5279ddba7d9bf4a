"""What a way to adapt provides, and the `method` and `adapt` configs."""

import inspect
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import ConfigDict, Field, model_validator
from torch import Tensor

from fbaug import plugins
from fbaug.data.files import Files
from fbaug.errors import UserError
from fbaug.models.network import Network
from fbaug.settings import Count, Name, Positive, Settings, Share
from fbaug.system import extras
from fbaug.system.hardware import Hardware
from fbaug.training.arm import Arm
from fbaug.training.inputs import Inputs
from fbaug.training.loop import Learner
from fbaug.training.schedule import Schedule
from fbaug.transforms import center_view, weak_view

# Part of the identity of each adaptation and source run. Raise it when a change of the code changes their results.
REVISION = "2"


class AdaptSchedule(Schedule):
    """The `adapt` config."""

    flip_p: Share
    min_crop_scale: Annotated[float, Field(gt=0, le=1)]  # of the strong view

    # Of the methods that come with fbaug, only AdaContrast reads these.
    momentum: Share  # of the momentum model
    temperature: Positive
    neighbours: Annotated[int, Field(ge=1, le=2048)]
    queue_size: Count
    bank_size: Count  # at most; a smaller target is held whole. The cap keeps an epoch's time linear in its images
    search: Literal["auto", "faiss", "torch"]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if min(self.queue_size, self.bank_size) < self.batch_size:
            raise UserError("queue_size and bank_size must each hold a batch")
        if self.search == "faiss":
            extras.require("faiss")
        return self


class Method(Learner):
    """A way to adapt `network` to the `target` images. It is never given a label.

    A subclass writes `losses`, and may use the other hooks of `Learner`. The keys of its YAML file arrive as further
    keyword arguments of `__init__`.
    """

    plain_arm: ClassVar[str] = "none"  # what the tables call this method's own views, with no arm added
    is_brief: ClassVar[bool] = False  # it takes a few passes at any budget, so a CPU will do

    def __init__(self, network: Network, target: Inputs, schedule: AdaptSchedule, augment: Arm) -> None:
        super().__init__()
        self.network, self.target, self.schedule, self.augment = network, target, schedule, augment
        self.images = len(target.images)
        self.size = network.spec.image.crop
        self.source_classes: Tensor | None = None  # `begin` may note the source model's answers, which spares a pass
        self.scored_outputs: tuple[Tensor, Tensor] | None = None  # left by the scoring after an epoch

    @classmethod
    def prepare(cls, target: Files, hardware: Hardware, **arguments: Any) -> None:
        """Called before any training, and by `fbaug prepare`. It may fetch or cache what the method will need."""

    def outputs_between_epochs(self) -> tuple[Tensor, Tensor]:
        """The features and logits of the whole target, for `before_epoch`. The scoring may just have made them."""
        scored, self.scored_outputs = self.scored_outputs, None
        return scored or self.network.outputs(self.target.images)

    def test_view(self, rows: Tensor) -> Tensor:
        """The centre of each image, after the arm."""
        return center_view(self.augment(*self.target[rows]), self.size)

    def weak_view(self, rows: Tensor) -> Tensor:
        """A random crop and flip of each image, after the arm."""
        return weak_view(self.augment(*self.target[rows]), self.size, self.schedule.flip_p)


class MethodChoice(Settings):
    """The `method` config. Keys beside these two are the method's own arguments."""

    model_config = ConfigDict(extra="allow")

    name: Name
    target: str = Field(alias="_target_")

    @model_validator(mode="after")
    def _check(self) -> Self:
        try:
            inspect.signature(self.kind.__init__).bind(None, "network", "target", "schedule", "arm", **self.arguments)
        except TypeError as error:
            raise UserError(f"{self.target} cannot be made from its config: {error}") from None
        return self

    @cached_property
    def kind(self) -> type[Method]:
        return plugins.locate_subclass(self.target, Method)

    @property
    def arguments(self) -> dict[str, Any]:
        return self.model_extra or {}

    def fingerprint(self) -> str:
        return plugins.fingerprint({plugins.TARGET: self.target, **self.arguments})

    def prepare(self, target: Files, hardware: Hardware) -> None:
        self.kind.prepare(target, hardware, **self.arguments)

    def build(self, network: Network, target: Inputs, schedule: AdaptSchedule, augment: Arm) -> Method:
        return self.kind(network, target, schedule, augment, **self.arguments).to(network.hardware.device)
