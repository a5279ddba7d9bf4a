"""The network of both trainers, and the file that carries it with its classes and preprocessing."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Self

import torch
from pydantic import model_validator
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

from fbaug.data.cache import Pixels
from fbaug.errors import UserError, cause_of
from fbaug.models.backbones import Backbone, create_backbone, keep_gradients_channels_last, undilate
from fbaug.models.files import ADVICE, MODEL_FILE, load_tensors, save_tensors
from fbaug.models.heads import CosineClassifier, generalised_mean
from fbaug.settings import ImageSize, Settings
from fbaug.system.compiling import compiled
from fbaug.system.hardware import Hardware
from fbaug.system.joining import join, join_each
from fbaug.transforms import center_view
from fbaug.transforms.pixels import Normalize

CPU_BATCH = 32
GPU_BATCH_PIXELS = 128 * 224 * 224  # fits 6 GB, with EfficientNet-B4 in fp32 too


class Preprocessing(Settings):
    """Images are resized to `resize`, whatever their shape, and the network sees a `crop` of that."""

    resize: ImageSize
    crop: ImageSize
    interpolation: Literal["bilinear", "bicubic"]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.crop[0] > self.resize[0] or self.crop[1] > self.resize[1]:
            raise UserError(f"crop {self.crop} does not fit into resize {self.resize}")
        return self


class Spec(Settings):
    """All that it takes to rebuild a network and feed it."""

    kind: Literal["classifier", "reid"]
    backbone: str
    options: dict[str, Any]
    classes: list[str]
    image: Preprocessing
    feature_size: int | None  # None: no bottleneck, so the feature is as wide as what is pooled
    feature_norm: bool = True  # a BatchNorm on the feature, which an imported classifier usually lacks
    dropout: float = 0.0
    weight_norm: bool = False
    bias: bool = True  # of a linear classifier
    dilate: bool = True  # timm dilates what follows a stride that `output_stride` removed
    pool_power: float = 1.0  # of `generalised_mean`; at 1 the backbone pools in its own way
    cosine: bool = False  # a `CosineClassifier` instead of a linear one


class Network(nn.Module):
    """Backbone -> Linear -> BatchNorm (the feature) -> classifier. Takes uint8 or 0–1 float images (N, 3, H, W)."""

    def __init__(self, spec: Spec, start: Backbone | None = None) -> None:
        super().__init__()
        self.spec = spec
        self.hardware = Hardware(torch.device("cpu"))
        self.backbone, width = _create_backbone(spec, start)
        self.normalize = Normalize(self.backbone.pretrained_cfg["mean"], self.backbone.pretrained_cfg["std"])
        self.feature_size = spec.feature_size or width
        self.bottleneck = nn.Linear(width, spec.feature_size) if spec.feature_size else nn.Identity()
        self.norm = nn.BatchNorm1d(self.feature_size) if spec.feature_norm else nn.Identity()
        self.dropout = nn.Dropout(spec.dropout)
        shape = self.feature_size, len(spec.classes)
        self.classifier = CosineClassifier(*shape) if spec.cosine else nn.Linear(*shape, bias=spec.bias)
        if spec.weight_norm:
            weight_norm(self.classifier, dim=0)
        self.train()

    def place(self, hardware: Hardware) -> Self:
        self.hardware = hardware
        return self.to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Features (N, D) and logits (N, classes)."""
        features = self.embed(images)
        return features, self.logits(features)

    def pool(self, images: Tensor) -> Tensor:
        """The backbone's output, in float32. Only the backbone runs in mixed precision."""
        is_whole_batch = self.training or len(images) == self.inference_batch  # each shape is compiled anew
        run = compiled(_run_backbone) if self.hardware.compiles and is_whole_batch else _run_backbone
        is_pooled = self.spec.pool_power == 1
        with self.hardware.autocast():
            output = run(self.backbone, self.normalize, images, is_pooled).to(torch.float32, copy=True)
        return output if is_pooled else generalised_mean(output, self.spec.pool_power)

    def embed(self, images: Tensor) -> Tensor:
        return self.norm(self.bottleneck(self.pool(images)))

    def logits(self, features: Tensor) -> Tensor:
        return self.classifier(self.dropout(features))

    def describe(self, images: Tensor) -> Tensor:
        """The feature that images are matched by: those of an image and its mirror, summed and normalised."""
        return nn.functional.normalize(self.embed(images) + self.embed(images.flip(-1)))

    @property
    def inference_batch(self) -> int:
        height, width = self.spec.image.crop
        return CPU_BATCH if self.hardware.device.type == "cpu" else max(1, GPU_BATCH_PIXELS // (height * width))

    def test_views(self, pixels: Pixels, rows: Tensor | None = None) -> Iterator[Tensor]:
        """Put the network in eval mode, and yield batches of the test view of `rows`, by default all."""
        self.eval()
        rows = torch.arange(len(pixels)) if rows is None else rows
        for batch in rows.split(self.inference_batch):
            yield center_view(pixels[batch], self.spec.image.crop)

    @torch.no_grad()
    def classify(self, pixels: Pixels, rows: Tensor | None = None) -> Tensor:
        """The predicted class of each image, on the host."""
        classes = (self(images)[1].argmax(1) for images in self.test_views(pixels, rows))
        return join(classes, len(pixels if rows is None else rows)).cpu()

    @torch.no_grad()
    def outputs(self, pixels: Pixels, rows: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The features and logits of the test view of each image, on the device."""
        features, logits = join_each(map(self, self.test_views(pixels, rows)), len(pixels if rows is None else rows))
        return features, logits

    def save(self, path: Path) -> None:
        weights = {name: value.cpu() for name, value in self.state_dict().items()}
        scaling = {"mean": self.normalize.mean.flatten().tolist(), "std": self.normalize.std.flatten().tolist()}
        save_tensors(path, "model", {"spec": self.spec.model_dump(mode="json"), **scaling, "weights": weights})

    @classmethod
    def load(cls, path: Path) -> Network:
        """Open a model file, or the one in a run's folder."""
        file = model_file(path)
        stored = load_tensors(file, "model")
        try:
            network = cls(Spec.model_validate(stored["spec"]))
            network.normalize = Normalize(stored["mean"], stored["std"])
            network.load_state_dict(stored["weights"])
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise UserError(f"{file} is not a whole fbaug model ({cause_of(error)}). {ADVICE['model']}") from None
        return network.eval()


def model_file(path: Path) -> Path:
    file = path / MODEL_FILE if path.is_dir() else path
    if not file.is_file():
        raise UserError(f"There is no model {file}; give the {MODEL_FILE} that a run printed when it ended")
    return file


def _run_backbone(backbone: Any, normalize: Normalize, images: Tensor, is_pooled: bool) -> Tensor:
    inputs = normalize(images)
    return backbone(inputs) if is_pooled else backbone.forward_features(inputs)


def _create_backbone(spec: Spec, start: Backbone | None) -> tuple[Any, int]:
    """The timm model without its classifier, and the width of what is pooled from it."""
    backbone = create_backbone(spec.backbone, spec.options, spec.image.crop, start)
    keep_gradients_channels_last(backbone)
    if not spec.dilate:
        undilate(backbone)
    forward = backbone.eval() if spec.pool_power == 1 else backbone.eval().forward_features
    try:
        with torch.no_grad():
            output = forward(torch.zeros(1, 3, *spec.image.crop))
    except (RuntimeError, AssertionError) as error:
        raise UserError(
            f"{spec.backbone} cannot take images of {spec.image.crop}; change image.crop ({error})"
        ) from None
    if spec.pool_power != 1 and (output.ndim != 4 or output.shape[1] != backbone.num_features):
        raise UserError(f"{spec.backbone} gives no feature map (N, C, H, W); set train.pool_power=1")
    return backbone, output.shape[1]
