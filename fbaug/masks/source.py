"""Where a set of images gets its masks."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, model_validator
from torch import nn

from fbaug.data.cache import decode_masks
from fbaug.data.files import Files
from fbaug.data.pairing import masks_beside, pair_masks
from fbaug.errors import UserError
from fbaug.images.pictures import Size
from fbaug.masks.prediction import predict_masks
from fbaug.masks.published import PUBLISHED, fetch_u2net
from fbaug.masks.sam2 import Sam2Segmenter
from fbaug.masks.u2net import U2NetSegmenter, load_u2net
from fbaug.settings import ImageSize, Settings, UserPath
from fbaug.system.hardware import Hardware
from fbaug.system.storage import DIGEST_LENGTH, cache_dir, digest, file_digest

VERSION = 1  # part of each predicted mask's identity; raise it when a segmenter's recipe changes
SIZES = {"u2net": (320, 320), "u2netp": (320, 320), "sam2": (512, 512)}

MaskValues = Annotated[
    list[int | tuple[int, int, int]],
    Field(min_length=1),
    BeforeValidator(lambda values: [values] if isinstance(values, int) else values),
]


class MaskSource(Settings):
    """A folder of masks if `root` is set, and a segmenter otherwise."""

    segmenter: Literal["u2net", "u2netp", "sam2"] = "u2net"
    weights: UserPath | None = None  # a U²-Net file; a SAM 2 folder or Hub name. By default the published ones
    size: ImageSize | None = None  # of the segmenter's input
    root: UserPath | None = None
    foreground: MaskValues | None = None  # the values of the masks in `root` that are foreground
    beside: bool = False  # use the folder that `fbaug masks` wrote beside the images, if there is one
    _pairs: dict[tuple[Path, tuple[str, ...]], Files] = PrivateAttr(default_factory=dict)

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
        return self._published or f"{self.segmenter} ({self.weights and self.weights.name})"

    def for_folder(self, images: Path) -> "MaskSource":
        """This source; or, with `beside`, the masks that `fbaug masks` wrote for the folder `images`."""
        folder = masks_beside(images) if self.beside and not self.root and not self.weights else None
        return MaskSource(root=folder, foreground=self.foreground) if folder else self

    def identity(self, images: Files) -> str:
        """Names the masks of `images` without making them."""
        if not self.root:
            return self.segmenter_identity
        fingerprint = self._paired(images).fingerprint
        return fingerprint if self.foreground is None else digest([fingerprint, self.foreground])

    def files(self, images: Files, hardware: Hardware) -> Files:
        """The mask file of each image, predicting those that are missing."""
        if self.root:
            return self._paired(images)
        if self.foreground is not None:
            raise UserError("The foreground's values are for masks that exist; name them in masks.root or --masks")
        return predict_masks(images, cache_dir() / "masks" / self.segmenter_identity, self._build, self._size, hardware)

    def decode(self, images: Files, size: Size, hardware: Hardware) -> Path:
        """The bool array (N, *size) of the masks of `images`."""
        return decode_masks(self.files(images, hardware), images, size, self.foreground)

    def _paired(self, images: Files) -> Files:
        """A job asks several times, and the folder is walked once."""
        assert self.root
        key = images.root, tuple(images.names)
        if key not in self._pairs:
            self._pairs[key] = pair_masks(images, self.root)
        return self._pairs[key]

    @cached_property
    def segmenter_identity(self) -> str:
        """Says which weights ran at which size, and not where they came from."""
        weights = PUBLISHED[self._published].name if self._published else self._own_weights
        family = "sam2" if self.segmenter == "sam2" else "u2net"
        return f"{family}-{digest([VERSION, weights, self._size])}"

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
        """The segmenter whose published weights these are."""
        if not self.weights:
            return self.segmenter
        for segmenter, published in PUBLISHED.items():
            if self._own_weights in (published.name, [published.sha256[:DIGEST_LENGTH]]):
                return segmenter
        return None

    @property
    def _size(self) -> Size:
        return self.size or SIZES[self.segmenter]

    def _build(self) -> nn.Module:
        if self.segmenter == "sam2":
            return Sam2Segmenter(self.weights.as_posix() if self.weights else PUBLISHED["sam2"].name, self._size)
        return U2NetSegmenter(load_u2net(self.weights or fetch_u2net(self.segmenter)))
