"""Progress bars."""

import sys
import threading
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


class _Bar(tqdm):
    _lock = threading.RLock()  # tqdm's own is for processes, and would start one to watch over it


def progress(items: Iterable[Any] | None, description: str, total: int, unit: str = "image", **options: Any) -> tqdm:
    """A bar that shows once the work takes a while, and is written seldom when it goes to a log file."""
    interval = 0.2 if sys.stderr.isatty() else 10
    return _Bar(items, description, total, unit=unit, delay=1, mininterval=interval, maxinterval=60, **options)
