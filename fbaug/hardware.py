"""Choosing the device and the precision, and setting up the process. Only entry points call this."""

import ctypes
import itertools
import platform
import re
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from PIL import Image

from fbaug.errors import UserError
from fbaug.precision import mixed_precision
from fbaug.storage import cache_dir

MAX_PIXELS = 250_000_000
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool = False

    def autocast(self) -> AbstractContextManager[Any]:
        return mixed_precision(self.device) if self.bf16 else nullcontext()

    def describe(self) -> dict[str, Any]:
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else _processor()
        precision = "bf16" if self.bf16 else "fp32"
        return {"type": self.device.type, "name": name, "threads": torch.get_num_threads(), "precision": precision}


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
def claim(device: str = "auto", precision: str = "auto") -> Iterator[Hardware]:
    """`auto` is the GPU that the fewest jobs hold, or else the CPU; and bf16 where the device has it built in."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise UserError(f"device must be auto, cpu, cuda or cuda:N, not {device!r}")
    gpus = 0 if device == "cpu" else torch.cuda.device_count()
    if device.startswith("cuda") and int(device.partition(":")[2] or 0) >= gpus:
        raise UserError(f"device={device} was asked for, and torch sees {gpus} GPUs")
    if not gpus:
        capabilities = torch.cpu.get_capabilities()
        native = capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
        yield Hardware(torch.device("cpu"), precision == "bf16" or (precision == "auto" and bool(native)))
        return
    chosen = nullcontext(int(device.partition(":")[2])) if ":" in device else least_used(gpus)
    with chosen as index, torch.cuda.device(index):
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        try:
            yield Hardware(torch.device("cuda", index), precision == "bf16" or (precision == "auto" and native))
        except torch.OutOfMemoryError:
            raise UserError(
                f"GPU {index} ran out of memory; use a smaller batch_size or image, or fewer jobs"
            ) from None
        finally:
            torch.cuda.empty_cache()


@contextmanager
def least_used(gpus: int) -> Iterator[int]:
    """Hold the first free seat, counting one seat on each GPU before a second on any."""
    folder = cache_dir() / "gpus" / platform.node()
    folder.mkdir(parents=True, exist_ok=True)
    for seat in itertools.count():
        try:
            held = FileLock(folder / f"{seat}.lock").acquire(blocking=False)
        except Timeout:
            continue
        with held:
            yield seat % gpus
        return


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    name = match[1] if match else platform.processor() or platform.machine()
    return f"{name} ({torch.backends.cpu.get_cpu_capability()})"
