"""Nearest neighbours by inner product: unit queries (N, D) and a bank (M, D) -> rows of the bank (N, k)."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from fbaug.errors import UserError

Search = Callable[[Tensor, Tensor, int], Tensor]


def torch_search(queries: Tensor, bank: Tensor, k: int) -> Tensor:
    return (queries @ bank.T).topk(k).indices


def faiss_search(queries: Tensor, bank: Tensor, k: int) -> Tensor:
    """On the GPU, with tensors that never leave it, if FAISS was built for one. On the CPU otherwise."""
    faiss = _faiss()
    metric = faiss.METRIC_INNER_PRODUCT
    if queries.is_cuda and _gpu_resources() is not None:
        return faiss.knn_gpu(_gpu_resources(), queries, bank, k, metric=metric, device=queries.device.index)[1]
    return torch.from_numpy(faiss.knn(queries.cpu().numpy(), bank.cpu().numpy(), k, metric)[1]).to(queries.device)


def get_search(name: str) -> Search:
    if name == "torch":
        return torch_search
    _faiss()  # fail now, not after the source model is trained
    return faiss_search


@cache
def _faiss() -> Any:
    try:
        import faiss  # after torch: on macOS their OpenMP runtimes clash
    except (ImportError, RuntimeError) as error:  # the latter when an NVIDIA wheel is missing
        raise UserError(f"FAISS did not load ({error}). adapt.search=torch finds the same neighbours") from None
    return faiss


@cache
def _gpu_resources() -> Any:
    """One for the process, since each takes up to 1.5 GiB."""
    if not _faiss().get_num_gpus():
        return None
    import faiss.contrib.torch_utils  # lets FAISS take tensors, on torch's current stream

    return faiss.StandardGpuResources()
