"""SAM 2 (Ravi et al., 2024), prompted with one box around nearly the whole image."""

from typing import Self

import torch
import torch.nn.functional as F
from pydantic import model_validator
from torch import Tensor, nn

from fbaug.errors import UserError, cause_of, refuse_all
from fbaug.images.pictures import Size
from fbaug.masks.published import PUBLISHED, PublishedSegmenter
from fbaug.system import extras
from fbaug.transforms.pixels import Normalize

BOX = (0.05, 0.02, 0.95, 0.98)  # left, top, right, bottom, as shares of the image


class Sam2Scores(nn.Module):
    """uint8 (N, 3, H, W) at `size` -> scores (N, 1, H/4, W/4), positive on the foreground."""

    def __init__(self, weights: str, size: Size) -> None:
        super().__init__()
        import transformers  # takes seconds, so only when masks are missing

        transformers.logging.set_verbosity_error()  # the checkpoint also holds the video model, and says so
        height, width = size
        try:
            config = transformers.Sam2Config.from_pretrained(weights)
            config.prompt_encoder_config.image_size = height
            config.vision_config.backbone_feature_sizes = [[height // step, width // step] for step in (4, 8, 16)]
            self.model, loading = transformers.Sam2Model.from_pretrained(
                weights, config=config, output_loading_info=True
            )
        except Exception as error:  # it passes on whatever the Hub client or a damaged file raises
            raise UserError(
                f"Could not load SAM 2 from {weights!r}: {cause_of(error)}\n"
                "Give a folder with the model (masks.weights=DIR, --weights DIR), or masks that exist (masks.root=DIR)."
            ) from None
        refuse_all(f"{weights} lacks these tensors of SAM 2", sorted(loading["missing_keys"]), 5)
        self.model.prompt_encoder.image_embedding_size = (height // 16, width // 16)
        self.normalize = Normalize()
        self.box = nn.Buffer(torch.tensor(BOX) * height)  # the prompt encoder divides both axes by `image_size`

    def forward(self, images: Tensor) -> Tensor:
        boxes = self.box.expand(len(images), 1, 4)
        scores = self.model(pixel_values=self.normalize(images), input_boxes=boxes, multimask_output=False).pred_masks
        # Below its native 1,024 px the decoder leaves a checkerboard in the scores; a 3×3 mean removes it.
        return F.avg_pool2d(scores[:, 0].float(), 3, stride=1, padding=1, count_include_pad=False)


class Sam2Segmenter(PublishedSegmenter):
    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(side % 32 for side in self.size):
            raise UserError(f"SAM 2 needs a size that 32 divides, not {self.size}")
        return self

    @property
    def variant(self) -> str:
        return "sam2"

    def build(self) -> Sam2Scores:
        extras.require("sam2")
        return Sam2Scores(self.weights.as_posix() if self.weights else PUBLISHED["sam2"].name, self.size)
