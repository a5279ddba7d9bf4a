"""Downloads. The Hub's client and gdown do the retrying and resuming; this tries each source and checks the file."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fbaug.errors import UserError, cause_of
from fbaug.system.storage import cache_dir, digest, locked, sha256

log = logging.getLogger(__name__)

DEMO_HINT = "The demo needs no download: run it with experiment=demo."
RETRIES = 3


@dataclass(frozen=True)
class HubFile:
    """A file on the Hugging Face Hub. HF_TOKEN, HF_ENDPOINT and the Hub's other settings apply."""

    repository: str
    name: str
    revision: str
    kind: str = "model"

    def __str__(self) -> str:
        return f"{self.name} of {self.repository} on the Hugging Face Hub"


Source = HubFile | str  # or a web address


class WrongFile(Exception):
    """Raised by the user of a download that finds something else in it."""


def drive_url(file_id: str) -> str:
    return f"https://drive.google.com/uc?id={file_id}"


@contextmanager
def downloaded(sources: list[Source], advice: str, expected_sha256: str | None = None) -> Iterator[Path]:
    """Yield the file from the first source that has it. `advice` tells the user how to do without the download.

    The file is deleted once it has been used. What arrived of a broken transfer is kept, for the next try to resume.
    """
    failures = []
    for source in sources:
        folder = cache_dir() / "downloads" / digest(str(source))
        with locked(folder):
            log.info("Downloading %s", source)
            try:
                path = _transfer(source, folder)
            except Exception as error:  # each client, and the HTTP library under it, has errors of its own
                failures.append(f"{source} ({_causes(error)})")
                continue
            if expected_sha256 and (found := sha256(path)) != expected_sha256:
                failures.append(f"{source} (its SHA-256 is {found}, not {expected_sha256})")
                shutil.rmtree(folder)
                continue
            try:
                yield path
            except WrongFile as error:
                failures.append(f"{source} ({error})")
                shutil.rmtree(folder)
                break
            shutil.rmtree(folder)
            return
    raise UserError("Could not download " + ",\nor ".join(failures) + f".\n{advice}\n{DEMO_HINT}")


def _transfer(source: Source, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    if isinstance(source, HubFile):
        from huggingface_hub import hf_hub_download

        place = {"repo_type": source.kind, "revision": source.revision}
        return Path(hf_hub_download(source.repository, source.name, **place, local_dir=folder))  # type: ignore[call-overload]

    import gdown

    path, silent = folder / "file", {"start": "", "output": ""}
    gdown.download(source, str(path), use_cookies=False, timeout=30, resume=True, retries=RETRIES, log_messages=silent)
    return path


def _causes(error: BaseException) -> str:
    """The Hub's client wraps a refused connection in a general message."""
    return cause_of(error) + (f"; {cause_of(error.__cause__)}" if error.__cause__ else "")
