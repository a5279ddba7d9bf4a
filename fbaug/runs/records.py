"""The record of a finished run: all that a report knows about it. `docs/formats.md` describes the file."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic import FiniteFloat, TypeAdapter, ValidationError

from fbaug.errors import UserError
from fbaug.system.storage import digest, write_text

FORMAT = 1
FILE_NAME = "record.json"
ARM = "augment.name"  # a setting of the runs whose method is a recipe, and so does not name their arm

Scores = dict[str, dict[str, FiniteFloat]]  # setting -> metric -> percent


@dataclass(frozen=True)
class Record:
    id: str
    experiment: str
    budget: str
    method: str
    backbone: str
    setting: str
    seed: int
    settings: dict[str, Any]  # everything else that changes the result, under dotted keys
    changes: dict[str, Any]  # those of the settings that differ from the experiment's own
    inputs: dict[str, str]  # hashes of the data, masks and weights
    data: dict[str, Any]
    masks: dict[str, Any] | None
    scores: Scores
    details: dict[str, Any]
    history: list[dict[str, FiniteFloat]]
    seconds: float
    device: dict[str, Any]
    versions: dict[str, str]
    commit: str | None
    finished: str

    @property
    def family(self) -> str:
        """The same for runs that differ only in their seed."""
        return digest([self.experiment, self.budget, self.method, self.backbone, self.settings, self.inputs])

    def write(self, path: Path) -> None:
        fields = {"format": FORMAT, **asdict(self)}
        lines = (f"  {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in fields.items())
        write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")

    @classmethod
    def read(cls, path: Path) -> "Record":
        try:
            fields = json.loads(path.read_bytes())
            if (version := fields.pop("format")) == FORMAT:
                _RECORD.validate_json(json.dumps(fields), strict=True)
                return cls(**fields)._checked()
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(map(str, problem["loc"]))
            raise UserError(f"{path} is not a run record ({key}: {problem['msg']})") from None
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise UserError(f"{path} is not a run record ({type(error).__name__}: {error})") from None
        raise UserError(f"{path} has record format {version}, and this fbaug reads format {FORMAT}; upgrade fbaug")

    def _checked(self) -> "Record":
        """Raise a `ValueError` unless it has all that a report reads."""
        if not isinstance(self.data.get("name"), str):
            raise ValueError("its data has no name")
        if self.masks is not None and not isinstance(self.masks.get("source"), str):
            raise ValueError("its masks have no source")
        if not self.history or any("epoch" not in row for row in self.history):
            raise ValueError("its history has no epochs")
        if any(not 0 <= score <= 100.001 for scores in self.scores.values() for score in scores.values()):
            raise ValueError("a score is not a percentage")
        return self


_RECORD = TypeAdapter(Record)


def run_folder(root: Path, run: Any) -> Path:
    """The folder of a record, or of the cell that it will describe."""
    name = f"{run.backbone}-{run.method}-seed{run.seed}-{run.id[:10]}"
    return root.joinpath(*(re.sub(r"[^\w-]", "_", part) for part in (run.experiment, run.budget, run.setting, name)))


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under the dotted keys that the command line uses."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat
