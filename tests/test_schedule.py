import pytest
import torch

from fbaug.system.hardware import Hardware

from helpers import changed, make_network, task


def schedule(**changes):
    return changed(task("experiment=reid_market").train, **changes)


def test_the_reid_rates_drop_after_epoch_20():
    assert schedule().rates(199, steps_per_epoch=10) == pytest.approx((0.005, 0.05))
    assert schedule().rates(200, steps_per_epoch=10) == pytest.approx((0.0005, 0.005))


def test_cosine_decay_goes_by_step():
    rates = [schedule(decay="cosine", lr=1, epochs=1).rates(step, 6)[0] for step in (0, 2, 3, 6)]
    assert rates == pytest.approx([1, 0.75, 0.5, 0])


def test_the_rate_rises_during_the_warm_up():
    rates = [schedule(decay="constant", lr=1, epochs=2, warmup=0.4).rates(step, 5)[0] for step in range(6)]
    assert rates == [0.25, 0.5, 0.75, 1, 1, 1]


@pytest.mark.parametrize(("images", "least", "shape"), [(65, 1, (2, 32)), (5, 1, (1, 5)), (70, 5, (5, 32))])
def test_no_batch_is_short_and_no_epoch_is_empty(images, least, shape):
    batches = schedule(min_epoch_steps=least).batches(images, lambda: torch.randperm(images))
    assert batches.shape == shape
    assert len(batches[:2].unique()) == batches[:2].numel()


def test_every_layer_after_the_backbone_gets_the_tenfold_rate():
    network = make_network(Hardware(torch.device("cpu")))
    names = {weight: name.partition(".")[0] for name, weight in network.named_parameters()}
    groups = zip(schedule().rates(0, 10), schedule().optimizer(network).param_groups, strict=True)
    rates = {(names[weight], rate) for rate, group in groups for weight in group["params"]}
    assert rates == {("backbone", 0.005), ("bottleneck", 0.05), ("norm", 0.05), ("classifier", 0.05)}
