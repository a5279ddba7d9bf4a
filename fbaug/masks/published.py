"""The segmenters' published weights: what they are called, how they are known, and where they are fetched."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from fbaug.data.download import HubFile, Source, downloaded, drive_url
from fbaug.system.storage import atomic, cache_dir, locked, sha256


@dataclass(frozen=True)
class Published:
    name: str  # its makers' own; it stands for these weights in a mask's identity, wherever the file came from
    sha256: str
    sources: tuple[Source, ...] = ()  # tried in order


_U2NET = drive_url("1ao1ovG1Qtx4b7EoskHXmi2E9rp5CHLcZ")
_U2NETP = drive_url("1rbSTGKAE-MTxBYHd-51l2hMOQPT_7EPy")
# A third party's copy. It comes first because Google Drive often refuses, and the hash shows that it is the same file.
_U2NET_COPY = HubFile("Carve/u2net-universal", "full_weights.pth", "10305d785481cf4b2eee1d447c39cd6e5f43d74b")
PUBLISHED = {
    "u2net": Published(
        _U2NET, "10025a17f49cd3208afc342b589890e402ee63123d6f2d289a4a0903695cce58", (_U2NET_COPY, _U2NET)
    ),
    "u2netp": Published(_U2NETP, "e7567cde013fb64813973ce6e1ecc25a80c05c3ca7adbc5a54f3c3d90991b854", (_U2NETP,)),
    "sam2": Published("facebook/sam2.1-hiera-tiny", "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7"),
}


def fetch_u2net(segmenter: str) -> Path:
    """The published checkpoint in the cache, downloaded unless it is there and whole."""
    published, path = PUBLISHED[segmenter], cache_dir() / "weights" / f"{segmenter}.pth"
    advice = (
        f"Get {segmenter}.pth from https://github.com/xuebinqin/U-2-Net and put it at {path}, "
        "or pass masks.weights=FILE (--weights FILE), or masks.root=DIR for masks that exist."
    )

    def is_whole() -> bool:
        return path.exists() and sha256(path) == published.sha256

    if not is_whole():
        with locked(path):
            if not is_whole():
                with downloaded(list(published.sources), advice, published.sha256) as file, atomic(path) as partial:
                    shutil.copyfile(file, partial)
    return path
