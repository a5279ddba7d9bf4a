"""Running a backbone in bf16."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


@contextmanager
def mixed_precision(device: torch.device) -> Iterator[None]:
    trains_on_cpu = device.type == "cpu" and torch.is_grad_enabled()
    with torch.autocast(device.type, torch.bfloat16), _DepthwiseInFp32() if trains_on_cpu else nullcontext():
        yield


class _DepthwiseInFp32(TorchFunctionMode):
    """On the CPU, the gradients of a 5×5 or strided depthwise convolution take many times longer in bf16."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if function is torch.conv2d and len(args) > 1 and args[1].shape[1] == 1:  # each filter reads one channel
            with torch.autocast("cpu", enabled=False):
                return function(args[0].float(), *args[1:], **kwargs or {}).bfloat16()
        return function(*args, **kwargs or {})
