"""Progress bars."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, description: str, total: int, unit: str = "image", **options: Any) -> tqdm:
    """A bar that shows once the work takes a while, and is written seldom when it goes to a log file."""
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(items, description, total, unit=unit, delay=1, mininterval=interval, maxinterval=60, **options)
