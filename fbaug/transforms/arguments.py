"""Checks of the transforms' arguments. Each returns the value in its one inner form."""

from collections.abc import Sequence
from numbers import Integral

from fbaug.errors import UserError

Grid = tuple[int, int]  # rows, columns
Grids = Sequence[int | Sequence[int]]  # as users give them


def share(name: str, value: float) -> float:
    if not 0 <= value <= 1:
        raise UserError(f"{name} must be between 0 and 1, not {value}")
    return float(value)


def deviation(name: str, value: float) -> float:
    if not 0 <= value <= 10:
        raise UserError(f"{name} is a share of full scale (0.5 is 128 of 255), from 0 to 10, not {value}")
    return float(value)


def share_range(name: str, value: Sequence[float]) -> tuple[float, float]:
    if not isinstance(value, Sequence) or len(value) != 2 or not 0 <= value[0] <= value[1] <= 1:
        raise UserError(f"{name} must be (low, high) with 0 <= low <= high <= 1, not {value}")
    return float(value[0]), float(value[1])


def grid_list(name: str, value: Grids) -> tuple[Grid, ...]:
    entries = value if isinstance(value, Sequence) else []
    grids = [tuple(grid) if isinstance(grid, Sequence) else (grid, grid) for grid in entries]
    if not grids or any(len(grid) != 2 or not all(isinstance(n, Integral) and n > 0 for n in grid) for grid in grids):
        raise UserError(f"{name} must list grids, each a positive whole number or (rows, columns), not {value}")
    return tuple((int(rows), int(cols)) for rows, cols in grids)
