import itertools
import math
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats
from torch.utils.data import DataLoader
from torchvision import tv_tensors
from torchvision.transforms import v2

from fbaug import BackgroundPatchShuffle, DualRegionAugment, ForegroundPatchNoise, MaskedImageFolder
from fbaug.transforms.kernels import Patches, add_noise, move_patches

from helpers import make_classes

TRANSFORMS = [DualRegionAugment, ForegroundPatchNoise, BackgroundPatchShuffle]


def sample(n=6, channels=3, size=(32, 32)):
    return torch.randint(256, (n, channels, *size), dtype=torch.uint8), torch.rand(n, *size) < 0.5


def numbered(n, size=(8, 8)):
    """Images whose pixels count up, and masks with no foreground."""
    image = torch.arange(size[0] * size[1], dtype=torch.uint8).view(1, 1, *size)
    return image.expand(n, -1, -1, -1), torch.zeros(n, *size, dtype=torch.bool)


def grey(n, size=(32, 32)):
    return torch.full((n, 3, *size), 0.5), torch.ones(n, *size, dtype=torch.bool)


def algorithm_1(image, mask, noise, noisy_patches, patch_order):
    """The paper's algorithm for one image in 0–1, patch by patch and pixel by pixel."""
    _, height, width = image.shape

    noisy = image.clone()
    if noisy_patches is not None:
        rows, cols = noisy_patches.shape
        tall, wide = math.ceil(height / rows), math.ceil(width / cols)
        for row, col in np.argwhere(noisy_patches):
            patch = np.s_[:, row * tall : (row + 1) * tall, col * wide : (col + 1) * wide]
            noisy[patch] = (image[patch] + noise).clamp(0, 1)

    shuffled = image.clone()
    if patch_order is not None:
        rows, cols = patch_order.shape
        tall, wide = height // rows, width // cols
        places = itertools.product(range(rows), range(cols))
        patches = [np.s_[:, row * tall : (row + 1) * tall, col * wide : (col + 1) * wide] for row, col in places]
        for place, origin in enumerate(patch_order.flat):
            shuffled[patches[place]] = image[patches[origin]]

    result = torch.empty_like(image)
    for y, x in itertools.product(range(height), range(width)):
        result[:, y, x] = noisy[:, y, x] if mask[y, x] else shuffled[:, y, x]
    return result


def of_each_image(groups):
    return {image: values for group in groups for image, values in zip(*group, strict=True)}


@pytest.mark.parametrize("size", [(16, 16), (13, 19), (3, 20)])
@pytest.mark.parametrize(
    "options", [{"p": 1}, {"p": 0.7, "noise_p": 0.6, "shuffle_share": 0.5, "noise_grids": [2, (8, 4)]}]
)
def test_the_batch_equals_the_plain_loop_given_the_same_draws(size, options, monkeypatch):
    monkeypatch.setattr("fbaug.transforms.kernels.gaussian_like", lambda rng, pixels, std: np.full_like(pixels, std))
    images, masks = torch.rand(12, 3, *size), torch.rand(12, *size) < 0.5
    transform = DualRegionAugment(noise_std=0.3, **options)
    draws = transform.draw(12, size)
    noisy_patches, patch_orders = of_each_image(draws.noisy_patches), of_each_image(draws.patch_orders)
    expected = [algorithm_1(images[i], masks[i], 0.3, noisy_patches.get(i), patch_orders.get(i)) for i in range(12)]
    assert torch.equal(transform.combine(images, masks, draws), torch.stack(expected))
    assert not torch.equal(torch.stack(expected), images)


def test_shuffle_on_a_worked_case():
    image = torch.arange(15, dtype=torch.uint8).view(1, 1, 3, 5)
    result = move_patches(image, [Patches(np.array([0]), np.array([[[3, 0], [1, 2]]]))])
    assert result[0, 0].tolist() == [[7, 8, 0, 1, 4], [2, 3, 5, 6, 9], [10, 11, 12, 13, 14]]


class Elsewhere(torch.Tensor):
    """Takes the branches that a GPU takes."""

    is_cpu = False


@pytest.mark.parametrize("kind", [torch.Tensor, Elsewhere])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
def test_noise_lands_on_the_foreground_of_the_marked_patches_only(kind, dtype):
    patches = Patches(np.arange(2), np.array([[[True, False], [False, False]], [[False, False], [False, True]]]))
    masks = (torch.arange(7) > 0).repeat(2, 5, 1)
    clean = torch.full((2, 3, 5, 7), 128 if dtype == torch.uint8 else 0.5, dtype=dtype)
    changed = torch.zeros_like(clean, dtype=torch.bool)
    rng = np.random.default_rng(0)
    for _ in range(4):  # a draw can round to nothing
        changed |= add_noise(clean.as_subclass(kind), [patches], 0.1, rng, within=masks) != clean
    expected = torch.zeros_like(changed)
    expected[0, :, :3, 1:4] = expected[1, :, 3:, 4:] = True
    assert torch.equal(changed, expected)


@pytest.mark.parametrize("kind", TRANSFORMS)
@given(
    n=st.integers(0, 5),
    channels=st.sampled_from([1, 3]),
    size=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    dtype=st.sampled_from([torch.uint8, torch.float32, torch.float64, torch.float16, torch.bfloat16]),
    layout=st.sampled_from([torch.contiguous_format, torch.channels_last]),
    p=st.sampled_from([0, 0.5, 1]),
)
def test_contract(kind, n, channels, size, dtype, layout, p):
    images, masks = sample(n, channels, size)
    images = (images if dtype == torch.uint8 else (images / 255).to(dtype)).contiguous(memory_format=layout)
    before = images.clone(), masks.clone()
    transform = kind(p)
    torch.manual_seed(1)
    result, same_masks = transform(images, masks)
    torch.manual_seed(1)
    again, _ = pickle.loads(pickle.dumps(transform))(images, masks)

    assert (result.shape, result.dtype) == (images.shape, dtype)
    assert torch.equal(result, again)
    assert same_masks is masks
    assert ((result >= 0) & (result <= (255 if dtype == torch.uint8 else 1))).all()
    untouched = {ForegroundPatchNoise: ~masks, BackgroundPatchShuffle: masks}.get(kind, masks & False) | (p == 0)
    assert ((result == images) | ~untouched[:, None]).all()
    result.zero_()  # shares no memory with the input
    assert torch.equal(images, before[0])
    assert torch.equal(masks, before[1])


@pytest.mark.parametrize("size", [(8, 8), (16, 8), (13, 19), (3, 50)])
def test_the_background_is_a_permutation_of_the_clean_image(size):
    images, masks = numbered(50, size)
    result, _ = DualRegionAugment(1)(images, masks)
    assert torch.equal(result.flatten(1).sort().values, images.flatten(1))
    assert (result != images).flatten(1).any(1).float().mean() > 0.9


def test_a_batch_in_several_chunks_keeps_each_image_with_its_mask(monkeypatch):
    _, masks = sample(7, size=(9, 11))
    images = (torch.arange(7).view(7, 1, 1, 1) / 10 + 0.2).repeat(1, 3, 9, 11)
    monkeypatch.setattr("fbaug.transforms.kernels.CPU_CHUNK_BYTES", 2 * images[0].nbytes)
    result, _ = DualRegionAugment(1, noise_area=(1, 1))(images, masks)
    assert torch.equal((result != images).any(dim=1), masks)


def test_patches_with_foreground_move_too():
    images, masks = numbered(200)
    masks[:, :4, :4] = True
    result, _ = BackgroundPatchShuffle(1)(images, masks)
    assert (result[:, 0, 4:] == 0).any()


def test_rho_and_the_gates_of_the_halves_are_drawn_per_image():
    images, _ = sample(4000, 1, (16, 16))
    masks = (torch.arange(16) < 8).expand(4000, 16, 16)
    changed = (
        DualRegionAugment(0.8, noise_p=0.5, shuffle_p=0.25, noise_area=(1, 1), grids=[8])(images, masks)[0] != images
    )
    noisy, shuffled = changed[..., :8].flatten(1).any(1), changed[..., 8:].flatten(1).any(1)
    shares = [part.float().mean().item() for part in (noisy, shuffled, noisy & shuffled)]
    assert shares == pytest.approx([0.4, 0.2, 0.1], abs=0.025)


@pytest.mark.parametrize("size", [(32, 32), (30, 27)])
def test_the_noise_area_is_uniform_and_reaches_every_pixel_alike(size):
    images, masks = grey(8000, size)
    changed = (ForegroundPatchNoise(1)(images, masks)[0][:, 0] != 0.5).float()
    shares = changed.mean(dim=(1, 2))
    assert shares.mean().item() == pytest.approx(0.21, abs=0.007)
    assert shares.std().item() == pytest.approx(0.38 / 12**0.5, abs=0.007)
    assert (changed.mean(dim=0) - 0.21).abs().max() < 0.035


def test_the_noise_is_gaussian_and_fresh_for_each_image_channel_and_call():
    images, masks = grey(20)
    transform = ForegroundPatchNoise(1, noise_area=(1, 1), noise_std=0.1)
    noise = torch.cat([transform(images, masks)[0] for _ in range(2)]) - 0.5
    assert stats.kstest(noise.flatten() / 0.1, "norm").pvalue > 0.01
    correlations = torch.corrcoef(noise.view(120, -1)) - torch.eye(120)
    assert correlations.abs().max() < 0.15


def test_uint8_noise_has_half_of_full_scale_and_is_clipped():
    images = torch.full((40, 3, 32, 32), 128, dtype=torch.uint8)
    result, _ = ForegroundPatchNoise(1, noise_area=(1, 1))(images, grey(40)[1])
    for level in (0, 64, 128, 200, 254):
        expected = stats.norm.cdf(level + 0.5, 128, 127.5)
        assert (result <= level).float().mean().item() == pytest.approx(expected, abs=0.005)


def test_grids_and_permutations_are_uniform():
    result, _ = BackgroundPatchShuffle(1)(*numbered(3000))
    steps = result[:, 0].int().diff(dim=2) == 1
    whole_quarters, whole_pairs = steps[:, :, [0, 1, 2, 4, 5, 6]].flatten(1).all(1), steps[:, :, ::2].flatten(1).all(1)
    assert [part.float().mean().item() for part in (whole_quarters, whole_pairs)] == pytest.approx(
        [1 / 3, 2 / 3], abs=0.03
    )
    _, counts = result[whole_quarters].flatten(1).unique(dim=0, return_counts=True)
    assert len(counts) == 24
    assert stats.chisquare(counts).pvalue > 0.01


def test_rows_and_columns_apart():
    images, masks = numbered(20)
    result, _ = BackgroundPatchShuffle(1, grids=[(8, 1)])(images, masks)
    assert torch.equal(result % 8, images % 8)
    assert not torch.equal(result, images)


def test_only_a_share_of_the_patches_moves():
    images, masks = numbered(500)
    moved = (BackgroundPatchShuffle(1, grids=[8], shuffle_share=0.5)(images, masks)[0] != images).flatten(1)
    assert moved.sum(1).max() == 32
    assert moved.sum(1).float().mean().item() == pytest.approx(31, abs=0.2)  # one fixed point, on average
    assert (moved.float().mean(0) - 31 / 64).abs().max() < 0.1


@pytest.mark.parametrize(
    "wrong",
    [
        {"p": 1.5},
        {"p": float("nan")},
        {"noise_p": -1},
        {"shuffle_p": 2},
        {"noise_area": (0.4, 0.1)},
        {"noise_area": 0.2},
        {"noise_std": 128},
        {"grids": []},
        {"grids": [0]},
        {"grids": [(2, 2, 2)]},
        {"noise_grids": [2.5]},
        {"shuffle_share": 2},
    ],
)
def test_a_wrong_argument_is_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        DualRegionAugment(**wrong)


@pytest.mark.parametrize(
    ("inputs", "advice"),
    [
        ((torch.rand(3, 8, 8),), "fbaug masks"),
        ((torch.rand(3, 8, 8), 3), "fbaug masks"),
        ((torch.rand(3, 8, 8), None), "fbaug masks"),
        ((torch.rand(3, 8, 8), torch.ones(8, 9)), r"needs a mask of shape \(8, 8\)"),
        ((torch.rand(8, 8, 3), torch.ones(8, 8)), "Channels come first"),
        ((torch.rand(2, 3, 8, 8), torch.ones(8, 8)), r"shape \(2, 8, 8\)"),
        ((torch.rand(3, 8, 8) - 0.5, torch.ones(8, 8)), "before Normalize"),
        ((torch.rand(3, 8, 8) * 255, torch.ones(8, 8)), "divide"),
        ((torch.full((3, 8, 8), torch.nan), torch.ones(8, 8)), "0–1"),
        ((torch.ones(3, 8, 8, dtype=torch.int64), torch.ones(8, 8)), "uint8 or float"),
        ((np.ones((8, 8, 3)), np.ones((8, 8))), "NumPy"),
    ],
)
def test_wrong_input_says_what_to_do(inputs, advice):
    with pytest.raises(ValueError, match=advice):
        DualRegionAugment(0)(*inputs)


@pytest.mark.parametrize(
    "form",
    [
        lambda mask: mask[None],
        lambda mask: mask.byte(),
        lambda mask: mask.long() * 40,
        lambda mask: mask.byte() * 200 + 20,
        lambda mask: mask * 0.6 + 0.2,
        lambda mask: mask * 200.0 + 20,
        lambda mask: Image.fromarray(mask.numpy()),
        lambda mask: torch.from_numpy(np.array(Image.fromarray(mask.numpy()))),
        tv_tensors.Mask,
    ],
)
def test_every_form_of_a_mask_gives_the_same_image(form):
    (image,), (mask,) = sample(1)
    results = []
    for given_mask in mask, form(mask):
        torch.manual_seed(0)
        results.append(DualRegionAugment(1)(image, given_mask)[0])
    assert torch.equal(*results)


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_pil_gives_pil_with_the_pixels_of_the_tensor_path(mode):
    (pixels,), (mask,) = sample(1, len(mode))
    torch.manual_seed(0)
    picture, _ = DualRegionAugment(1)(v2.functional.to_pil_image(pixels), mask)
    torch.manual_seed(0)
    assert picture.mode == mode
    assert torch.equal(v2.functional.pil_to_tensor(picture), DualRegionAugment(1)(pixels, mask)[0])


def test_in_a_compose_the_mask_follows_and_labels_pass_through():
    mask = torch.zeros(32, 32, dtype=torch.bool)
    mask[4:20, 2:12] = True
    image = torch.where(mask, 255, torch.randint(200, (3, 32, 32))).byte()
    boxes = tv_tensors.BoundingBoxes([[2, 4, 12, 20]], format="XYXY", canvas_size=(32, 32))
    pipeline = v2.Compose([v2.RandomCrop(28), v2.RandomHorizontalFlip(1), BackgroundPatchShuffle(1)])
    result, target = pipeline(tv_tensors.Image(image), {"boxes": boxes, "mask": tv_tensors.Mask(mask), "label": 7})
    assert isinstance(result, tv_tensors.Image)
    assert isinstance(target["boxes"], tv_tensors.BoundingBoxes)
    assert (result.data[:, target["mask"].data] == 255).all()
    assert target["label"] == 7


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_workers_draw_differently_and_repeat_for_a_seed(start):
    folder = MaskedImageFolder(make_classes("photos", ["a"], 1, "photos_masks"), transform=DualRegionAugment(1))

    def epochs(count, context):
        generator = torch.Generator().manual_seed(0)
        loader = DataLoader(
            folder, sampler=[0] * 4, num_workers=2, multiprocessing_context=context, generator=generator
        )
        return torch.cat([images for _ in range(count) for images, _, _ in loader])

    drawn = epochs(2, "fork")
    assert len(drawn.unique(dim=0)) == 8
    assert torch.equal(epochs(1, start), drawn[:4])
