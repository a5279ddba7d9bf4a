"""Running a backbone in bf16, around the CPU's weak spots."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode


@contextmanager
def mixed_precision(device: torch.device) -> Iterator[None]:
    trains_on_cpu = device.type == "cpu" and torch.is_grad_enabled()
    with torch.autocast(device.type, torch.bfloat16), _SomeConvolutionsInFp32() if trains_on_cpu else nullcontext():
        yield


def _needs_fp32(input: Tensor, weight: Tensor, bias: Any = None, stride: Any = 1, *_: Any, **__: Any) -> bool:
    """Given the arguments of `conv2d`: whether oneDNN's bf16 gradients of it are slow or wrong."""
    is_depthwise = weight.shape[1] == 1  # the 5×5 and the strided ones take many times as long as in fp32
    is_narrow = input.shape[-1] < np.max(stride)  # the weights' gradient is wrong, and at times NaN (torch 2.14)
    return bool(is_depthwise or is_narrow)


class _SomeConvolutionsInFp32(TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if function is torch.conv2d and _needs_fp32(*args, **kwargs):
            with torch.autocast("cpu", enabled=False):
                return function(args[0].float(), *args[1:], **kwargs).bfloat16()
        return function(*args, **kwargs)
