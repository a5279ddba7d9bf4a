"""`torch.compile`, as `compile=true` uses it."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

VARIANTS = 64  # of one function. AdaContrast needs six, and the jobs of a sweep share a process


@cache
def compiled(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The function as CUDA graphs. Its result must be copied, since the next call overwrites it."""
    torch._dynamo.config.recompile_limit = VARIANTS
    return torch.compile(function, dynamic=False, mode="reduce-overhead")
