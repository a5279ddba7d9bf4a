"""The packages that only some users need. `pyproject.toml` groups them into extras."""

from importlib.util import find_spec

from fbaug.errors import UserError

EXTRAS = {
    "faiss": ("adapt.search=faiss", ["faiss"]),
    "wandb": ("logger=wandb", ["wandb"]),
    "onnx": ("Exporting to ONNX", ["onnx", "onnxscript", "onnxruntime"]),
    "sam2": ("Predicting masks with SAM 2", ["transformers"]),
    "slurm": ("hydra/launcher=slurm", ["submitit"]),
}


def is_installed(extra: str) -> bool:
    return all(find_spec(module) for module in EXTRAS[extra][1])


def missing(extra: str) -> UserError:
    return UserError(f"{EXTRAS[extra][0]} needs the extra {extra}. In fbaug's folder, run: pip install '.[{extra}]'")


def require(extra: str) -> None:
    if not is_installed(extra):
        raise missing(extra)
