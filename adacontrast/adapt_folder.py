"""`experiment=adapt`: a trained model and the user's unlabelled images in, an adapted model and predictions out."""

from functools import cached_property
from typing import Any

import numpy as np

from adacontrast.adaptation import REVISION, AdaContrast
from adacontrast.job import AdaptationJob
from adacontrast.scoring import adapt_and_score, answers_for
from fbaug.data.files import Files, find_images
from fbaug.data.labelled import class_of, label_by_folder, read_list
from fbaug.errors import UserError
from fbaug.masks import MaskSource
from fbaug.settings import Settings, UserPath
from fbaug.storage import digest, file_digest
from fbaug.training.network import Network, model_file
from fbaug.training.predictions import write_predictions
from fbaug.training.runs import Cell, Outcome, Run, Workspace


class TargetSource(Settings):
    """The `data` config."""

    root: UserPath
    list: UserPath | None = None


class AdaptJob(AdaptationJob):
    source_model: UserPath
    data: TargetSource

    @cached_property
    def network(self) -> Network:
        network = Network.load(self.source_model)
        if network.spec.kind != "classifier":
            raise UserError(f"{self.source_model} is a ReID model; adaptation needs one from experiment=classify")
        return network

    @cached_property
    def target(self) -> tuple[Files, np.ndarray | None]:
        """The images; and, for the score alone, the labels of a list or of folders that are the model's classes."""
        classes = self.network.spec.classes
        if self.data.list:
            files, labels = read_list(self.data.list, self.data.root)
            if labels is not None and labels.max() >= len(classes):
                raise UserError(f"{self.data.list} has label {labels.max()}, and the model has {len(classes)} classes")
            return files, labels
        files = find_images(self.data.root)
        return files, label_by_folder(files, classes).labels if set(map(class_of, files.names)) <= set(
            classes
        ) else None

    @property
    def mask_source(self) -> MaskSource:
        return self.masks.for_folder(self.target[0].root)

    def describe(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include={"adapt"})

    def cells(self) -> list[Cell]:
        files, labels = self.target
        target = digest([files.fingerprint, files.names, None if labels is None else labels.tolist()])
        inputs = {"model": file_digest(model_file(self.source_model)), "target": target, "revision": REVISION}
        return [self.cell(f"data-{target[:6]}", self.network.spec.backbone, files, inputs)]

    def prepare(self, cells: list[Cell], workspace: Workspace) -> None:
        self.decode([self.target[0]], [], self.network.spec.image, workspace)

    def run(self, run: Run) -> Outcome:
        files, labels = self.target
        network = self.network.place(run.hardware)
        inputs = self.load_target(files, network.spec.image, run)
        answers = None if labels is None else answers_for({run.cell.setting: labels})
        scores, details = adapt_and_score(AdaContrast(network, inputs, self.adapt, self.augment), run, answers)
        write_predictions(run.folder / "predictions.csv", network, files.names, network.test_views(inputs.images))
        data = {"name": (self.data.list or self.data.root).resolve().name, "images": len(files)}
        return Outcome(scores, data, inputs.mask_summary, details)
