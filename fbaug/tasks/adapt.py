"""`experiment=adapt`: a trained model and the user's unlabelled images in, an adapted model and predictions out."""

import logging
from functools import cached_property
from typing import Any

from fbaug.adaptation.method import AdaptSchedule
from fbaug.adaptation.scoring import adapt_and_score, answers_for
from fbaug.adaptation.signs import signs
from fbaug.data.labelled import UNLABELLED, Labelled, label, list_images
from fbaug.errors import UserError, some
from fbaug.masks import MaskSource
from fbaug.models.network import Network, model_file
from fbaug.models.predictions import write_classes
from fbaug.runs.plan import OWN_DATA, Plan
from fbaug.runs.records import Record, record_beside
from fbaug.runs.workspace import Outcome, Run
from fbaug.settings import Settings, Share, UserPath
from fbaug.system.hardware import Hardware
from fbaug.system.storage import digest, file_digest
from fbaug.tasks.adaptation import AdaptationTask

log = logging.getLogger(__name__)

FLIP_KEYS = "train.flip_p", "source.flip_p", "adapt.flip_p"  # of the runs that can have made a source model


class TargetSource(Settings):
    """The `data` config."""

    root: UserPath
    list: UserPath | None = None
    label_column: str | None = None


class OpenSchedule(AdaptSchedule):
    """The `adapt` config, in which `flip_p` may be left to the source model."""

    flip_p: Share | None  # type: ignore[assignment]


class AdaptTask(AdaptationTask):
    source_model: UserPath
    data: TargetSource
    adapt: OpenSchedule

    @cached_property
    def source_record(self) -> Record | None:
        return record_beside(model_file(self.source_model))

    @cached_property
    def schedule(self) -> AdaptSchedule:
        """A mirror can change the class, so images are flipped only if the source model's images were."""
        if self.adapt.flip_p is not None:
            return self.adapt
        settings = self.source_record.settings if self.source_record else {}
        source_flips = [value for key, value in settings.items() if key in FLIP_KEYS]
        return self.adapt.model_copy(update={"flip_p": min(source_flips, default=0.0)})

    @cached_property
    def network(self) -> Network:
        network = Network.load(self.source_model)
        if network.spec.kind != "classifier":
            raise UserError(f"{self.source_model} is a ReID model; adaptation needs a classifier")
        return network

    @cached_property
    def target(self) -> Labelled:
        """All the images. Those whose folder or list names one of the model's classes have a label, for the score."""
        classes = self.network.spec.classes
        listing = list_images(self.data.root, self.data.list, self.data.label_column, classes_are_known=True)
        target = label(listing, classes)
        log.info(f"Found {len(target.files):,} images to adapt to")
        if (target.labels == UNLABELLED).all():
            written = some(sorted(set(listing.labels) - {""})) or "none"
            log.info("Nothing is scored: their classes are %s, and the model's are %s", written, some(classes))
            return target
        log.info("The score is of %s", target.summary())
        if (target.labels == UNLABELLED).any():
            log.warning("It leaves out %s", target.describe_unlabelled())
        return target

    @property
    def is_sized_for_gpu(self) -> bool:
        return super().is_sized_for_gpu and not self.method.kind.is_brief

    @property
    def data_name(self) -> str:
        return (self.data.list or self.data.root).resolve().name

    @cached_property
    def mask_source(self) -> MaskSource:
        return self.masks.for_folder(self.target.files.root)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"adapt": self.schedule.model_dump(mode="json")}

    def plans(self) -> list[Plan]:
        files = self.target.files
        target = digest([files.fingerprint, files.names, self.target.labels.tolist()])
        inputs = {"model": file_digest(model_file(self.source_model)), "target": target}
        return [self.plan(f"{OWN_DATA}{target[:6]}", self.network.spec.backbone, files, inputs)]

    def prepare(self, plans: list[Plan], hardware: Hardware) -> None:
        self.prepare_targets([self.target.files], [], self.network.spec.image, hardware)

    def run(self, run: Run) -> Outcome:
        files, setting = self.target.files, run.plan.setting
        origin = self._source_origin()
        network = self.network.place(run.hardware)
        inputs = self.load_target(files, network.spec.image, run)
        answers = answers_for({setting: self.target.labels})
        learner = self.method.build(network, inputs, self.schedule, self.augment)
        scores, details = adapt_and_score(learner, run, answers, with_class_mean=True)

        source = Network.load(self.source_model).place(run.hardware)
        source_features, before = source.outputs(inputs.images)
        _, after = learner.outputs_between_epochs()
        write_classes(run.folder / "predictions.csv", files.names, network.spec.classes, after, before)
        details["signs"] = signs(source_features, before, after, network.spec.classes)
        data = {"name": self.data_name, "images": len(files), "scored": len(answers.rows) if answers else 0}
        return Outcome(scores, data, inputs.mask_summary, details | origin)

    def _source_origin(self) -> dict[str, Any]:
        """From the record beside the source model, if any: lets a report average models that differ only in seed."""
        source = self.source_record
        return {"source_family": source.family, "source_seed": source.seed} if source else {}
