"""Joining the small results of many large steps."""

from collections.abc import Iterable, Sequence

from torch import Tensor


def join_each(steps: Iterable[Sequence[Tensor]], rows: int) -> list[Tensor]:
    """`torch.cat` for each of a step's results, which have `rows` rows in all.

    They are copied as they come. Kept in a list, each would lie in the midst of the memory that its step has freed, so
    that the next step could not use it again: a search among 100,000 images then took over 20 GB.
    """
    wholes: list[Tensor] = []
    start = 0
    for parts in steps:
        wholes = wholes or [part.new_empty(rows, *part.shape[1:]) for part in parts]
        for whole, part in zip(wholes, parts, strict=True):
            whole[start : start + len(part)] = part
        start += len(parts[0])
    assert start == rows
    return wholes


def join(parts: Iterable[Tensor], rows: int) -> Tensor:
    (whole,) = join_each(([part] for part in parts), rows)
    return whole
