"""Steps on other devices. Meta tensors have no values, so a step that runs on them never waits for a GPU."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fbaug import BackgroundPatchShuffle
from fbaug.adaptation.neighbours import faiss_search, torch_search
from fbaug.models import network
from fbaug.models.network import Preprocessing
from fbaug.system.hardware import Hardware, claim
from fbaug.training.classifier import build_classifier
from fbaug.training.loop import train_step
from fbaug.training.supervised import Examples
from fbaug.transforms import MocoView, geometry, kernels
from reid import evaluate
from reid.head import build_network
from reid.step import ReidLearner

from helpers import make_adacontrast, make_augment, make_inputs, make_method, make_network, make_schedule, task

gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


class OneDevice(TorchDispatchMode):
    """Meta kernels let some mixes of devices pass that CUDA's would not; this lets none."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        devices = {leaf.device for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor) and leaf.ndim}
        assert len(devices) <= 1, f"{function} mixes {devices}"
        return function(*args, **kwargs or {})


def make_supervised(hardware, swap=False):
    examples = Examples.of(make_inputs(hardware.device), np.arange(12) % 3)
    schedule = task("experiment=reid_market").train
    return ReidLearner(
        make_network(hardware), examples, schedule, make_augment(erasing_p=0.5, grayscale_p=0.5, swap=swap)
    )


def make_improved(hardware):
    examples = Examples.of(make_inputs(hardware.device), np.arange(12) % 3)
    schedule = task("experiment=reid_market", "recipe=improved").train
    model = task().model
    built = build_network(model, Preprocessing(resize=20, crop=20, interpolation="bicubic"), list("abc"), schedule)
    return ReidLearner(built.place(hardware), examples, schedule, None)


def steps(learner, count=3):
    optimizer = learner.schedule.optimizer(learner.network)
    learner.before_epoch()
    return [train_step(learner.train(), optimizer, torch.arange(8), step)["loss"] for step in range(count)][-1]


LEARNERS = [make_supervised, make_improved, lambda hardware: make_adacontrast(hardware, search="torch")]
LEARNERS += [partial(make_supervised, swap=True)]
LEARNERS += [partial(make_method, name) for name in ("batchnorm", "tent", "shot")]


@pytest.mark.parametrize("make", LEARNERS)
def test_a_step_stays_on_its_device(make):
    learner = make(Hardware(torch.device("meta")))
    with OneDevice():
        learner.begin()
        assert steps(learner).is_meta


@pytest.mark.parametrize("make", LEARNERS)
def test_a_step_in_bf16_keeps_the_loss_in_fp32(make):
    learner = make(Hardware(torch.device("cpu"), bf16=True))
    learner.begin()
    loss = steps(learner, 1)
    assert (loss.dtype, bool(loss.isfinite())) == (torch.float32, True)


@pytest.mark.parametrize(("groups", "training", "in_fp32"), [(4, True, True), (4, False, False), (1, True, False)])
def test_under_bf16_the_cpu_trains_depthwise_convolutions_in_fp32(groups, training, in_fp32):
    convolution, images = torch.nn.Conv2d(4, 4, 5, groups=groups), torch.randn(2, 4, 9, 9).bfloat16()
    with torch.set_grad_enabled(training), Hardware(torch.device("cpu"), bf16=True).autocast():
        output = convolution(images)
    assert output.dtype == torch.bfloat16
    assert torch.equal(output, convolution(images.float()).bfloat16()) == in_fp32


@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (3, 2), (7, 2), (7, 4)])
@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_under_bf16_narrow_maps_get_the_gradients_of_fp32(kernel, stride, width):
    convolution = torch.nn.Conv2d(32, 32, kernel, stride, kernel // 2).to(memory_format=torch.channels_last)
    images = torch.randn(8, 32, 2, width).contiguous(memory_format=torch.channels_last)
    with Hardware(torch.device("cpu"), bf16=True).autocast():
        mixed = convolution(images)
    ours, exact = (
        torch.autograd.grad(output.float().square().sum(), convolution.weight)[0]
        for output in (mixed, convolution(images))
    )
    assert (ours - exact).norm() < 0.02 * exact.norm()


def test_the_gpus_way_to_filter_gives_the_cpus_views(monkeypatch):
    images = torch.randint(256, (16, 3, 61, 47), dtype=torch.uint8)
    torch.manual_seed(0)
    by_taps = MocoView((40, 36))(images)
    monkeypatch.setattr(geometry, "filter_separably", kernels._filter_by_matrices)
    torch.manual_seed(0)
    torch.testing.assert_close(MocoView((40, 36))(images), by_taps, rtol=0, atol=1e-4)


def trained_weights(make, hardware):
    torch.manual_seed(0)
    learner = make(hardware)
    learner.begin()
    steps(learner, 2)
    return torch.cat([value.flatten().float() for value in learner.network.state_dict().values()])


@pytest.mark.parametrize("make", LEARNERS[1:3])
def test_a_backbone_compiles_as_one_graph(make, monkeypatch):
    plain = trained_weights(make, Hardware(torch.device("cpu")))
    monkeypatch.setattr(network, "compiled", partial(torch.compile, backend="eager", fullgraph=True))
    torch.testing.assert_close(trained_weights(make, Hardware(torch.device("cpu"), compiles=True)), plain)


@gpu
def test_compiled_steps_give_the_same_weights():
    def make(hardware):
        """At 16 px the last stage would average a map of one pixel, which torch 2.11 compiles wrongly."""
        image = Preprocessing(resize=72, crop=64, interpolation="bilinear")
        built = build_classifier(task().model, image, "abc").place(hardware)
        inputs = make_inputs(hardware.device, size=72)
        return task().method.build(built, inputs, make_schedule(search="torch"), make_augment())

    with claim("cuda", "fp32") as hardware:
        plain = trained_weights(make, hardware)
        compiled = trained_weights(make, replace(hardware, compiles=True))
    torch.testing.assert_close(compiled, plain, rtol=1e-3, atol=1e-3)


@gpu
@pytest.mark.parametrize("make", LEARNERS)
def test_a_step_on_the_gpu_never_waits_for_it(make):
    with claim("cuda") as hardware:
        learner = make(hardware)
        learner.begin()
        steps(learner)
        torch.cuda.set_sync_debug_mode("error")
        try:
            loss = steps(learner)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        assert loss.isfinite()


@gpu
def test_the_gpu_gives_the_cpus_views():
    images, masks = torch.randint(256, (8, 3, 61, 47), dtype=torch.uint8), torch.rand(8, 61, 47) < 0.5
    results = []
    for device in "cpu", "cuda":
        torch.manual_seed(0)
        results.append(MocoView((40, 40))(BackgroundPatchShuffle(1)(images.to(device), masks.to(device))[0]).cpu())
    torch.testing.assert_close(*results, rtol=0, atol=1e-4)


@gpu
def test_faiss_on_the_gpu():
    pytest.importorskip("faiss")
    queries, bank = F.normalize(torch.randn(128, 256).cuda()), F.normalize(torch.randn(2000, 256).cuda())
    assert torch.equal(faiss_search(queries, bank, 3), torch_search(queries, bank, 3))


@gpu
def test_retrieval_on_the_gpu():
    arguments = [
        part for n in (50, 500) for part in (torch.randn(n, 16), torch.randint(20, (n,)), torch.randint(3, (n,)))
    ]
    assert evaluate(*(part.cuda() for part in arguments)).map == pytest.approx(evaluate(*arguments).map, abs=0.01)


@gpu
def test_the_demo_on_the_gpu(train):
    (record,) = train("device=cuda", "adapt.search=torch")
    assert record.scores["T2F"]["accuracy"] > record.scores["T2F"]["source_only"] + 8
