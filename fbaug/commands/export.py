"""`fbaug export`."""

from pathlib import Path

from fbaug.commands.outputs import new_file
from fbaug.models.network import Network, model_file
from fbaug.system import extras


def run(model: Path, output: Path | None, overwrite: bool) -> None:
    extras.require("onnx")
    from fbaug.models.onnx import export

    output = output or model_file(model).with_suffix(".onnx")
    with new_file(output, ".onnx", overwrite):
        gap = export(Network.load(model), output)
    print(f"{output}: onnxruntime agrees with torch to {gap:.1g}")
