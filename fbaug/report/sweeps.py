"""Finding the rows that differ only in the value of one setting."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fbaug.report.rows import Row, spell


@dataclass(frozen=True)
class Sweep:
    experiment: str
    budget: str  # with the departures that all its rows share
    backbone: str
    key: str
    rows: list[Row]  # also those that do not have the setting, as `none` has no `augment.p`

    def value(self, row: Row) -> Any:
        return row.records[0].settings.get(self.key)

    @property
    def values(self) -> list[Any]:
        """Each once, in rising order."""
        distinct = {repr(value): value for value in map(self.value, self.rows) if value is not None}
        return sorted(distinct.values(), key=lambda value: (0, value) if is_number(value) else (1, repr(value)))


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def find_sweeps(rows: Sequence[Row]) -> Iterator[Sweep]:
    """A setting is swept where one arm has run with several of its values, and all else is equal."""
    for key in sorted({key for row in rows for key in row.departures if key in row.records[0].settings}):
        groups = defaultdict(list)
        for row in rows:
            others = {name: value for name, value in row.departures.items() if name != key}
            groups[row.experiment, row.records[0].budget + spell(others), row.backbone].append(row)
        for place, group in sorted(groups.items()):
            labels = [row.records[0].label for row in group]
            if len(set(labels)) < len(labels):
                yield Sweep(*place, key, group)
