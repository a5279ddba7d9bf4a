"""The arms, methods and segmenters that a config names in its `_target_`. They may be the user's own."""

import inspect
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from fbaug.errors import UserError, cause_of
from fbaug.system.storage import digest, file_digest

TARGET = "_target_"
KNOWN_PACKAGES = {"fbaug", "adacontrast", "reid", "torch", "torchvision"}  # each record states their versions


@contextmanager
def own_modules(folders: Iterable[str | Path]) -> Iterator[None]:
    """Let a `_target_` name a module in one of these folders. They come last, so that they hide no library."""
    before = list(sys.path)
    sys.path.extend(str(Path(folder).resolve()) for folder in folders)
    try:
        yield
    finally:
        sys.path[:] = before


def locate(target: object) -> Any:
    """The class or function that `module.name` stands for."""
    module_name, _, name = str(target).rpartition(".")
    if not module_name:
        raise UserError(f"its file needs a {TARGET} such as my_module.MyClass" + f", not {target}" * bool(target))
    try:
        module = import_module(module_name)
    except ModuleNotFoundError as error:
        raise UserError(
            f"Could not import {target} ({cause_of(error)}). "
            "Your own modules are looked for in the folder of --config-dir and in the current folder"
        ) from None
    if not hasattr(module, name):
        raise UserError(f"{module.__file__} has no {name}")
    return getattr(module, name)


def locate_subclass(target: object, base: type) -> Any:
    found = locate(target)
    if not (inspect.isclass(found) and issubclass(found, base)):
        raise UserError(f"{target} must be a subclass of {base.__module__}.{base.__name__}")
    return found


def arguments(config: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of a config beside its `_target_`."""
    return {key: value for key, value in config.items() if key != TARGET}


def fingerprint(config: Mapping[str, Any]) -> str:
    """Changes with the user's code behind each `_target_` of a config, and with each file that a value names.

    It is part of a run's identity, so an edited arm never takes the result of its earlier self.
    """
    parts = []
    for key, value in _leaves(config):
        if key == TARGET:
            own_files = _own_files(import_module(value.rpartition(".")[0]), set())
            parts += [value.rpartition(".")[2], *sorted(map(file_digest, own_files))]
        elif isinstance(value, str | Path) and os.path.isfile(value):
            parts.append(file_digest(Path(value)))
    return digest(parts)


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for name in sorted(value):
            yield from _leaves(value[name], name)
    elif isinstance(value, list | tuple):
        for entry in value:
            yield from _leaves(entry, key)
    else:
        yield key, value


def _own_files(module: ModuleType, found: set[Path]) -> set[Path]:
    """The file of a user's module, and those of the modules that it imports and that are not installed libraries."""
    file = getattr(module, "__file__", None)
    if not file or module.__name__.partition(".")[0] in KNOWN_PACKAGES or Path(file) in found:
        return found
    found.add(Path(file))
    for value in list(vars(module).values()):
        imported = inspect.getmodule(value)
        if imported and not _is_library(imported):
            _own_files(imported, found)
    return found


def _is_library(module: ModuleType) -> bool:
    is_standard = module.__name__.partition(".")[0] in sys.stdlib_module_names
    return is_standard or "-packages" in (getattr(module, "__file__", None) or "")  # site-packages or dist-packages
