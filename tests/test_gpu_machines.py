"""The first day on a GPU machine, with the driver's answers mocked and memory counted on meta tensors."""

import sys
import weakref
from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from adacontrast.step import AdaContrast
from fbaug.adaptation import neighbours
from fbaug.data.cache import TRAINING_BYTES
from fbaug.errors import UserError
from fbaug.masks.prediction import BATCH_PIXELS
from fbaug.masks.u2net import U2Net, U2NetScores
from fbaug.models.backbones import Backbone
from fbaug.models.network import Preprocessing
from fbaug.system import gpus
from fbaug.system.hardware import Hardware, claim
from fbaug.training.classifier import build_classifier
from fbaug.training.loop import train_step
from fbaug.training.supervised import Examples
from reid.head import build_network
from reid.step import ReidLearner

from helpers import make_augment, make_inputs, task

META = Hardware(torch.device("meta"))
GIB = 1 << 30
OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12040)."


@pytest.fixture
def machine(monkeypatch):
    """Two GPUs. `free` has their free GiB, and `faults` what a kernel raises on each."""
    state = SimpleNamespace(free=[10, 10], faults={})
    ones = torch.ones

    def kernel(*size, device=None, **options):
        if getattr(device, "type", None) != "cuda":
            return ones(*size, device=device, **options)
        if device.index in state.faults:
            raise RuntimeError(state.faults[device.index])
        return ones(*size)

    monkeypatch.setattr(torch, "ones", kernel)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    answers = {
        "device_count": lambda: 2,
        "get_device_properties": lambda index: SimpleNamespace(total_memory=16 * GIB),
        "device_memory_used": lambda index: (16 - state.free[index]) * GIB,
        "device": lambda index: nullcontext(),
        "is_bf16_supported": lambda including_emulation: True,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, answer)
    return state


def test_the_demo_goes_on_with_the_cpu_and_names_the_build_to_install(machine, train, capsys):
    machine.faults = dict.fromkeys([0, 1], OLD_DRIVER)
    (record,) = train("source.epochs=1", "adapt.epochs=1", "image.resize=16", "image.crop=12")
    assert record.device["type"] == "cpu"
    message = capsys.readouterr().err
    assert OLD_DRIVER in message
    assert "whl/cu126" in message


@pytest.mark.parametrize("override", ["device=cuda", "device=cuda:1", "experiment=pacs_single"])
def test_work_that_is_meant_for_a_gpu_stops_before_any_download(override, machine, refused):
    machine.faults = dict.fromkeys([0, 1], "CUDA error: no kernel image is available")
    message = refused("train", override)
    assert all(part in message for part in ("no kernel image", "cu126", "device=cpu"))
    assert "Download" not in message


def test_a_gpu_that_works_is_taken_over_a_roomier_one_that_does_not(machine):
    machine.free, machine.faults = [16, 4], {0: "CUDA error: no kernel image is available"}
    with claim() as hardware:
        assert hardware.device == torch.device("cuda", 1)


@pytest.mark.parametrize(("free", "expected"), [([10, 10], [0, 1, 0]), ([2, 15], [1, 1, 1]), ([6, 10], [1, 0, 1])])
def test_free_memory_decides_and_jobs_that_start_together_spread(free, expected, machine):
    machine.free = free
    with gpus.roomiest([0, 1]) as first, gpus.roomiest([0, 1]) as second, gpus.roomiest([0, 1]) as third:
        assert [first, second, third] == expected
    with gpus.roomiest([0, 1]) as later:
        assert later == expected[0]


def test_fp32_is_not_tf32(machine):
    with claim("cuda", "fp32") as hardware:
        assert (hardware.bf16, torch.backends.cudnn.allow_tf32) == (False, False)


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB"),
        RuntimeError(
            "StandardGpuResources: alloc fail type TemporaryMemoryBuffer (cudaMalloc error out of memory [2])"
        ),
    ],
)
def test_running_out_of_memory_has_one_message(error, machine):
    with pytest.raises(UserError, match="GPU 0 ran out of memory"), claim():
        raise error


def test_faiss_takes_little_memory(monkeypatch):
    faiss = Mock()
    for name in "faiss", "faiss.contrib", "faiss.contrib.torch_utils":
        monkeypatch.setitem(sys.modules, name, faiss)
    monkeypatch.setattr(neighbours, "_faiss", lambda: faiss)
    resources = neighbours._gpu_resources.__wrapped__()
    resources.setTempMemory.assert_called_once_with(64 << 20)
    resources.setPinnedMemory.assert_called_once_with(0)


@pytest.mark.parametrize(("platform", "search"), [("darwin", "torch"), ("win32", "torch"), ("linux", "faiss")])
def test_faiss_is_used_only_where_it_cannot_abort_the_process(platform, search, monkeypatch):
    monkeypatch.setattr(neighbours, "sys", SimpleNamespace(platform=platform))
    assert neighbours.get_search("auto").__name__ == f"{search}_search"


class PeakMemory(TorchDispatchMode):
    """The most bytes that meta tensors hold at once."""

    def __init__(self):
        super().__init__()
        self.held, self.peak = {}, 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        for leaf in tree_leaves(result):
            if (
                isinstance(leaf, torch.Tensor)
                and leaf.is_meta
                and id(storage := leaf.untyped_storage()) not in self.held
            ):
                self.held[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.held.pop, id(storage))
        self.peak = max(self.peak, sum(self.held.values()))
        return result


def train_and_score(learner):
    optimizer = learner.schedule.optimizer(learner.network)
    train_step(learner.train(), optimizer, torch.arange(learner.schedule.batch_size) % 2, 0)
    network = learner.network.eval()
    with torch.no_grad():
        network(torch.empty(network.inference_batch, 3, *network.spec.image.crop, dtype=torch.uint8, device="meta"))


def adapt_on_pacs():
    image = task("experiment=pacs_single").image
    network = build_classifier(Backbone(backbone="resnet18", pretrained=False), image, "abcdefg").place(META)
    schedule = task("experiment=pacs_single", "adapt.search=torch").adapt
    learner = AdaContrast(network, make_inputs(META.device, 128, 256), schedule, make_augment(p=0.8)).to(META.device)
    train_and_score(learner)


def reid_with_efficientnet():
    chosen = task("experiment=reid_market", "model=efficientnet_b4", "model.pretrained=false")
    model, schedule = chosen.model, chosen.train
    image = Preprocessing(resize=(256, 128), crop=(256, 128), interpolation="bicubic")
    network = build_network(model, image, list(map(str, range(751))), schedule).place(META)
    examples = Examples.of(make_inputs(META.device, 2, 256), np.arange(2))
    train_and_score(ReidLearner(network, examples, schedule, make_augment()))


def masks_from_u2net():
    segmenter = U2NetScores(U2Net(small=False).eval()).to("meta")
    images = torch.empty(BATCH_PIXELS["cuda"] // 320**2, 3, 320, 320, device="meta")
    with torch.no_grad():
        segmenter.network(images)


@pytest.mark.parametrize("work", [adapt_on_pacs, reid_with_efficientnet, masks_from_u2net])
def test_the_default_experiments_fit_6_gb_in_fp32(work):
    with PeakMemory() as memory:
        work()
    print(f"{memory.peak / GIB:.2f} GiB")
    assert GIB < memory.peak < TRAINING_BYTES - GIB / 2  # the CUDA context and cuDNN's workspace come on top
