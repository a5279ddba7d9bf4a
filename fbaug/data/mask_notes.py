"""The note in each mask that `fbaug masks` writes. It tells a mask that is out of date from one that a user edited."""

from dataclasses import dataclass
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from fbaug.system.storage import content_digest

KEY = "fbaug mask"  # of a PNG text chunk


@dataclass(frozen=True)
class MaskNote:
    image: str  # the digest of the image's file
    segmenter: str  # the identity of what predicted the mask

    def save(self, mask: Image.Image, path: Path) -> None:
        """Write a 1-bit mask with this note, and with a digest of its pixels."""
        text = PngInfo()
        text.add_text(KEY, f"{self.image} {self.segmenter} {content_digest(mask.tobytes())}")
        mask.save(path, "PNG", pnginfo=text)

    @classmethod
    def of_unedited(cls, mask: Image.Image) -> MaskNote | None:
        """None for a mask that is the user's own, or that they have changed."""
        words = mask.info.get(KEY, "").split()
        if len(words) != 3 or words[2] != content_digest(mask.tobytes()):
            return None
        return cls(words[0], words[1])
