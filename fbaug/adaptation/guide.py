"""The guide: a frozen general-purpose network that tells which target images are alike."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from fbaug.data.features import cached_features
from fbaug.data.files import Files
from fbaug.errors import UserError
from fbaug.models.backbones import Backbone
from fbaug.models.inference import read_views
from fbaug.models.network import Network, Preprocessing, Spec
from fbaug.settings import ImageSize, Settings, UserPath, validate
from fbaug.system.hardware import Hardware
from fbaug.system.joining import join
from fbaug.system.storage import digest


class Guide(Settings):
    """The keys of `method=guided`."""

    guide: str | None  # any timm name
    guide_size: ImageSize
    guide_weights: UserPath | None  # a file, instead of the download

    def features(self, files: Files, hardware: Hardware) -> Tensor | None:
        """What it pools from each whole image, (N, D). The network is built only if the cache lacks an image."""
        if self.guide is None:
            return None
        model = validate(Backbone, {"backbone": self.guide, "weights": self.guide_weights})
        image = Preprocessing(resize=self.guide_size, crop=self.guide_size, interpolation="bicubic")
        network = cache(lambda: _build(model, image).place(Hardware(hardware.device, hardware.bf16)))

        @torch.no_grad()
        def embed(part: Files) -> np.ndarray:
            return join(map(network().pool, read_views(network(), part)), len(part)).cpu().numpy()

        identity = digest([model.describe(), image.model_dump(mode="json"), hardware.bf16])
        return torch.from_numpy(cached_features(files, identity, embed, "The guide looks at the images"))


def _build(model: Backbone, image: Preprocessing) -> Network:
    spec = Spec(kind="classifier", backbone=model.backbone, options={}, classes=["any"], image=image, feature_size=None)
    try:
        with torch.random.fork_rng(devices=[]):  # the run draws the same numbers whether or not the cache is full
            return Network(spec, model)
    except UserError as error:
        raise UserError(
            f"The guide: {str(error).splitlines()[0]}\n"
            "Its keys are method.guide, method.guide_size and method.guide_weights. method.guide=null needs none"
        ) from None
