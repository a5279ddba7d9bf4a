"""Choosing the device and the precision, and setting up the process. Only entry points call this."""

import ctypes
import logging
import platform
import re
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from fbaug.errors import UserError
from fbaug.system import gpus
from fbaug.system.precision import mixed_precision

log = logging.getLogger(__name__)

MAX_PIXELS = 250_000_000
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool = False
    compiles: bool = False  # backbones run through `torch.compile`

    def autocast(self) -> AbstractContextManager[Any]:
        return mixed_precision(self.device) if self.bf16 else nullcontext()

    def describe(self) -> dict[str, Any]:
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else _processor()
        precision = "bf16" if self.bf16 else "fp32"
        place = {"type": self.device.type, "name": name, "threads": torch.get_num_threads()}
        return place | {"precision": precision, "compiled": self.compiles}


def tune_process() -> None:
    """Process-wide settings for speed and limits."""
    if platform.libc_ver()[0] == "glibc":
        # Keep freed blocks. Handing each activation back to the system and faulting it in again slows a CPU step.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    torch.backends.cudnn.benchmark = True
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow warns above this, and refuses above twice this
    warnings.simplefilter("ignore", Image.DecompressionBombWarning)


@contextmanager
def claim(
    device: str = "auto", precision: str = "auto", suits_cpu: bool = True, compiles: bool = False
) -> Iterator[Hardware]:
    """`auto` is the GPU with the most memory to spare, or else the CPU; and bf16 where the device has it built in.

    If there is a GPU that torch cannot use, `auto` goes on with the CPU only for work that `suits_cpu`.
    `compiles` takes effect on a GPU alone.
    """
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise UserError(f"device must be auto, cpu, cuda or cuda:N, not {device!r}")
    count = 0 if device == "cpu" else torch.cuda.device_count()
    named = [int(device.partition(":")[2])] if ":" in device else []
    if device.startswith("cuda") and max(named, default=0) >= count:
        raise UserError(f"device={device} was asked for, and torch sees {count} GPUs")

    with ExitStack() as stack:
        try:
            index = stack.enter_context(gpus.working_gpu(named or list(range(count)))) if count else None
        except gpus.UnusableGpu as error:
            if device != "auto" or not suits_cpu:
                raise UserError(f"{error}\nTo run on the CPU instead, pass device=cpu.") from None
            log.warning("%s\nGoing on with the CPU.", error)
            index = None
        if index is None:
            capabilities = torch.cpu.get_capabilities()
            place, native = torch.device("cpu"), capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
        else:
            place, native = torch.device("cuda", index), torch.cuda.is_bf16_supported(including_emulation=False)
        bf16 = precision == "bf16" or (precision == "auto" and bool(native))
        yield Hardware(place, bf16, compiles and place.type == "cuda")


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    name = match[1] if match else platform.processor() or platform.machine()
    return f"{name} ({torch.backends.cpu.get_cpu_capability()})"
