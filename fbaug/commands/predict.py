"""`fbaug predict`."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor

from fbaug.commands.outputs import new_file
from fbaug.data.cache import read_resized
from fbaug.data.files import read_all
from fbaug.data.folders import find_images
from fbaug.data.pairing import beside
from fbaug.models.network import Network
from fbaug.models.predictions import write_predictions
from fbaug.system.hardware import claim, tune_process
from fbaug.system.progress import progress
from fbaug.transforms import center_view


def run(model: Path, images: Path, output: Path | None, overwrite: bool, device: str) -> None:
    tune_process()
    files = find_images(images)
    output = output or beside(images, "predictions.csv")
    network = Network.load(model)
    image = network.spec.image

    def batches(device: torch.device) -> Iterator[Tensor]:
        resized = read_all(
            lambda row: read_resized(files.path(row), image.resize, image.interpolation), range(len(files))
        )
        remaining = iter(progress(resized, "Predicting", len(files)))
        while batch := list(islice(remaining, network.inference_batch)):
            yield center_view(torch.stack(batch).to(device), image.crop)

    with new_file(output, ".csv", overwrite), claim(device) as hardware:
        write_predictions(output, network.place(hardware), files.names, batches(hardware.device))
    print(f"{output}: {len(files):,} images")
