"""The record of a finished run: all that a report knows about it. `docs/formats.md` describes the file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic import FiniteFloat, TypeAdapter, ValidationError

from fbaug.errors import UserError
from fbaug.runs import format1
from fbaug.runs.plan import Plan
from fbaug.system.storage import write_text

FORMAT = 2
FILE_NAME = "record.json"

Scores = dict[str, dict[str, FiniteFloat]]  # setting -> metric -> percent


@dataclass(frozen=True)
class Record(Plan):
    id: str  # the plan's hash; for a run of format 1, the id that it had
    changes: dict[str, Any]  # those of the settings that differ from the experiment's own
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
    def data_name(self) -> str:
        return self.data["name"]

    def write(self, path: Path) -> None:
        fields = {"format": FORMAT, **asdict(self)}
        lines = (f"  {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in fields.items())
        write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")

    @classmethod
    def read(cls, path: Path) -> Record:
        try:
            fields = json.loads(path.read_bytes())
            version = fields.pop("format")
            if version == 1:
                version, fields = 2, format1.upgrade(fields)
            if version == FORMAT:
                _RECORD.validate_json(json.dumps(fields), strict=True)
                return cls(**fields)._checked()
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(map(str, problem["loc"]))
            raise UserError(f"{path} is not a run record ({key}: {problem['msg']})") from None
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise UserError(f"{path} is not a run record ({type(error).__name__}: {error})") from None
        raise UserError(f"{path} has record format {version}, and this fbaug reads format {FORMAT}; upgrade fbaug")

    def _checked(self) -> Record:
        """Raise a `ValueError` unless it has all that a report reads."""
        if not isinstance(self.data.get("name"), str):
            raise ValueError("its data has no name")
        pairs = self.data.get("pairs", [])
        if not isinstance(pairs, list) or not all(
            isinstance(name, str) for name in [*pairs, self.data.get("metric", "")]
        ):
            raise ValueError("its pairs or its metric are not names")
        if self.masks is not None and not isinstance(self.masks.get("source"), str):
            raise ValueError("its masks have no source")
        if not self.history or any("epoch" not in row for row in self.history):
            raise ValueError("its history has no epochs")
        if any(not 0 <= score <= 100.001 for scores in self.scores.values() for score in scores.values()):
            raise ValueError("a score is not a percentage")
        return self


_RECORD = TypeAdapter(Record)


def record_beside(file: Path) -> Record | None:
    """The record of the run in whose folder `file` lies, if it does."""
    path = file.with_name(FILE_NAME)
    return Record.read(path) if path.exists() else None
