"""Checkpoint and model files: tensors and plain types only, with a kind and a format number."""

import io
import zipfile
from pathlib import Path
from typing import Any

import torch

from fbaug.errors import UserError
from fbaug.models.weights import check_whole
from fbaug.system.storage import atomic

FORMAT = 1
MODEL_FILE = "model.pt"
ADVICE = {
    "model": "If it is a run's, delete that run's record.json; the same command then makes the model again",
    "checkpoint": "Delete it, and the same command trains this run from the start",
}


def save_tensors(path: Path, kind: str, content: dict[str, Any]) -> None:
    write_torch_file(path, {"kind": kind, "format": FORMAT, **content})


def write_torch_file(path: Path, content: Any) -> None:
    # Through memory: torch's own writer hides a full disk behind an obscure error, and stores the file's name.
    buffer = io.BytesIO()
    torch.save(content, buffer)
    with atomic(path) as partial:
        partial.write_bytes(buffer.getbuffer())


def load_tensors(path: Path, kind: str) -> dict[str, Any]:
    if not zipfile.is_zipfile(path):
        raise UserError(f"{path} is damaged, or not an fbaug {kind}. {ADVICE[kind]}")
    check_whole(path, ADVICE[kind])
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a foreign file can raise nearly anything
        raise UserError(f"{path} is not an fbaug {kind} ({type(error).__name__})") from None
    if not isinstance(content, dict) or content.get("kind") != kind:
        raise UserError(f"{path} is not an fbaug {kind}")
    if (version := content.get("format")) != FORMAT:
        raise UserError(f"{path} has format {version}, and this fbaug reads format {FORMAT}; upgrade fbaug")
    return content
