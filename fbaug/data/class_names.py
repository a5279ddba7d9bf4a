"""The names of a model's outputs, in their order, from a file or a folder."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from fbaug.data.folders import subfolders
from fbaug.data.names import split_named
from fbaug.errors import UserError, refuse_all, some


def read_class_names(path: Path) -> list[str]:
    """From class folders, a text file with a name on each line, or a JSON list or mapping."""
    if path.is_dir():
        return _of_folders(path)
    try:
        text = path.read_text(encoding="utf-8-sig")
        names = _of_json(json.loads(text)) if path.suffix.lower() == ".json" else text.splitlines()
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except ValueError, TypeError, KeyError, AttributeError:
        raise UserError(f"{path} must hold a list of names, or a mapping between names and numbers from 0") from None
    names = [name.strip() for name in names if name.strip()]
    refuse_all(f"{path} names these classes twice", [name for name, count in Counter(names).items() if count > 1], 5)
    return names


def _of_json(content: Any) -> list[str]:
    if isinstance(content, list):
        return [str(name) for name in content]
    if all(isinstance(number, int) for number in content.values()):  # as ImageFolder's class_to_idx
        by_number = {number: name for name, number in content.items()}
    else:
        by_number = {int(number): name for number, name in content.items()}
    return [str(by_number[number]) for number in range(len(content))]


def _of_folders(root: Path) -> list[str]:
    """In the order that torchvision and timm give them, if the two agree."""
    names = sorted(folder.name for folder in subfolders(root))
    if splits := [name for name in names if split_named(name) == "train" and subfolders(root / name)]:
        raise UserError(f"{root} holds splits; give the class folders that the model learned from, {root / splits[0]}")
    natural = sorted(names, key=_naturally)
    if natural != names:
        raise UserError(
            f"torchvision numbers the folders of {root} as {some(names)}, and timm as {some(natural)}. "
            "Give a text file with a class on each line, in the model's order"
        )
    return names


def _naturally(name: str) -> list[Any]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name.lower())]
