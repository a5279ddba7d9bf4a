"""A run's identity."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from fbaug.system.storage import digest

SUPERVISED, SOURCE, ADACONTRAST = "supervised", "source", "adacontrast"  # the methods that the paper has
OWN_DATA = "data-"  # the setting of a user's own data is this and their hash
LONGEST_NAME = 48


@dataclass(frozen=True)
class Plan:
    """Everything that decides a run's result. Where its files lie is no part of that."""

    experiment: str
    budget: str
    recipe: str
    method: str
    arm: str
    backbone: str
    setting: str  # a pair of domains, or a data set
    seed: int
    settings: dict[str, Any]  # under the dotted keys of the command line
    inputs: dict[str, str]  # hashes of the data, masks, weights and users' own code

    def as_dict(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(Plan)}

    @property
    def data_name(self) -> str:
        """The name of the user's folder or list, if the run is on their own data. It is no part of the identity."""
        return ""

    def shown(self, setting: str) -> str:
        """A setting for people to read: `photos-1c6518` for `data-1c6518`."""
        is_named = self.data_name and setting.startswith(OWN_DATA)
        return f"{self.data_name[:LONGEST_NAME]}-{setting.removeprefix(OWN_DATA)}" if is_named else setting

    @property
    def hash(self) -> str:
        return digest(self.as_dict())

    @property
    def family(self) -> str:
        """The same for runs that differ only in their seed."""
        return digest(self.as_dict() | {"seed": None})

    @property
    def label(self) -> str:
        """Its row in a table, such as `fbaug`, `tent`, `shot+fbaug` or `improved+erasing`."""
        recipe = [] if self.recipe == "paper" else [self.recipe]
        method = [] if self.method in (SUPERVISED, ADACONTRAST) else [self.method]
        arm = [] if method and self.arm == "none" else [self.arm]
        return "+".join(recipe + method + arm)

    def folder(self, root: Path, run_id: str) -> Path:
        name = f"{self.backbone}-{self.label.partition('+')[0]}-seed{self.seed}-{run_id[:10]}"
        parts = self.experiment, self.budget, self.shown(self.setting), name
        return root.joinpath(*(re.sub(r"[^\w-]", "_", part) for part in parts))


@dataclass(frozen=True)
class NamedPlan(Plan):
    name: str

    @property
    def data_name(self) -> str:
        return self.name


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under the dotted keys that the command line uses."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat
