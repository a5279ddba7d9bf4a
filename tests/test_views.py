"""The batched views against torchvision's own operations, at equal parameters."""

import itertools

import numpy as np
import pytest
import torch
from scipy import stats
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as reference

from fbaug.transforms import MocoView, RandomErasing, RandomGrayscale, center_view, weak_view
from fbaug.transforms.color import color_jitter_, luma
from fbaug.transforms.geometry import gaussian_blur, resized_crop
from fbaug.transforms.views import draw_boxes

RNG = np.random.default_rng(0)


def assert_close(ours, theirs):
    torch.testing.assert_close(ours, torch.stack(theirs), rtol=0, atol=2e-5)


@pytest.mark.parametrize(("size", "crop"), [((32, 32), (28, 28)), ((33, 20), (8, 13)), ((9, 9), (9, 9))])
def test_the_test_view_is_the_centre_crop(size, crop):
    images = torch.rand(2, 3, *size)
    assert torch.equal(center_view(images, crop), reference.center_crop(images, crop))


def test_the_weak_view_draws_every_crop_and_flip_alike():
    image = torch.randint(256, (3, 7, 9), dtype=torch.uint8)
    crops = [reference.crop(image, top, left, 5, 6) for top in range(3) for left in range(4)]
    options = torch.stack(crops + [reference.horizontal_flip(crop) for crop in crops])
    views, counts = weak_view(image.expand(2400, -1, -1, -1), (5, 6)).unique(dim=0, return_counts=True)
    assert torch.equal(views, options.unique(dim=0))
    assert stats.chisquare(counts).pvalue > 0.01


@pytest.mark.parametrize("size", [(40, 40), (12, 17), (64, 30)])
def test_resized_crop(size):
    images, boxes, flips = torch.rand(12, 3, 37, 45), draw_boxes(RNG, 12, (37, 45), 0.2), np.arange(12) % 2 == 0
    crops = [reference.resized_crop(image, *box.tolist(), size) for image, box in zip(images, boxes, strict=True)]
    flipped = [reference.horizontal_flip(crop) if flip else crop for crop, flip in zip(crops, flips, strict=True)]
    assert_close(resized_crop(images, boxes, size, flips), flipped)


def test_boxes_are_distributed_as_torchvisions():
    crop, image = v2.RandomResizedCrop(8, scale=(0.2, 1)), torch.empty(3, 60, 60)
    draws = [crop.make_params([image]) for _ in range(1500)]
    for ours, name in zip(draw_boxes(RNG, 1500, (60, 60), 0.2).T, ["top", "left", "height", "width"], strict=True):
        assert stats.ks_2samp(ours, [draw[name] for draw in draws]).pvalue > 0.01


def test_colour_jitter_in_every_order():
    orders = np.array(list(itertools.permutations(range(4))))
    factors = RNG.uniform([0.6, 0.6, 0.6, -0.1], [1.4, 1.4, 1.4, 0.1], (24, 4))
    images = torch.rand(24, 3, 9, 11)
    images[:, :, :3] = (images[:, :, :3] * 2).round() / 2  # black, white, greys and ties between channels
    steps = [reference.adjust_brightness, reference.adjust_contrast, reference.adjust_saturation, reference.adjust_hue]
    expected = []
    for image, order, factor in zip(images.clone(), orders, factors, strict=True):
        for step in order:
            image = steps[step](image, float(factor[step]))
        expected.append(image)
    color_jitter_(images, np.full(24, True), factors, orders)
    assert_close(images, expected)


def test_grey():
    images = torch.rand(3, 3, 5, 5)
    assert_close(luma(images), list(reference.rgb_to_grayscale(images)))


def test_blur():
    images, sigmas = torch.rand(4, 3, 20, 15), np.array([0.1, 0.7, 1.3, 2.0])
    cases = zip(images, [3, 7, 9, 13], sigmas.tolist(), strict=True)
    assert_close(gaussian_blur(images, sigmas), [reference.gaussian_blur(*case) for case in cases])


def test_half_of_the_strong_views_are_blurred_by_up_to_two_pixels_in_224(monkeypatch):
    monkeypatch.setattr("fbaug.transforms.views.JITTER_P", 0)
    point = torch.zeros(3, 112, 112, dtype=torch.uint8)
    point[:, 56, 56] = 255
    monkeypatch.setattr("fbaug.transforms.views.draw_boxes", lambda rng, n, *_: np.tile([0, 0, 112, 112], (n, 1)))
    profiles = MocoView((112, 112), flip_p=0)(point.expand(400, -1, -1, -1))[:, 0].sum(dim=1)
    sigmas = (profiles * (torch.arange(112) - 56) ** 2).sum(dim=1).sqrt()
    wide = sigmas[sigmas > 0.6]  # narrower kernels are too coarse to measure; at this size σ is 0.05 to 1
    assert len(wide) / 400 == pytest.approx(0.5 * 0.4 / 0.95, abs=0.05)
    assert stats.kstest(wide, "uniform", (0.6, 0.4)).pvalue > 0.01


@pytest.mark.parametrize("size", [(1, 1), (2, 5), (24, 17)])
def test_each_strong_view_is_made_from_its_own_image(size, monkeypatch):
    monkeypatch.setattr("fbaug.transforms.kernels.CPU_CHUNK_BYTES", 50 * 12 * size[0] * size[1])
    is_white = torch.rand(200) < 0.5
    views = MocoView(size)((is_white.byte() * 255).view(-1, 1, 1, 1).expand(-1, 3, 30, 20))
    assert views.shape == (200, 3, *size)
    assert views[is_white].min() > 0.59
    assert views[~is_white].max() < 1e-6


def test_the_strong_view_has_the_statistics_of_torchvisions():
    image = reference.resize(torch.randint(256, (3, 4, 4), dtype=torch.uint8), (28, 28))
    theirs = v2.Compose(
        [
            v2.ToDtype(torch.float32, scale=True),
            v2.RandomResizedCrop(24, scale=(0.2, 1)),
            v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.4, 0.1)], 0.8),
            v2.RandomGrayscale(0.2),
            v2.RandomApply([v2.GaussianBlur(3, (0.1 * 24 / 224, 2 * 24 / 224))], 0.5),
            v2.RandomHorizontalFlip(),
        ]
    )
    batches = MocoView((24, 24))(image.expand(1000, -1, -1, -1)), torch.stack([theirs(image) for _ in range(1000)])
    for statistic in (
        lambda views: views.mean(dim=(1, 2, 3)),
        lambda views: views.std(dim=1).mean(dim=(1, 2)).round(decimals=5),
        lambda views: views[:, 0, 0, 0] - views[:, 0, 0, -1],
        lambda views: views[:, 1, 0, 5] - views[:, 1, -1, 5],
    ):
        assert stats.ks_2samp(*map(statistic, batches)).pvalue > 0.005


@pytest.mark.parametrize(("transform", "colour"), [(RandomErasing(), [124, 116, 104]), (RandomGrayscale(), [76] * 3)])
def test_half_of_the_images_get_one_rectangle(transform, colour):
    images = torch.tensor([255, 0, 0], dtype=torch.uint8).view(1, 3, 1, 1).repeat(2000, 1, 64, 32)
    result = transform(images)
    changed = (result != images).any(dim=1)
    heights, widths, areas = changed.any(2).sum(1), changed.any(1).sum(1), changed.sum(dim=(1, 2))
    assert torch.equal(areas, heights * widths)
    assert (areas > 0).float().mean().item() == pytest.approx(0.5, abs=0.04)
    assert 0.015 < areas[areas > 0].min() / 2048 < 0.025
    assert 0.38 < areas.max() / 2048 < 0.42
    assert result.permute(0, 2, 3, 1)[changed].unique(dim=0).tolist() == [colour]
