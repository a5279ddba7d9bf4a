"""Whole commands, start-up included, each run once."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator

from bench.tools import Row, write_folder
from fbaug.hardware import Hardware
from fbaug.storage import cache_dir

SMALL_NETWORK = ["model=tiny", "image.resize=32", "image.crop=28", "train.batch_size=128", "train.epochs=1"]
FOLDERS = {"10 × 64 px": (10, (64, 64)), "10,000 × 64 px": (10_000, (64, 64)), "20 × 12 MP": (20, (3000, 4000))}


def measure(*arguments: object) -> str:
    """The wall time and the peak memory of an `fbaug` command."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "fbaug", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 2**20:.1f} GB"


def commands(hardware: Hardware) -> Iterator[Row]:
    """Wall time and peak memory, with the demos' small network so that the rest shows. Masks exist already."""
    table: dict[str, Row] = {}
    device = str(hardware.device)
    for title, (count, size) in FOLDERS.items():
        folder = write_folder(cache_dir() / f"{count} images", count, size)
        runs = cache_dir() / f"{count} runs"
        train = ["train", f"data.root={folder}", f"output_dir={runs}", f"device={device}"]
        times = {
            "classify, building the cache": measure(*train, "experiment=classify", *SMALL_NETWORK),
            "classify, cache warm": measure(*train, "experiment=classify", *SMALL_NETWORK, "seed=1"),
        }
        model = next(runs.rglob("model.pt"))
        times["predict"] = measure("predict", model, folder, "--device", device)
        times["augment"] = measure("augment", folder, f"{folder} augmented")
        times["preview"] = measure("preview", folder)
        times["report"] = measure("report", runs)
        for name, figures in times.items():
            table.setdefault(name, {"command": name})[title] = figures
    yield from table.values()
