"""What the tasks that adapt have in common."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from fbaug.adaptation.method import REVISION, AdaptSchedule, MethodChoice
from fbaug.data.cache import Pixels, decode_originals
from fbaug.data.files import Files
from fbaug.models.network import Preprocessing
from fbaug.runs.plan import ADACONTRAST
from fbaug.runs.workspace import Run
from fbaug.system.hardware import Hardware
from fbaug.tasks.task import Task
from fbaug.training.inputs import Inputs


class AdaptationTask(Task):
    method: MethodChoice
    adapt: AdaptSchedule

    @property
    def method_name(self) -> str:
        return self.method.name

    @property
    def plain_arms(self) -> tuple[str, ...]:
        """`augment=moco` means no arm for every method, so one sweep can hold AdaContrast and its baselines."""
        return self.method.kind.plain_arm, "moco"

    def describe(self) -> dict[str, Any]:
        return {"method": self.method.arguments, "adapt": self.adapt.model_dump(mode="json")}

    def code_inputs(self) -> dict[str, str]:
        is_papers = self.method.name == ADACONTRAST and self.method.target.startswith("adacontrast.")
        method = {} if is_papers else {"method": self.method.fingerprint()}
        return super().code_inputs() | method | {"revision": REVISION}

    def prepare_targets(
        self, targets: list[Files], others: list[Files], image: Preprocessing, hardware: Hardware
    ) -> None:
        """Fill the cache with all that the arm and the method read."""
        self.decode(targets, others, image, hardware)
        for files in targets:
            self._originals(files, image)
            self.method.prepare(files, hardware)

    def load_target(self, files: Files, image: Preprocessing, run: Run) -> Inputs:
        inputs = self.load(files, image, run)
        originals = self._originals(files, image)
        return replace(inputs, originals=Pixels(originals, run.hardware.device)) if originals else inputs

    def _originals(self, files: Files, image: Preprocessing) -> Path | None:
        """Plain MoCo v2 also gets the images at their own resolution."""
        is_plain_moco = self.method.kind.plain_arm == "moco" and not self.augment.is_active
        return decode_originals(files, image.resize) if is_plain_moco else None
