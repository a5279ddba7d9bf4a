"""Finding a GPU that works and has memory to spare."""

import itertools
import platform
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import torch
from filelock import FileLock, Timeout

from fbaug.errors import UserError, cause_of
from fbaug.system.storage import cache_dir, locked

OUT_OF_MEMORY = re.compile(r"out of memory|cudaMalloc|ALLOC_FAILED|alloc fail|failed to cudaHostAlloc")  # torch, FAISS
OTHER_BUILD = (
    "Drivers before 580, and cards before Turing such as the V100, need torch's build for CUDA 12.6:\n"
    "  pip install --force-reinstall torch torchvision --index-url https://download.pytorch.org/whl/cu126"
)


class UnusableGpu(Exception):
    """torch counts the GPU, and cannot run on it."""


@contextmanager
def working_gpu(candidates: Sequence[int]) -> Iterator[int]:
    """Make the best of `candidates` that runs a kernel the current device."""
    remaining = list(candidates)
    while True:
        with roomiest(remaining) as index:
            fault = _try_kernel(index)
            if not fault:
                with _in_use(index):
                    yield index
                return
        remaining.remove(index)
        if not remaining:
            advice = "" if OUT_OF_MEMORY.search(fault) else f"\n{OTHER_BUILD}"
            raise UnusableGpu(f"torch {torch.__version__} cannot use GPU {index} ({fault}).{advice}")


def _try_kernel(index: int) -> str | None:
    """What goes wrong, if anything. torch counts a GPU even if the driver is too old, or it has no code for it."""
    try:
        with warnings.catch_warnings(action="ignore"):  # they say the same as the error, at length
            torch.ones(1, device=torch.device("cuda", index)).add_(1).item()
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        return cause_of(error)
    return None


@contextmanager
def _in_use(index: int) -> Iterator[None]:
    torch.backends.cudnn.allow_tf32 = False  # so that fp32 means fp32, in a record and for U²-Net
    with torch.cuda.device(index):
        try:
            yield
        except RuntimeError as error:
            if not OUT_OF_MEMORY.search(str(error)):
                raise
            raise UserError(
                f"GPU {index} ran out of memory. Run fewer jobs on it, use a smaller batch_size or image, "
                "or pass device=cpu"
            ) from None
        finally:
            torch.cuda.empty_cache()


@contextmanager
def roomiest(candidates: Sequence[int]) -> Iterator[int]:
    """The GPU with the most free memory, shared out among the jobs that have chosen it and may not have begun yet."""
    if len(candidates) == 1:
        yield candidates[0]
        return
    free = {index: _free_bytes(index) for index in candidates}
    folder = cache_dir() / "gpus" / platform.node()
    with ExitStack() as held:
        chosen = max(candidates, key=lambda index: free[index])
        with suppress(OSError), locked(folder / "choice"):  # a cache that cannot be written has no seats
            seats = {index: _first_free_seat(f"{folder}/{index}") for index in candidates}
            chosen = max(candidates, key=lambda index: free[index] / (1 + seats[index]))
            held.enter_context(FileLock(f"{folder}/{chosen}-{seats[chosen]}.lock"))
        yield chosen


def _first_free_seat(gpu: str) -> int:
    """Each job holds a numbered lock on its GPU."""
    for seat in itertools.count():
        with suppress(Timeout), FileLock(f"{gpu}-{seat}.lock").acquire(blocking=False):
            break
    return seat


def _free_bytes(index: int) -> int:
    """Asks the driver's management library, since asking CUDA would itself take memory on every GPU."""
    try:
        return torch.cuda.get_device_properties(index).total_memory - torch.cuda.device_memory_used(index)
    except Exception:  # NVML has errors of its own. If the GPU does not work, the kernel that is tried next says why
        return 1
