"""What a segmenter provides."""

from collections.abc import Callable
from functools import cached_property

from torch import Tensor

from fbaug import plugins
from fbaug.settings import ImageSize, Name, Settings
from fbaug.system.storage import digest

Scorer = Callable[[Tensor], Tensor]


class Segmenter(Settings):
    """A subclass writes `build`, and declares a field for each further key of its YAML file."""

    name: Name
    size: ImageSize  # of its input

    def build(self) -> Scorer:
        """A function or module from uint8 images (N, 3, *size) to scores (N, h, w), positive on the foreground.

        It is built only if a mask is missing. A module is moved to the images' device.
        """
        raise NotImplementedError

    @property
    def label(self) -> str:
        """For people: where the masks came from."""
        return self.name

    @cached_property
    def identity(self) -> str:
        """Names the folder of its masks in the cache, and changes with whatever changes them."""
        settings = self.model_dump(mode="json")
        target = f"{type(self).__module__}.{type(self).__name__}"
        return f"{self.name}-{digest([settings, plugins.fingerprint({plugins.TARGET: target, **settings})])}"
