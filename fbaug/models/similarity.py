"""Inner products of many features with many others, in chunks that bound the memory."""

from collections.abc import Iterator

import torch.nn.functional as F
from torch import Tensor

from fbaug.system.joining import join_each

CHUNK_SCORES = 1 << 25  # pairs held at once
CHUNK_QUERIES = 256


def products(queries: Tensor, gallery: Tensor) -> Iterator[Tensor]:
    """`queries @ gallery.T`, a few rows at a time."""
    step = max(1, min(CHUNK_QUERIES, CHUNK_SCORES // len(gallery)))
    for some in queries.split(step):
        yield _by_convolution(some, gallery) if some.is_cpu else some @ gallery.T


def nearest(queries: Tensor, gallery: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The `count` largest products of each query, and their rows in the gallery; both (Q, count), best first."""
    scores, rows = join_each((chunk.topk(count) for chunk in products(queries, gallery)), len(queries))
    return scores, rows


def _by_convolution(queries: Tensor, gallery: Tensor) -> Tensor:
    """On AMD processors torch's convolution multiplies matrices nearly twice as fast as its BLAS."""
    pixels = queries[None, :, None].permute(0, 3, 1, 2)  # (1, D, Q, 1), channels last
    return F.conv2d(pixels, gallery[:, :, None, None])[0, :, :, 0].T.contiguous()
