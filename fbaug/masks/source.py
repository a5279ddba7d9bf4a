"""Where a set of images gets its masks."""

from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator
from torch import nn

from fbaug.data.download import download, download_error, drive_url
from fbaug.data.files import Files
from fbaug.data.pairing import masks_beside, pair_masks
from fbaug.errors import UserError
from fbaug.hardware import Hardware
from fbaug.masks.prediction import predict_masks
from fbaug.masks.sam2 import Sam2Segmenter
from fbaug.masks.u2net import U2NetSegmenter, load_u2net
from fbaug.settings import ImageSize, Settings, UserPath
from fbaug.storage import atomic, cache_dir, digest, file_digest, locked

VERSION = 1  # part of each predicted mask's identity; raise it when a segmenter's recipe changes
PUBLISHED = {
    "u2net": drive_url("1ao1ovG1Qtx4b7EoskHXmi2E9rp5CHLcZ"),
    "u2netp": drive_url("1rbSTGKAE-MTxBYHd-51l2hMOQPT_7EPy"),
    "sam2": "facebook/sam2.1-hiera-tiny",
}
SIZES = {"u2net": (320, 320), "u2netp": (320, 320), "sam2": (512, 512)}


class MaskSource(Settings):
    """A folder of masks if `root` is set, and a segmenter otherwise."""

    segmenter: Literal["u2net", "u2netp", "sam2"] = "u2net"
    weights: UserPath | None = None  # a U²-Net file; a SAM 2 folder or Hub name. By default the published ones
    size: ImageSize | None = None  # of the segmenter's input
    root: UserPath | None = None
    beside: bool = False  # use the folder that `fbaug masks` wrote beside the images, if there is one

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.segmenter == "sam2" and any(side % 32 for side in self.size or ()):
            raise UserError(f"SAM 2 needs a size that 32 divides, not {self.size}")
        if self.segmenter != "sam2" and self.weights and not self.weights.is_file():
            raise UserError(f"The U²-Net weights {self.weights} do not exist")
        return self

    @property
    def label(self) -> str:
        """For people: where the masks came from."""
        if self.root:
            return f"folder {self.root.resolve().name}"
        return self.segmenter + (f" ({self.weights.name})" if self.weights else "")

    def for_folder(self, images: Path) -> "MaskSource":
        """This source; or, with `beside`, the masks that `fbaug masks` wrote for the folder `images`."""
        folder = masks_beside(images) if self.beside and not self.root and not self.weights else None
        return MaskSource(root=folder) if folder else self

    def identity(self, images: Files) -> str:
        """Names the masks of `images` without making them."""
        return pair_masks(images, self.root).fingerprint if self.root else self._segmenter_identity()

    def files(self, images: Files, hardware: Hardware) -> Files:
        """The mask file of each image, predicting those that are missing."""
        if self.root:
            return pair_masks(images, self.root)
        folder = cache_dir() / "masks" / self._segmenter_identity()
        return predict_masks(images, folder, self._build, self.size or SIZES[self.segmenter], hardware)

    def _segmenter_identity(self) -> str:
        weights: object = self.weights.as_posix() if self.weights else PUBLISHED[self.segmenter]
        if self.weights and self.weights.exists():
            files = [self.weights] if self.weights.is_file() else sorted(self.weights.glob("*.safetensors"))
            weights = [file_digest(file) for file in files]
        family = "sam2" if self.segmenter == "sam2" else "u2net"
        return f"{family}-{digest([VERSION, weights, self.size or SIZES[self.segmenter]])}"

    def _build(self) -> nn.Module:
        if self.segmenter == "sam2":
            return Sam2Segmenter(
                self.weights.as_posix() if self.weights else PUBLISHED["sam2"], self.size or SIZES["sam2"]
            )
        return U2NetSegmenter(load_u2net(self.weights or _download_u2net(self.segmenter)))


def _download_u2net(name: str) -> Path:
    path = cache_dir() / "weights" / f"{name}.pth"
    advice = (
        f"Get {name}.pth from https://github.com/xuebinqin/U-2-Net and put it at {path}, "
        "or pass masks.weights=FILE (--weights FILE), or masks.root=DIR for masks that exist."
    )
    with locked(path):
        if not path.exists():
            with atomic(path) as partial:
                download(PUBLISHED[name], partial, advice)
                try:
                    load_u2net(partial)
                except UserError:
                    raise download_error(PUBLISHED[name], "it is not the checkpoint", advice) from None
    return path
