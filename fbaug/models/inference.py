"""Running a network over image files."""

from collections.abc import Iterable, Iterator
from itertools import islice

import torch
from torch import Tensor

from fbaug.data.cache import read_resized
from fbaug.data.files import Files, read_all
from fbaug.models.network import Network
from fbaug.system.joining import join
from fbaug.system.progress import progress
from fbaug.transforms import center_view


def read_views(network: Network, files: Files) -> Iterator[Tensor]:
    """The batches that `network.test_views` gives, read straight from the files."""
    image = network.spec.image
    resized = read_all(lambda row: read_resized(files.path(row), image.resize, image.interpolation), range(len(files)))
    network.eval()
    while batch := list(islice(resized, network.inference_batch)):
        yield center_view(torch.stack(batch).to(network.hardware.device), image.crop)


def counted(batches: Iterable[Tensor], title: str, total: int) -> Iterator[Tensor]:
    """The batches, under a progress bar of their images."""
    with progress(None, title, total) as bar:
        for images in batches:
            yield images
            bar.update(len(images))


@torch.no_grad()
def describe(network: Network, batches: Iterable[Tensor], title: str, total: int) -> Tensor:
    """The unit features (total, D) by which the images are matched."""
    return join(map(network.describe, counted(batches, title, total)), total)
