"""A network as ONNX, with its preprocessing inside."""

import json
import logging
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fbaug.errors import UserError
from fbaug.models.network import Network
from fbaug.system.storage import atomic
from fbaug.transforms import center_view

TOLERANCE = 2e-3  # on probabilities, or on the entries of a unit feature


class Pipeline(nn.Module):
    """Upright RGB uint8 images (N, H, W, 3) of any size -> class probabilities, or ReID features."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        image = self.network.spec.image
        resized = F.interpolate(
            images.permute(0, 3, 1, 2).float(), image.resize, mode=image.interpolation, antialias=True
        )
        view = center_view(resized.clamp(0, 255) / 255, image.crop)
        return self.network.describe(view) if self.network.spec.kind == "reid" else self.network(view)[1].softmax(dim=1)


def export(network: Network, output: Path) -> float:
    """Write the file if onnxruntime agrees with torch, and return their largest difference."""
    pipeline = Pipeline(network).eval()
    rng = np.random.default_rng(0)

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # the exporter's notes on its own internals
        try:
            program = torch.onnx.export(
                pipeline,
                (_picture(rng, 2, 300, 200),),
                input_names=["images"],
                output_names=["features" if network.spec.kind == "reid" else "probabilities"],
                dynamic_shapes=[{0: "batch", 1: "height", 2: "width"}],
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            raise UserError(f"torch cannot export {network.spec.backbone}: {str(error).splitlines()[0]}") from None
    assert program is not None
    program.model.metadata_props["classes"] = json.dumps(network.spec.classes)

    with atomic(output) as partial:
        program.save(partial, external_data=False)
        session = onnxruntime.InferenceSession(partial, providers=["CPUExecutionProvider"])
        with torch.no_grad():
            trials = (_picture(rng, *shape) for shape in ((1, 480, 640), (3, 50, 37)))
            gap = max(np.abs(session.run(None, {"images": x.numpy()})[0] - pipeline(x).numpy()).max() for x in trials)
        if not gap <= TOLERANCE:
            raise UserError(f"onnxruntime's results differ from torch's by {gap:.2g}, so nothing was written")
    return float(gap)


def _picture(rng: np.random.Generator, count: int, height: int, width: int) -> Tensor:
    """Random blocks, which outlast a resize as plain noise would not."""
    blocks = rng.integers(256, size=(count, 7, 7, 3), dtype=np.uint8)
    return torch.from_numpy(
        np.ascontiguousarray(blocks[:, np.arange(height) * 7 // height][:, :, np.arange(width) * 7 // width])
    )
