"""PACS (Li et al., 2017): downloading it. `configs/data/pacs.yaml` describes the benchmark."""

import logging
from collections import Counter
from pathlib import Path, PurePosixPath

from fbaug.data.download import HubFile, WrongFile, downloaded
from fbaug.errors import UserError
from fbaug.system.storage import make_folder_once

log = logging.getLogger(__name__)

# What the Hub's table holds. Its labels are positions in `CLASSES`.
COUNTS = {"photo": 1670, "art_painting": 2048, "cartoon": 2344, "sketch": 3929}
CLASSES = ("dog", "elephant", "giraffe", "guitar", "horse", "house", "person")
TABLE = HubFile(
    "flwrlabs/pacs", "data/train-00000-of-00001.parquet", "394113073258ead631f617d2e13bb377c0715c4b", "dataset"
)


def layout(root: Path) -> str:
    return f"{root}/PACS/{{{','.join(COUNTS)}}}/<class>/<images>"


def fetch(root: Path, url: str | None = None) -> Path:
    """Download PACS into `root/PACS`, from the Hub or from a mirror of its table, checked against its known counts."""
    advice = f"Get PACS (flwrlabs/pacs on the Hugging Face Hub) and lay it out as {layout(root)}, or set data.root."

    def fill(folder: Path) -> None:
        with downloaded([url or TABLE], advice) as table:
            _unpack(table, folder)

    if (root / "PACS").exists():
        raise UserError(f"{root / 'PACS'} does not hold the domains of PACS. Expected {layout(root)}")
    log.info("PACS is not under %s", root)
    return make_folder_once(root / "PACS", fill)


def _unpack(table: Path, folder: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    try:
        rows = pyarrow.parquet.read_table(table, columns=["image", "domain", "label"]).to_pylist()
    except pyarrow.ArrowException, OSError:
        raise WrongFile("it is not the PACS table") from None
    counts = Counter(row["domain"] for row in rows)
    if counts != COUNTS:
        raise WrongFile(f"it holds {dict(counts)}, not {COUNTS}")
    for number, row in enumerate(rows):
        name = PurePosixPath((row["image"]["path"] or f"{number:04d}.jpg").replace("\\", "/")).name
        path = folder / row["domain"] / CLASSES[row["label"]] / name
        path.parent.mkdir(parents=True, exist_ok=True)
        (path.with_stem(f"{path.stem}_{number}") if path.exists() else path).write_bytes(row["image"]["bytes"])
