"""`experiment=pacs_labels`: train on a share of one domain's labels, and score on every domain without adapting."""

from functools import cached_property
from typing import Annotated, Any

from pydantic import Field

from fbaug.data.labelled import Labelled
from fbaug.data.splits import check_no_leak, draw_split
from fbaug.runs.plan import Plan
from fbaug.runs.workspace import Outcome, Run
from fbaug.settings import Settings
from fbaug.system.hardware import Hardware
from fbaug.system.storage import digest
from fbaug.tasks.study import StudyTask
from fbaug.training.classifier import build_classifier, train_classifier
from fbaug.training.inputs import Inputs
from fbaug.training.supervised import Examples, percent


class Labels(Settings):
    """The `labels` config."""

    domain: str  # the key of the domain that is trained on
    held_out: Annotated[float, Field(gt=0, lt=1)]
    share: Annotated[float, Field(gt=0, le=1)]  # of the other images


class LabelsTask(StudyTask):
    labels: Labels

    @cached_property
    def source(self) -> Labelled:
        self.data.check_keys("labels.domain", [self.labels.domain])
        return self.data.read(self.folder, self.labels.domain, self.data.classes)

    @cached_property
    def others(self) -> dict[str, Labelled]:
        """The other domains, by the settings under which they are scored."""
        classes, own = self.source.classes, self.labels.domain
        others = {f"{own}2{key}": self.data.read(self.folder, key, classes) for key in self.data.domains if key != own}
        for other in others.values():
            check_no_leak(self.source.files, other.files, is_published=self.data.counts is not None)
        return others

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"labels": self.labels.model_dump()}

    def plans(self) -> list[Plan]:
        inputs = {"data": digest([part.fingerprint for part in (self.source, *self.others.values())])}
        return [self.plan(self.labels.domain, self.model.backbone, self.source.files, inputs)]

    def prepare(self, plans: list[Plan], hardware: Hardware) -> None:
        self.decode([self.source.files], [other.files for other in self.others.values()], self.image, hardware)

    def run(self, run: Run) -> Outcome:
        source, own = self.source, self.labels.domain
        network = build_classifier(self.model, self.image, source.classes)
        inputs = self.load(source.files, self.image, run)
        rows = draw_split(source.labels, source.files.origins, self.labels.held_out, self.labels.share, self.seed)
        training, held_out = (Examples.of(inputs, source.labels, part) for part in rows)
        train_classifier(network, training, held_out, self.train, run, keep="last", augment=self.augment)

        scores = {f"{own}2{own}": {"accuracy": run.history[-1]["accuracy"]}}
        for setting, other in self.others.items():
            examples = Examples.of(Inputs.load(other.files, self.image, run.hardware), other.labels)
            scores[setting] = {"accuracy": percent(examples.hits(network))}
        data = {"name": self.data.name, "train": len(training.rows), "pairs": list(self.others), "metric": "accuracy"}
        return Outcome(scores, data, inputs.mask_summary)
