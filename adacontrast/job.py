"""What the jobs that adapt have in common."""

from dataclasses import replace
from typing import ClassVar

from adacontrast.adaptation import AdaptSchedule
from fbaug.data.cache import Pixels, decode_originals
from fbaug.data.files import Files
from fbaug.training.inputs import Inputs
from fbaug.training.job import Job
from fbaug.training.network import Preprocessing
from fbaug.training.runs import Run


class AdaptationJob(Job):
    baseline: ClassVar[str] = "moco"

    adapt: AdaptSchedule

    def load_target(self, files: Files, image: Preprocessing, run: Run) -> Inputs:
        """The inputs of this job's arm. Plain MoCo v2 also gets the images at their own resolution."""
        inputs = self.load(files, image, run)
        originals = None if self.augment.is_active else decode_originals(files, image.resize)
        return replace(inputs, originals=Pixels(originals, run.hardware.device)) if originals else inputs
