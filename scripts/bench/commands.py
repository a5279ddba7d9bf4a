"""Whole commands, start-up included, each run once."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

import psutil
import torch

from bench.tools import Row, write_folder
from fbaug.hardware import Hardware
from fbaug.masks.u2net import U2Net
from fbaug.storage import cache_dir

FOLDERS = {
    "10 × 32 px": (10, (32, 32)),
    "20,000 × 32 px": (20_000, (32, 32)),
    "100,000 × 32 px": (100_000, (32, 32)),
    "12 × 12 MP": (12, (3000, 4000)),
}
CLASSIFY = ["model=tiny", "image.resize=16", "image.crop=16", "train.batch_size=128", "train.epochs=1"]


def measure(*arguments: object) -> str:
    """The wall time of an `fbaug` command, and its peak memory less the files that it maps (on Linux)."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", "fbaug", *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            memory = process.memory_info()
            peak = max(peak, memory.rss - getattr(memory, "shared", 0))
        time.sleep(0.05)
    if process.returncode:
        raise RuntimeError(f"fbaug {arguments} failed")
    return f"{time.perf_counter() - start:.1f} s, {peak / 2**30:.2f} GB"


def commands(hardware: Hardware) -> Iterator[Row]:
    """Wall time and peak memory. The networks run at 16 px, for one epoch, so that all around them shows."""
    weights = cache_dir() / "u2netp.pth"
    torch.save(U2Net(small=True).state_dict(), weights)
    table: dict[str, Row] = {}
    for title, (count, size) in FOLDERS.items():
        folder = write_folder(cache_dir() / f"{count} images", count, size, with_masks=False)
        runs, device = cache_dir() / f"{count} runs", f"device={hardware.device}"
        train = ["train", f"data.root={folder}", f"output_dir={runs}", device]
        figures = {
            "masks": measure("masks", folder, "--weights", weights, "--size", 16, 16, f"--{device}"),
            "preview": measure("preview", folder),
            "augment": measure("augment", folder, f"{folder} augmented"),
            "classify, building the cache": measure(*train, "experiment=classify", *CLASSIFY),
        }
        model = next(runs.rglob("model.pt"))
        search = "torch" if hardware.device.type == "cuda" else "faiss"
        adapt = ["experiment=adapt", f"source_model={model}", "adapt.epochs=1", f"adapt.search={search}"]
        figures["adapt, cache warm"] = measure(*train, *adapt)
        figures["predict"] = measure("predict", model, folder, f"--{device}")
        figures["report"] = measure("report", runs)
        for name, figure in figures.items():
            table.setdefault(name, {"command": name})[title] = figure
    yield from table.values()
