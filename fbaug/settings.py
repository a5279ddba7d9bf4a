"""The base of every typed config, and its value types."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from fbaug.errors import UserError


class Settings(BaseModel):
    """Checked, read-only settings: an unknown key or an impossible value is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, arbitrary_types_allowed=True)


Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(gt=0)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Name = Annotated[str, Field(pattern=r"^\w[\w-]*$")]  # safe in a folder's name
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]

_Side = Annotated[int, Field(ge=8, le=4096)]
ImageSize = Annotated[
    tuple[_Side, _Side], BeforeValidator(lambda size: (size, size) if isinstance(size, int) else size)
]


def validate[S: Settings](kind: type[S], values: dict[str, Any]) -> S:
    with checked():
        return kind.model_validate(values)


@contextmanager
def checked() -> Iterator[None]:
    """For a block that builds settings. It raises one error, with a line for each wrong key."""
    try:
        yield
    except ValidationError as error:
        lines = []
        for problem in error.errors():
            key = ".".join(map(str, problem["loc"]))
            if problem["type"] == "value_error":
                lines.append(f"{key}: " * bool(key) + str(problem["ctx"]["error"]))
            elif problem["type"] == "extra_forbidden":
                lines.append(f"{key}: there is no such key")
            elif problem["type"] == "missing":
                lines.append(f"{key}: this key needs a value")
            else:
                lines.append(f"{key}={problem['input']}: {problem['msg']}")
        raise UserError("\n".join(lines)) from None
