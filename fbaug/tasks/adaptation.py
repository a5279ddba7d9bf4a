"""What the jobs that adapt have in common."""

from dataclasses import replace
from typing import ClassVar

from adacontrast.step import AdaptSchedule
from fbaug.data.cache import Pixels, decode_originals
from fbaug.data.files import Files
from fbaug.models.network import Preprocessing
from fbaug.runs.workspace import Run
from fbaug.tasks.task import Job
from fbaug.training.inputs import Inputs


class AdaptationJob(Job):
    baseline: ClassVar[str] = "moco"

    adapt: AdaptSchedule

    def load_target(self, files: Files, image: Preprocessing, run: Run) -> Inputs:
        """The inputs of this job's arm. Plain MoCo v2 also gets the images at their own resolution."""
        inputs = self.load(files, image, run)
        originals = None if self.augment.is_active else decode_originals(files, image.resize)
        return replace(inputs, originals=Pixels(originals, run.hardware.device)) if originals else inputs
