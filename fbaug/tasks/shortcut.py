"""`experiment=shortcut`: two classes whose backgrounds give them away in training, and not in the test."""

import itertools
import logging
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import ConfigDict, Field
from torch import Tensor

from fbaug.data import backgrounds
from fbaug.data.cache import Pixels, decode_images
from fbaug.data.files import Files
from fbaug.data.labelled import Labelled
from fbaug.data.splits import draw_split
from fbaug.errors import UserError, some
from fbaug.images.sheets import RIGHT, WRONG, save_sheet
from fbaug.runs.plan import Plan
from fbaug.runs.workspace import Outcome, Run
from fbaug.settings import Settings, Share
from fbaug.system.hardware import Hardware
from fbaug.tasks.study import StudyTask
from fbaug.training.classifier import build_classifier, train_classifier
from fbaug.training.inputs import Inputs
from fbaug.training.supervised import Examples, percent

log = logging.getLogger(__name__)

SHOWN = 8  # images in a row of the picture

Names = Annotated[list[str], Field(min_length=1)]
Groups = dict[tuple[int, int], float]  # (class, photograph) -> percent


class Shortcut(Settings):
    """The `shortcut` config."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    domains: Names  # the keys of those that the objects come from
    classes: tuple[Names, Names]  # each of the two is made of these classes of the data
    agreement: Share  # of the training images, whose background is that of their class
    object_share: tuple[Share, Share]  # an object is used if its mask covers a share of the image in this range
    held_out: Annotated[float, Field(gt=0, lt=1)]


class ShortcutTask(StudyTask):
    shortcut: Shortcut

    @cached_property
    def objects(self) -> Labelled:
        """The images of the two classes, labelled 0 and 1."""
        self.data.check_keys("shortcut.domains", self.shortcut.domains)
        first, second = self.shortcut.classes
        if both := set(first) & set(second):
            raise UserError(f"shortcut.classes has {some(sorted(both))} on both sides")
        names, labels = [], []
        for key in self.shortcut.domains:
            domain = self.data.read(self.folder, key, self.data.classes)
            if unknown := [name for name in first + second if name not in domain.classes]:
                raise UserError(f"shortcut.classes: {some(unknown)} is not among {some(domain.classes, 12)}")
            for name, label in zip(domain.files.names, domain.labels, strict=True):
                if domain.classes[label] in first + second:
                    names.append(name)
                    labels.append(int(domain.classes[label] in second))
        return Labelled(Files(self.folder, names), np.array(labels), [" ".join(first), " ".join(second)])

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"shortcut": self.shortcut.model_dump(mode="json")}

    def plans(self) -> list[Plan]:
        """The masks cut the objects out, so they are a part of the data for every arm."""
        files = self.objects.files
        inputs = {"objects": self.objects.fingerprint, "outlines": self.mask_source.identity(files)}
        return [self.plan(self.data.name, self.model.backbone, files, inputs)]

    def prepare(self, plans: list[Plan], hardware: Hardware) -> None:
        self._cut_outs(hardware)

    def _cut_outs(self, hardware: Hardware) -> tuple[Labelled, np.ndarray, np.ndarray]:
        """The objects whose masks are of a likely size, with their images and masks."""
        files, (low, high) = self.objects.files, self.shortcut.object_share
        images = np.load(decode_images(files, self.image.resize, self.image.interpolation))
        masks = np.load(self.mask_source.decode(files, self.image.resize, hardware))
        shares = masks.mean(axis=(1, 2))
        rows = np.flatnonzero((low <= shares) & (shares <= high))
        if np.bincount(self.objects.labels[rows], minlength=2).min() < 2:
            raise UserError(f"Each class needs two images whose mask covers {low:.0%} to {high:.0%} of them")
        return self.objects.subset(rows), images[rows], masks[rows]

    def run(self, run: Run) -> Outcome:
        objects, images, masks = self._cut_outs(run.hardware)
        rng, device = np.random.default_rng(self.seed), run.hardware.device

        def over(rows: np.ndarray, photographs: np.ndarray) -> Examples:
            pasted = backgrounds.paste(images[rows], masks[rows], photographs, rng)
            return Examples.of(Inputs(Pixels(pasted, device), Pixels(masks[rows], device)), objects.labels[rows])

        trained, tested = draw_split(objects.labels, objects.files.origins, self.shortcut.held_out, 1, self.seed)
        training = over(trained, backgrounds.mostly_by_class(objects.labels[trained], self.shortcut.agreement, rng))
        test_photographs = np.repeat([0, 1], len(tested))  # each test object appears over both
        test = over(np.tile(tested, 2), test_photographs)
        log.info(f"{len(trained):,} objects to train on, and {len(tested):,} to test on")

        network = build_classifier(self.model, self.image, objects.classes)
        train_classifier(network, training, test, self.train, run, keep="last", augment=self.augment)
        hits, behind = test.hits(network), torch.from_numpy(test_photographs)
        self._draw(run.folder / "shortcut.png", training, test, hits, is_exchanged=test.labels != behind)
        scores, groups = _score_groups(hits, test.labels, behind)
        named = {
            f"{objects.classes[own]} over {backgrounds.NAMES[behind]}": groups[own, behind] for own, behind in groups
        }
        data = {"name": self.data.name, "train": len(trained), "test": len(tested)}
        return Outcome({run.plan.setting: scores}, data, {"source": self.mask_source.label}, {"groups": named})

    def _draw(self, path: Path, training: Examples, test: Examples, hits: Tensor, is_exchanged: Tensor) -> None:
        """What the model learned from, and whether it is right once the backgrounds are exchanged."""
        images, masks = training.inputs[_some_of_each_class(training.rows, training.labels)]
        tested = _some_of_each_class(test.rows[is_exchanged], test.labels[is_exchanged])
        rows = images, self.augment(images, masks), test.inputs.images[tested]
        score = f"{percent(hits[is_exchanged]):.0f}% right (green)"
        titles = "training", f"augment={self.arm_name}", f"test, with the\nbackgrounds exchanged:\n{score}"
        frames = {(2, column): RIGHT if hit else WRONG for column, hit in enumerate(hits[tested])}
        save_sheet(path, [list(row.cpu()) for row in rows], titles, frames=frames)


def _some_of_each_class(rows: Tensor, labels: Tensor) -> Tensor:
    in_order = rows[labels.argsort(stable=True)]
    return in_order[torch.linspace(0, len(rows) - 1, SHOWN).long()]


def _score_groups(hits: Tensor, labels: Tensor, photographs: Tensor) -> tuple[dict[str, float], Groups]:
    """A group is one class over one photograph."""
    groups = {
        (label, photograph): percent(hits[(labels == label) & (photographs == photograph)])
        for label, photograph in itertools.product((0, 1), repeat=2)
    }
    scores = {
        "agreeing": fmean([groups[0, 0], groups[1, 1]]),
        "group_mean": fmean(groups.values()),
        "worst_group": min(groups.values()),
    }
    return scores, groups
