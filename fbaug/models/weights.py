"""Reading files of weights, and loading them into a network completely or not at all."""

import argparse
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from fbaug.errors import UserError, cause_of, refuse_all, some

Weights = dict[str, Tensor]

AVERAGED = ("state_dict_ema.", "model_ema.")  # where timm's training script keeps the weights that it scores


def check_whole(path: Path, advice: str) -> None:
    """torch's files are zip archives, and torch does not look at their checksums. This does."""
    try:
        with zipfile.ZipFile(path) as archive:
            damaged = archive.testzip()
    except zipfile.BadZipFile as error:
        raise UserError(f"{path} is damaged ({error}). {advice}") from None
    if damaged:
        raise UserError(f"{path} is damaged: the checksum of its part {damaged} is wrong. {advice}")


def read_weights(path: Path) -> Weights:
    """Every tensor of a checkpoint, under dotted keys."""
    return _tensors_in(read_checkpoint(path))


def read_checkpoint(path: Path) -> Any:
    """The tensors and plain values of a safetensors file or a torch checkpoint. No code in it is run."""
    if zipfile.is_zipfile(path):
        check_whole(path, "Get the file again")
    elif path.suffix != ".safetensors":
        raise UserError(
            f"{path} is damaged, or is in the format of torch before 1.6, which cannot be read without running code. "
            "If you trust it, save it again: torch.save(torch.load(FILE, weights_only=False), NEW_FILE)"
        )
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        with torch.serialization.safe_globals([argparse.Namespace]):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # each loader has its own errors for a foreign file
        raise UserError(
            f"{path} is damaged, or holds more than tensors and plain values ({cause_of(error)[:80]}). "
            "Save the weights alone: torch.save(model.state_dict(), FILE)"
        ) from None


def _tensors_in(content: Any, prefix: str = "") -> Weights:
    if isinstance(content, Tensor):
        return {prefix.removesuffix("."): content}
    parts = content.items() if isinstance(content, Mapping) else ()
    return {name: tensor for key, part in parts for name, tensor in _tensors_in(part, f"{prefix}{key}.").items()}


def load_completely(
    network: nn.Module,
    stored: Weights,
    path: Path,
    title: str,
    convert: Callable[[Weights], Weights] = dict,
    heads: Sequence[str] = (),
) -> None:
    """Load every tensor of `network`, from under whichever prefix `stored` has them, or refuse the file.

    `convert` renames the keys of another library's layout. `heads` are the layers that the network does without.
    """
    wanted = {name: tensor for name, tensor in network.state_dict().items() if "num_batches_tracked" not in name}
    readings = _readings(stored, wanted, convert)
    most = max(len(wanted.keys() & tensors.keys()) for tensors in readings.values())
    best = [prefix for prefix, tensors in readings.items() if len(wanted.keys() & tensors.keys()) == most]
    best = [prefix for prefix in best if prefix.startswith(AVERAGED)] or best
    tensors = readings[best[0]]

    missing = [name for name in wanted if name not in tensors]
    refuse_all(f"{path} holds {some(stored, 2) or 'no tensors'}, and lacks these tensors of {title}", missing, 5)
    if any(not torch.equal(readings[prefix][name], tensors[name]) for prefix in best[1:] for name in wanted):
        raise UserError(f"{path} holds several {title} networks, under {some(best)}; save the one that you want alone")
    reshaped = [
        f"{name}: {tuple(tensors[name].shape)}, not {tuple(tensor.shape)}"
        for name, tensor in wanted.items()
        if tensors[name].shape != tensor.shape
    ]
    refuse_all(f"{path} has other shapes than {title}", reshaped, 5)
    stages = {name.partition(".")[0] for name in wanted}
    known = {*network.state_dict(), *dict(network.named_buffers())}
    surplus = [
        name
        for name in tensors
        if name.partition(".")[0] in stages and name not in known and not name.startswith(tuple(heads))
    ]
    refuse_all(f"{path} is of a larger network than {title}, which has no place for these tensors", surplus, 5)
    network.load_state_dict({name: tensors[name] for name in wanted}, strict=False)


def _readings(stored: Weights, wanted: Weights, convert: Callable[[Weights], Weights]) -> dict[str, Weights]:
    """The tensors as they are, and as they are without each prefix that a wrapper or a trainer may have added."""
    anchors = list(wanted)[:: max(1, len(wanted) // 8)]
    prefixes = {name.removesuffix(anchor) for name in stored for anchor in anchors if name.endswith(f".{anchor}")}
    prefixes |= {"", "model.", "state_dict."}
    readings: dict[str, Weights] = {}
    for prefix in sorted(prefixes):
        tensors = {name.removeprefix(prefix): tensor for name, tensor in stored.items() if name.startswith(prefix)}
        try:
            readings[prefix] = convert(tensors)
        except Exception:  # under a wrong prefix, `convert` meets keys that it does not expect
            readings[prefix] = tensors
    return readings
