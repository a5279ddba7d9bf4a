"""Downloads, from Google Drive or any other address."""

import logging
from pathlib import Path

from fbaug.errors import UserError
from fbaug.storage import atomic

log = logging.getLogger(__name__)

DEMO_HINT = "The demo needs no download: run it with experiment=demo."


def drive_url(file_id: str) -> str:
    return f"https://drive.google.com/uc?id={file_id}"


def download(url: str, path: Path, advice: str) -> None:
    """Fetch `url` into `path`. `advice` tells the user how to do without the download."""
    import gdown
    import requests

    log.info("Downloading %s", url)
    with atomic(path) as partial, partial.open("wb") as file:
        try:
            gdown.download(url, file, use_cookies=False, timeout=30, log_messages={"start": "", "output": ""})
        except (gdown.exceptions.DownloadError, requests.RequestException) as error:
            raise download_error(url, type(error).__name__, advice) from None


def download_error(url: str, cause: str, advice: str) -> UserError:
    return UserError(f"Could not download {url} ({cause}).\n{advice}\n{DEMO_HINT}")
