"""Nearest neighbours by inner product: unit queries (N, D) and a bank (M, D) -> rows of the bank (N, k)."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from fbaug.errors import UserError
from fbaug.system import extras

Search = Callable[[Tensor, Tensor, int], Tensor]

FAISS_GENERATIONS = range(7, 10)  # its wheel has code for sm_70 to sm_90
FAISS_SCRATCH_BYTES = 64 << 20  # a step's distances take 8 MiB; FAISS's own default is 1.5 GiB
FAISS_PINNED_BYTES = 0  # it stages nothing through the host


def torch_search(queries: Tensor, bank: Tensor, k: int) -> Tensor:
    return (queries @ bank.T).topk(k).indices


def faiss_search(queries: Tensor, bank: Tensor, k: int) -> Tensor:
    """On the GPU, with tensors that never leave it, if FAISS was built for one. On the CPU otherwise."""
    faiss = _faiss()
    metric = faiss.METRIC_INNER_PRODUCT
    if queries.is_cuda and _gpu_resources() is not None:
        if torch.cuda.get_device_capability(queries.device)[0] not in FAISS_GENERATIONS:
            return torch_search(queries, bank, k)
        return faiss.knn_gpu(_gpu_resources(), queries, bank, k, metric=metric, device=queries.device.index)[1]
    return torch.from_numpy(faiss.knn(queries.cpu().numpy(), bank.cpu().numpy(), k, metric)[1]).to(queries.device)


def get_search(name: str) -> Search:
    """`auto` is FAISS if it is installed."""
    is_safe = sys.platform == "linux"  # elsewhere, FAISS's and torch's OpenMP runtimes abort the process
    if name == "torch" or not is_safe or not extras.is_installed("faiss"):
        return torch_search
    _faiss()  # fail before the first step
    return faiss_search


@cache
def _faiss() -> Any:
    try:
        import faiss
    except (ImportError, RuntimeError) as error:  # the latter when an NVIDIA wheel is missing
        raise UserError(f"FAISS did not load ({error}). adapt.search=torch finds the same neighbours") from None
    return faiss


@cache
def _gpu_resources() -> Any:
    """One for the process."""
    if not _faiss().get_num_gpus():
        return None
    import faiss.contrib.torch_utils  # lets FAISS take tensors, on torch's current stream

    resources = faiss.StandardGpuResources()
    resources.setTempMemory(FAISS_SCRATCH_BYTES)
    resources.setPinnedMemory(FAISS_PINNED_BYTES)
    return resources
