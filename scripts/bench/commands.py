"""Whole commands, start-up included, each run once."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
import timm
import torch

from bench.tools import Row, figure, write_folder
from fbaug.commands.configs import compose
from fbaug.data.folders import find_images
from fbaug.masks import MaskSource
from fbaug.masks.u2net import U2Net
from fbaug.models.backbones import Backbone
from fbaug.models.network import Network, Preprocessing, Spec
from fbaug.system.hardware import Hardware
from fbaug.system.storage import cache_dir
from fbaug.training.classifier import build_classifier
from fbaug.training.inputs import Inputs

FOLDERS = {
    "10 × 32 px": (10, (32, 32)),
    "20,000 × 32 px": (20_000, (32, 32)),
    "12 × 12 MP": (12, (3000, 4000)),
}
CLASSIFY = ["augment=fbaug", "model=tiny", "image.resize=16", "image.crop=16", "train.batch_size=128", "train.epochs=1"]


UNTIL_FIRST_STEP = """
import os, fbaug.cli, fbaug.training.loop
fbaug.training.loop.train_step = lambda *_: os._exit(0)
fbaug.cli.main()
"""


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
        folder = write_folder(cache_dir() / f"{count} images", count, size)
        runs, device = cache_dir() / f"{count} runs", f"device={hardware.device}"
        train = ["train", f"data.root={folder}", f"output_dir={runs}", device]
        figures = {
            "masks": measure(
                "masks", folder, "-o", f"{folder} predicted", "--weights", weights, "--size", 16, 16, f"--{device}"
            ),
            "preview": measure("preview", folder),
            "augment": measure("augment", folder, f"{folder} augmented"),
            "prepare": measure("prepare", *train[1:], "experiment=classify", *CLASSIFY),
            "classify, cache warm": measure(*train, "experiment=classify", *CLASSIFY),
        }
        model = next(runs.rglob("model.pt"))
        adapt = ["experiment=adapt", f"source_model={model}", "adapt.epochs=1", "method.guide=null"]
        figures["adapt, cache warm"] = measure(*train, *adapt)
        figures["predict"] = measure("predict", model, folder, f"--{device}")
        figures["evaluate"] = measure("evaluate", model, folder, f"--{device}")
        figures["report"] = measure("report", runs)
        for name, text in figures.items():
            table.setdefault(name, {"command": name})[title] = text
    yield from table.values()


def galleries(hardware: Hardware) -> Iterator[Row]:
    """`fbaug search` for one picture, with a ResNet-18 at 16 px and features of 512 numbers: wall time, peak memory."""
    model = cache_dir() / "searcher.pt"
    image = Preprocessing(resize=(16, 16), crop=(16, 16), interpolation="bilinear")
    spec = Spec(kind="reid", backbone="resnet18", options={}, classes=["a", "b"], image=image, feature_size=512)
    Network(spec).save(model)
    for count in 10, 100_000:
        folder = write_folder(cache_dir() / f"gallery of {count}", count, (32, 32))
        search = ["search", model, folder / "class0/0.jpg", folder, "-o", cache_dir() / "matches.csv", "--overwrite"]
        first, *later = (measure(*search, f"--device={hardware.device}") for _ in range(4))
        middle = sorted(later, key=lambda text: float(text.split()[0]))[1]
        yield {"gallery": f"{count:,}", "first search": first, "later, the median of three": middle}


def guided(hardware: Hardware) -> Iterator[Row]:
    """Two epochs of `method=guided`. The guide sees 28 px and a small network 16, so that the graphs' cost shows."""
    guide, model = cache_dir() / "guide.pth", cache_dir() / "student.pt"
    torch.save(timm.create_model("vit_small_patch14_dinov2", img_size=28).state_dict(), guide)
    image = Preprocessing(resize=(16, 16), crop=(16, 16), interpolation="bilinear")
    build_classifier(Backbone(**compose([])["model"]), image, [f"class{number}" for number in range(4)]).save(model)
    method = [f"method.guide_weights={guide}", "method.guide_size=28", "adapt.epochs=2", f"device={hardware.device}"]
    for count in 10_000, 100_000:
        folder = write_folder(cache_dir() / f"target of {count}", count, (32, 32))
        job = ["experiment=adapt", f"source_model={model}", f"data.root={folder}", *method]
        times = {"decoding and the guide": measure("prepare", *job)}
        times["graphs and training"] = measure("train", *job, f"output_dir={cache_dir() / 'guided'}")
        yield {"images": f"{count:,}"} | times


def startup(hardware: Hardware) -> Iterator[Row]:
    """Seconds from the command to its first step, with warm caches: ResNet-18 on 2,000 images with masks."""
    folder = write_folder(cache_dir() / "to start on", 2000, (227, 227))
    search = "torch" if hardware.device.type == "cuda" else "faiss"
    for resize, crop in (110, 96), (256, 224):
        image = Preprocessing(resize=(resize, resize), crop=(crop, crop), interpolation="bilinear")
        Inputs.load(find_images(folder), image, hardware, MaskSource(root=Path(f"{folder}_masks")))
        model, classes = cache_dir() / f"{crop}.pt", [f"class{number}" for number in range(4)]
        build_classifier(Backbone(backbone="resnet18", pretrained=False), image, classes).save(model)
        experiments = {
            "classify": ["augment=fbaug", "model.pretrained=false", f"image.resize={resize}", f"image.crop={crop}"],
            "adapt": [f"source_model={model}", "method=adacontrast", f"adapt.search={search}"],
        }
        row = {"image": f"{crop} px"}
        for name, overrides in experiments.items():
            row[name] = _until_first_step(folder, hardware, f"experiment={name}", *overrides)
        yield row


def reading(hardware: Hardware) -> Iterator[Row]:
    """Seconds from the command to its first step, on 100,000 JPEG files of 32 px with masks."""
    folder = write_folder(cache_dir() / "many", 100_000, (32, 32))
    table = cache_dir() / "many.csv"
    table.write_text("".join(f"{name},{name.partition('/')[0]}\n" for name in find_images(folder).names))
    cases = {"folders, building the cache": [], "folders": [], "a CSV table": [f"data.list={table}"]}
    for case, overrides in cases.items():
        seconds = _until_first_step(folder, hardware, "experiment=classify", *CLASSIFY, *overrides)
        yield {"labels from": case, "seconds": seconds}


def _until_first_step(folder: Path, hardware: Hardware, *overrides: str) -> str:
    command = [sys.executable, "-c", UNTIL_FIRST_STEP, "train", *overrides]
    command += [f"data.root={folder}", f"output_dir={cache_dir() / 'started'}", f"device={hardware.device}"]
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return figure(time.perf_counter() - start)
