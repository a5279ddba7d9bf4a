"""PACS (Li et al., 2017): finding it, or downloading it."""

import logging
from collections import Counter
from pathlib import Path, PurePosixPath

from fbaug.data.download import HubFile, WrongFile, downloaded
from fbaug.data.files import Files
from fbaug.data.folders import subfolders
from fbaug.data.labelled import Labelled, label
from fbaug.data.listing import list_folder
from fbaug.data.names import match_classes
from fbaug.errors import UserError, refuse_all
from fbaug.system.storage import make_folder_once

log = logging.getLogger(__name__)

DOMAINS = {"P": "photo", "A": "art_painting", "C": "cartoon", "S": "sketch"}
COUNTS = {"photo": 1670, "art_painting": 2048, "cartoon": 2344, "sketch": 3929}
CLASSES = ("dog", "elephant", "giraffe", "guitar", "horse", "house", "person")
TABLE = HubFile(
    "flwrlabs/pacs", "data/train-00000-of-00001.parquet", "394113073258ead631f617d2e13bb377c0715c4b", "dataset"
)


def layout(root: Path) -> str:
    return f"{root}/PACS/{{{','.join(COUNTS)}}}/<class>/<images>"


def locate(root: Path) -> Path | None:
    """The folder that holds the domains: `root`, or one up to three levels below it that is not a folder of masks."""
    level = [root]
    for _ in range(4):
        found = [folder for folder in level if sum((folder / domain).is_dir() for domain in COUNTS) >= 2]
        if len(found) > 1:
            raise UserError(f"Several folders look like PACS ({', '.join(map(str, found))}); name one in data.root")
        if found:
            return found[0]
        below = (child for folder in level for child in subfolders(folder))
        level = [folder for folder in below if "mask" not in folder.name.lower() and _may_hold_pacs(folder, root)]
    return None


def _may_hold_pacs(folder: Path, root: Path) -> bool:
    """Other data sets beside PACS are not searched: DomainNet has a `sketch` too, and some are huge."""
    return folder.parent == root or any(word in folder.name.lower() for word in ("pacs", "kfold", "images"))


def read_domain(folder: Path, domain: str, classes: tuple[str, ...]) -> Labelled:
    """One domain's images, named from `folder` on. Labels follow `classes`, so they cannot shift between domains."""
    listing = list_folder(folder / domain, classes_are_known=True)
    unknown = set(listing.labels) - match_classes(listing.labels, classes).keys() - {""}
    places = [str(folder / domain / name) for name in sorted(unknown)]
    refuse_all(f"These folders are not among the classes ({', '.join(classes)})", places)
    data = label(listing, classes).without_unlabelled()
    return Labelled(Files(folder, [f"{domain}/{name}" for name in data.files.names]), data.labels, classes)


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
    except (pyarrow.ArrowException, OSError):
        raise WrongFile("it is not the PACS table") from None
    counts = Counter(row["domain"] for row in rows)
    if counts != COUNTS:
        raise WrongFile(f"it holds {dict(counts)}, not {COUNTS}")
    for number, row in enumerate(rows):
        name = PurePosixPath((row["image"]["path"] or f"{number:04d}.jpg").replace("\\", "/")).name
        path = folder / row["domain"] / CLASSES[row["label"]] / name
        path.parent.mkdir(parents=True, exist_ok=True)
        (path.with_stem(f"{path.stem}_{number}") if path.exists() else path).write_bytes(row["image"]["bytes"])
