"""The segmenters' published weights: what they are called, how they are known, and where they are fetched."""

import hashlib
import io
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch

from fbaug.data.download import HubFile, Source, downloaded, drive_url
from fbaug.masks.segmenter import Segmenter
from fbaug.models.weights import Weights
from fbaug.settings import UserPath
from fbaug.system.storage import DIGEST_LENGTH, atomic, cache_dir, digest, file_digest, locked, sha256

VERSION = 1  # part of each predicted mask's identity; raise it when a segmenter's recipe changes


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


class PublishedSegmenter(Segmenter):
    """A segmenter with published weights. A copy of them gives the same masks, wherever it came from."""

    weights: UserPath | None = None  # by default the published ones

    @property
    def variant(self) -> str:
        """Its key in `PUBLISHED`."""
        raise NotImplementedError

    @property
    def label(self) -> str:
        return self._published or f"{self.variant} ({self.weights and self.weights.name})"

    @cached_property
    def identity(self) -> str:
        weights = PUBLISHED[self._published].name if self._published else self._own_weights
        family = "u2net" if self.variant == "u2netp" else self.variant
        return f"{family}-{digest([VERSION, weights, self.size])}"

    @cached_property
    def _own_weights(self) -> list[str] | str:
        """The digests of the files that `weights` names, or its name on the Hub."""
        assert self.weights
        if not self.weights.exists():
            return self.weights.as_posix()
        files = [self.weights] if self.weights.is_file() else sorted(self.weights.glob("*.safetensors"))
        return [file_digest(file) for file in files or sorted(self.weights.glob("*.bin"))]

    @property
    def _published(self) -> str | None:
        """The variant whose published weights these are."""
        if not self.weights:
            return self.variant
        for variant, published in PUBLISHED.items():
            if self._own_weights in (published.name, [published.sha256[:DIGEST_LENGTH]]):
                return variant
        return None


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


def read_published(path: Path) -> Weights | None:
    """U²-Net's tensors, if the file is byte for byte one that its makers published.

    Those are in torch's old format, which only the full unpickler reads. No other file is ever given to it.
    """
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() not in (PUBLISHED["u2net"].sha256, PUBLISHED["u2netp"].sha256):
        return None
    return torch.load(io.BytesIO(content), map_location="cpu", weights_only=False)
