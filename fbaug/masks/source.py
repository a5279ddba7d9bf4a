"""Where a set of images gets its masks."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PrivateAttr

from fbaug import plugins
from fbaug.data.cache import decode_masks
from fbaug.data.files import Files
from fbaug.data.pairing import masks_beside, pair_masks
from fbaug.errors import UserError
from fbaug.images.pictures import Size
from fbaug.masks.prediction import predict_masks
from fbaug.masks.segmenter import Segmenter
from fbaug.settings import Settings, UserPath
from fbaug.system.hardware import Hardware
from fbaug.system.storage import cache_dir, digest

MaskValues = Annotated[
    list[int | tuple[int, int, int]],
    Field(min_length=1),
    BeforeValidator(lambda values: [values] if isinstance(values, int) else values),
]


class MaskSource(Settings):
    """A folder of masks if `root` is set, and a segmenter otherwise."""

    segmenter: Segmenter | None = None
    root: UserPath | None = None
    foreground: MaskValues | None = None  # the values of the masks in `root` that are foreground
    beside: bool = False  # use the folder that `fbaug masks` wrote beside the images, if there is one
    _pairs: dict[tuple[Path, tuple[str, ...]], Files] = PrivateAttr(default_factory=dict)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> MaskSource:
        """The `masks` config holds this class's keys, and beside them the segmenter's `_target_` and settings."""
        own = {key: value for key, value in config.items() if key in ("root", "foreground", "beside")}
        settings = {key: value for key, value in config.items() if key not in own}
        kind = plugins.locate_subclass(settings.pop(plugins.TARGET, None), Segmenter)
        if settings.get("weights"):  # they win over masks that happen to lie beside the images
            own["beside"] = False
        return cls(segmenter=kind.model_validate(settings), **own)

    @property
    def label(self) -> str:
        """For people: where the masks came from."""
        return f"folder {self.root.resolve().name}" if self.root else self._segmenter.label

    def for_folder(self, images: Path) -> MaskSource:
        """This source; or, with `beside`, the masks that `fbaug masks` wrote for the folder `images`."""
        folder = masks_beside(images) if self.beside and not self.root else None
        return MaskSource(root=folder, foreground=self.foreground) if folder else self

    def identity(self, images: Files) -> str:
        """Names the masks of `images` without making them."""
        if not self.root:
            return self._segmenter.identity
        fingerprint = self._paired(images).fingerprint
        return fingerprint if self.foreground is None else digest([fingerprint, self.foreground])

    def files(self, images: Files, hardware: Hardware) -> Files:
        """The mask file of each image, predicting those that are missing."""
        if self.root:
            return self._paired(images)
        if self.foreground is not None:
            raise UserError("The foreground's values are for masks that exist; name them in masks.root or --masks")
        segmenter = self._segmenter
        return predict_masks(
            images, cache_dir() / "masks" / segmenter.identity, segmenter.build, segmenter.size, hardware
        )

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

    @property
    def _segmenter(self) -> Segmenter:
        assert self.segmenter
        return self.segmenter
