"""The project's own folders of data."""

from pathlib import Path


def bundled(name: str) -> Path:
    """`configs` or `results`. A wheel has them inside the package, and a checkout beside it."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name
