"""The one exception that entry points print without a traceback."""

from collections.abc import Iterable, Sequence


class UserError(ValueError):
    """A mistake in the input or the set-up. The message names the cause and what to do."""


def refuse_all(headline: str, problems: Sequence[str], most: int = 100) -> None:
    """Raise one error that lists `problems`, if there are any, so that they can be mended in one go."""
    if problems:
        rest = [f"... and {len(problems) - most:,} more"] if len(problems) > most else []
        raise UserError("\n  ".join([f"{headline} ({len(problems):,}):", *problems[:most], *rest]))


def some(names: Iterable[object], most: int = 5) -> str:
    """The first few of `names`, for a message."""
    texts = list(map(str, names))
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def cause_of(error: BaseException) -> str:
    """Another library's error in one line."""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:300]}"
