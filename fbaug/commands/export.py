"""`fbaug export`."""

from pathlib import Path

from fbaug.commands.outputs import check_apart, new_file
from fbaug.errors import UserError
from fbaug.models.importing import write_like
from fbaug.models.network import Network, model_file
from fbaug.system import extras


def run(model: Path, output: Path | None, overwrite: bool, like: Path | None) -> None:
    if like:
        _as_checkpoint(
            model, like, output or model_file(model).with_name(f"{like.stem}_adapted{like.suffix}"), overwrite
        )
    else:
        _as_onnx(model, output, overwrite)


def _as_checkpoint(model: Path, like: Path, output: Path, overwrite: bool) -> None:
    if not like.is_file():
        raise UserError(f"The checkpoint {like} does not exist")
    check_apart(output, like, model_file(model))
    with new_file(output, like.suffix.lower(), overwrite):
        write_like(Network.load(model), like, output)
    print(f"{output}: these weights, under the keys of {like}")


def _as_onnx(model: Path, output: Path | None, overwrite: bool) -> None:
    extras.require("onnx")
    from fbaug.models.onnx import export

    output = output or model_file(model).with_suffix(".onnx")
    with new_file(output, ".onnx", overwrite):
        gap = export(Network.load(model), output)
    print(f"{output}: onnxruntime agrees with torch to {gap:.1g}")
