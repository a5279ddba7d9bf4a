"""Sorting records into rows: runs that differ only in their seed and setting, and so may be averaged."""

import json
import logging
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from fbaug.errors import UserError
from fbaug.report.paper import AVERAGE, Column
from fbaug.runs.plan import SOURCE
from fbaug.runs.records import FILE_NAME, Record

log = logging.getLogger(__name__)

# These pick another route to the same method, so runs that differ in them share a row.
ROUTES = {"precision", "adapt.search"}
# These departures keep the paper's figure: nobody has the authors' masks, and weights come under several names.
STAND_INS = {"masks", "masks.hash", "model.backbone", "model.weights", "revision"}
# Inputs that belong to one row of a table. All others are the data, which the whole table shares.
ROW_INPUTS = {"masks", "augment", "method"}


@dataclass(eq=False)
class Row:
    experiment: str
    budget: str  # with every departure from it, as in `cpu+adapt.epochs=2`
    backbone: str
    method: str  # the first part of its label: a recipe, a way to adapt, or an arm
    variant: str  # the rest, with departures from its own settings, as in `+erasing` or `+p=0.3`
    records: list[Record] = field(default_factory=list)
    is_default: bool = True  # nothing was overridden, so the paper's figure for its method is the one to compare with
    departures: dict[str, Any] = field(default_factory=dict)  # all that `budget` and `variant` spell out

    @property
    def label(self) -> str:
        return self.method + self.variant

    @property
    def pairs(self) -> list[str]:
        """The pairs that a benchmark averages, as its latest run states them; none for other experiments."""
        return max(self.records, key=lambda record: record.finished).data.get("pairs", []) if self.records else []

    def shown(self, setting: str) -> str:
        """A setting with the name of its data."""
        return next((record.shown(setting) for record in self.records if setting in record.scores), setting)

    def by_seed(self, column: Column) -> dict[int, float]:
        """The figure of each seed that has one. An average needs all the pairs of its seed."""
        setting, metric = column
        if setting == AVERAGE:
            cells = [self.by_seed((pair, metric)) for pair in self.pairs]
            if len(cells) < 2:
                return {}
            return {
                seed: fmean(cell[seed] for cell in cells) for seed in cells[0] if all(seed in cell for cell in cells)
            }
        figures = {record.seed: record.scores[setting] for record in self.records if setting in record.scores}
        return {seed: scores[metric] for seed, scores in sorted(figures.items()) if metric in scores}

    @property
    def columns(self) -> list[Column]:
        return list(
            dict.fromkeys(
                (setting, metric)
                for record in self.records
                for setting, scores in record.scores.items()
                for metric in scores
            )
        )


def find_records(folders: Iterable[Path]) -> tuple[list[Record], list[str]]:
    """The records under `folders`, each once, less those of source models; and what is wrong with any other."""
    records: dict[str, Record] = {}
    problems: dict[Path, str] = {}
    for folder in folders:
        if not folder.is_dir():
            raise UserError(f"{folder} is not a folder")
        for path in sorted(folder.rglob(FILE_NAME)):
            try:
                record = Record.read(path)
            except (UserError, OSError) as error:
                problems[path.resolve()] = str(error)
            else:
                records.setdefault(record.id, record)
    return [record for record in records.values() if record.method != SOURCE], [*problems.values()]


def sort_into_rows(records: Sequence[Record]) -> list[Row]:
    records = _pool_source_models(records)
    departures = {
        record.id: {key: value for key, value in record.changes.items() if key not in ROUTES} for record in records
    }

    def budget(record: Record) -> tuple[str, str, str]:
        own = {key: value for key, value in departures[record.id].items() if not _is_of_row(record, key)}
        return record.experiment, record.budget + spell(own), record.backbone

    def row(record: Record) -> tuple[str, str, str, str, str]:
        own = {
            key.removeprefix("augment.").removeprefix("method."): value
            for key, value in departures[record.id].items()
            if _is_of_row(record, key)
        }
        method, plus, rest = record.label.partition("+")
        return (*budget(record), method, plus + rest + spell(own))

    def tell_apart(key: Callable[[Record], Hashable], facts: Callable[[Record], dict[str, Any]]) -> None:
        """Where records that would be pooled disagree on a fact, make it a departure of each."""
        for group in _groups(records, key):
            for name in {name for record in group for name in facts(record)}:
                if len({json.dumps(facts(record).get(name)) for record in group}) > 1:
                    for record in group:
                        departures[record.id][name] = facts(record).get(name)

    # Overrides are named in each record. Edited config files, other data and other masks show only by comparison.
    tell_apart(budget, lambda record: {"revision": record.inputs.get("revision", "1")})
    tell_apart(lambda record: (budget(record), record.recipe), partial(_shared_settings, of_adaptation=False))
    tell_apart(
        lambda record: (budget(record), record.recipe, record.method), partial(_shared_settings, of_adaptation=True)
    )
    tell_apart(
        lambda record: (budget(record), record.setting),
        lambda record: {key: value[:6] for key, value in record.inputs.items() if key not in ROW_INPUTS},
    )
    tell_apart(row, lambda record: {key: value for key, value in record.settings.items() if _is_of_row(record, key)})
    tell_apart(row, lambda record: {f"{key}.code": record.inputs.get(key, "")[:6] for key in ("augment", "method")})
    tell_apart(row, lambda record: {"masks": record.masks and record.masks["source"]})
    tell_apart(
        lambda record: (row(record), record.setting), lambda record: {"masks.hash": record.inputs.get("masks", "")[:6]}
    )

    rows = []
    for group in _groups(records, row):
        cells = _groups(group, lambda record: (record.setting, record.seed))
        if any(len(cell) > 1 for cell in cells):
            log.warning("%s has a cell that was run more than once; the latest run counts", " ".join(row(group[0])))
        latest = [max(cell, key=lambda record: record.finished) for cell in cells]
        own = departures[group[0].id]
        rows.append(Row(*row(group[0]), latest, is_default=own.keys() <= STAND_INS, departures=own))
    return rows


def _pool_source_models(records: Sequence[Record]) -> list[Record]:
    """Source models that differ only in their seed count as one, where each stands for one seed of the adaptation."""
    pooled = [record for record in records if "model" not in record.inputs]
    adapted = [record for record in records if "model" in record.inputs]
    for group in _groups(adapted, lambda record: (record.setting, str(record.details.get("source_family")))):
        models = {record.inputs["model"] for record in group}
        family = group[0].details.get("source_family")
        repeats = group
        if family and len(models) > 1 and len({record.seed for record in group}) == 1:
            repeats = [replace(record, seed=record.details["source_seed"]) for record in group]
        seeds = {record.seed for record in repeats}
        pairings = {(record.seed, record.inputs["model"]) for record in repeats}
        if len(pairings) == len(seeds):
            pooled += [replace(record, inputs=record.inputs | {"model": family or min(models)}) for record in repeats]
        else:
            pooled += group
    return pooled


def _is_of_row(record: Record, key: str) -> bool:
    """Otherwise it is of the budget. A recipe brings its own network and schedule, so all its settings are its own."""
    is_recipes = record.recipe != "paper" and "." in key and key not in ROUTES  # undotted keys are of the data
    return is_recipes or key.startswith(("augment.", "method.", "masks"))


def _shared_settings(record: Record, of_adaptation: bool) -> dict[str, Any]:
    """The settings that the rows of a table share. Those of `adapt` are shared only by the rows of one method."""
    return {
        key: value
        for key, value in record.settings.items()
        if not _is_of_row(record, key) and key not in ROUTES and key.startswith("adapt.") == of_adaptation
    }


def spell(departures: dict[str, Any]) -> str:
    return "".join(f"+{key}={value}".replace(", ", ",") for key, value in sorted(departures.items()))


def _groups(records: Sequence[Record], key: Callable[[Record], Any]) -> list[list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return [groups[name] for name in sorted(groups)]
