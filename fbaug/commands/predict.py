"""`fbaug predict`."""

from pathlib import Path

import numpy as np

from fbaug.commands.outputs import new_file
from fbaug.data.files import Files
from fbaug.data.folders import find_images
from fbaug.data.pairing import beside
from fbaug.models.inference import counted, describe, read_views
from fbaug.models.network import Network
from fbaug.models.predictions import write_predictions
from fbaug.system.hardware import claim, tune_process
from fbaug.system.spreadsheets import write_csv
from fbaug.system.storage import atomic


def run(model: Path, images: Path, output: Path | None, overwrite: bool, device: str) -> None:
    tune_process()
    files = find_images(images)
    output = output or beside(images, "predictions.csv")
    with claim(device) as hardware:
        network = Network.load(model).place(hardware)
        if output.suffix.lower() == ".npy":
            _write_features(network, files, output, overwrite)
        else:
            with new_file(output, ".csv", overwrite):
                batches = counted(read_views(network, files), "Predicting", len(files))
                write_predictions(output, network, files.names, batches)
            print(f"{output}: {len(files):,} images")


def _write_features(network: Network, files: Files, output: Path, overwrite: bool) -> None:
    names = output.with_name(f"{output.stem}_files.csv")
    with new_file(output, ".npy", overwrite), new_file(names, ".csv", overwrite):
        features = describe(network, read_views(network, files), "Describing", len(files)).cpu().numpy()
        with atomic(output) as partial, partial.open("wb") as file:
            np.save(file, features)
        write_csv(names, ["file"], ([name] for name in files.names), users_names=True)
    print(f"{output}: features {features.shape} of the images that {names} lists")
