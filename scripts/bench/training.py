"""Training epochs, against the same model passes on tensors that are ready."""

import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench import conventional
from bench.tools import Row, figure, seconds, write_folder
from fbaug.commands.configs import compose
from fbaug.data.folders import find_images
from fbaug.masks import MaskSource
from fbaug.models.network import Network, Preprocessing
from fbaug.system.hardware import Hardware, tune_process
from fbaug.system.storage import cache_dir
from fbaug.tasks.task import build_task
from fbaug.training.classifier import build_classifier
from fbaug.training.inputs import Inputs
from fbaug.training.loop import Learner, train_step
from fbaug.training.schedule import Schedule
from fbaug.training.supervised import Examples
from reid.head import build_network
from reid.step import ReidLearner

ROUNDS = {"cpu": 9, "cuda": 3}
REID_MODELS = "resnet18", "efficientnet_b4"
CONVENTIONAL_ROUNDS = 3  # it is slow


def _task(*overrides: str) -> Any:
    return build_task(compose([*overrides, "model.pretrained=false"]))


def _inputs(root: Path, image: Preprocessing, hardware: Hardware) -> Inputs:
    return Inputs.load(find_images(root), image, hardware, MaskSource(root=Path(f"{root}_masks")))


def _epochs(learner: Learner, schedule: Schedule, forwards: int) -> dict[str, Callable[[], None]]:
    """Our epoch; and for each of its steps only the network's forward and backward, and `forwards` more forwards."""
    network: Network = learner.network
    optimizer = schedule.optimizer(network)
    ready = network.normalize(
        torch.rand(schedule.batch_size, 3, *network.spec.image.crop, device=network.hardware.device)
    )
    learner.train()

    def ours() -> None:
        for step, rows in enumerate(schedule.batches(learner.images, learner.shuffle)):
            train_step(learner, optimizer, rows, step)

    def bare() -> None:
        for _ in range(schedule.steps_per_epoch(learner.images)):
            with network.hardware.autocast(), torch.no_grad():
                for _ in range(forwards):
                    network.backbone(ready)
            with network.hardware.autocast():
                loss = network.backbone(ready).mean()
            network.zero_grad()
            loss.backward()

    return {"fbaug": ours, "bare model": bare}


def _row(case: str, images: int, times: dict[str, float]) -> Row:
    row = {"epoch": case} | {name: figure(images / time) for name, time in times.items()}
    return row | {"of the bare model": f"{times['bare model'] / times['fbaug']:.0%}"}


def adaptation(hardware: Hardware) -> Iterator[Row]:
    """AdaContrast with the augmentation, ResNet-18 at 224 px: target images per second."""
    tune_process()
    on_gpu = hardware.device.type == "cuda"
    count, batch_size = (1920, 128) if on_gpu else (64, 32)
    task = _task("experiment=pacs_single", f"adapt.batch_size={batch_size}")
    root = write_folder(cache_dir() / "target", count, (227, 227))
    network = build_classifier(task.model, task.image, "abcdefg").place(hardware)
    learner = task.method.build(network, _inputs(root, task.image, hardware), task.adapt, task.augment)
    learner.begin()
    times = seconds(_epochs(learner, learner.schedule, forwards=3), ROUNDS[hardware.device.type])
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        times["conventional"] = process.submit(
            conventional.epoch_seconds, root, batch_size, hardware.device, CONVENTIONAL_ROUNDS
        ).result()
    yield _row(f"{count} images, batch {batch_size}", count, times) | {
        "times the conventional": f"{times['conventional'] / times['fbaug']:.1f}×"
    }


def reid(hardware: Hardware) -> Iterator[Row]:
    """ReID with fbaug_erasing at 256×128, batch 32: images per second."""
    tune_process()
    count = 640 if hardware.device.type == "cuda" else 32
    root = write_folder(cache_dir() / "people", count, (128, 64))
    for model in REID_MODELS:
        task = _task("experiment=reid_market", f"model={model}", "augment=fbaug_erasing")
        network = build_network(task.model, task.image, list(map(str, range(751))), task.train).place(hardware)
        examples = Examples.of(_inputs(root, task.image, hardware), np.arange(count) % 751)
        learner = ReidLearner(network, examples, task.train, task.augment)
        times = seconds(_epochs(learner, task.train, forwards=0), ROUNDS[hardware.device.type])
        yield _row(f"{model}, {count} images", count, times)
