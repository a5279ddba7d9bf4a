"""Checkpoint and model files: tensors and plain types only, with a kind and a format number."""

import io
from pathlib import Path
from typing import Any

import torch

from fbaug.errors import UserError
from fbaug.storage import atomic

FORMAT = 1


def save_tensors(path: Path, kind: str, content: dict[str, Any]) -> None:
    # Through memory: torch's own writer hides a full disk behind an obscure error, and stores the file's name.
    buffer = io.BytesIO()
    torch.save({"kind": kind, "format": FORMAT, **content}, buffer)
    with atomic(path) as partial:
        partial.write_bytes(buffer.getbuffer())


def load_tensors(path: Path, kind: str) -> dict[str, Any]:
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a foreign or damaged file can raise nearly anything
        raise UserError(f"{path} is damaged, or not an fbaug {kind} ({type(error).__name__})") from None
    if not isinstance(content, dict) or content.get("kind") != kind:
        raise UserError(f"{path} is not an fbaug {kind}")
    if content["format"] != FORMAT:
        raise UserError(f"{path} has format {content['format']}, and this fbaug reads format {FORMAT}; upgrade fbaug")
    return content
