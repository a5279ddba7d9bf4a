"""One rule for masks, in files and in tensors; and what the commands do with masks that are wrong or out of date."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageCms, ImageFilter
from torchvision import tv_tensors
from torchvision.transforms import v2

from fbaug import BackgroundPatchShuffle, DualRegionAugment, MaskedImageFolder, load_image, load_mask
from fbaug.errors import UserError

from helpers import QUICK_CLASSIFY, blob, fbaug, make_classes, save, snapshot

DISTANCE = np.hypot(*(np.mgrid[:48, :48] - 24))
OBJECT, WITH_RIM = DISTANCE < 12, DISTANCE < 15
LEFT = np.arange(48) < 24
SOFT = np.asarray(Image.fromarray(OBJECT).convert("L").filter(ImageFilter.GaussianBlur(2)))
STRIPES = np.arange(48) // 4 * 9 + 40


def paint(inside, rim, outside):
    choices = np.array([outside, rim, inside], dtype=np.uint8)
    return choices[OBJECT.astype(int) + WITH_RIM]


def kept_by_the_shuffle(mask):
    image = torch.rand(3, 48, 48)
    results = BackgroundPatchShuffle(1, grids=[8])(image.expand(20, -1, -1, -1), mask.expand(20, -1, -1))[0]
    return (results == image).all(dim=1).all(dim=0).numpy()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (paint(12, 255, 0), WITH_RIM),
        (paint(100, 0, 0), OBJECT),
        (np.where(LEFT, paint(38, 255, 0), paint(75, 255, 0)), WITH_RIM),
        ((OBJECT * STRIPES).astype(np.uint8), OBJECT),
        (paint(12, 255, 255), np.ones_like(OBJECT)),  # a crop that shows no background
        (paint(200, 40, 40), OBJECT),
        (SOFT, SOFT >= 128),
        (SOFT // 2 + 40, SOFT // 2 + 40 >= 128),
    ],
)
def test_a_file_and_each_kind_of_tensor_give_the_same_foreground(values, expected):
    assert np.array_equal(load_mask(save("mask.png", values)), expected)
    assert np.array_equal(load_mask(save("deep.png", values.astype(np.uint16) * 257)), expected)
    tensor = torch.tensor(values)
    for mask in tensor, tensor.long(), tensor.float(), tensor / 255:
        assert np.array_equal(kept_by_the_shuffle(mask), expected)


@pytest.mark.parametrize(
    "colours",
    [
        [(64, 0, 0), (224, 224, 192), (0, 0, 0)],
        [(0, 0, 100), (255, 0, 0), (255, 255, 255)],
        [(253, 231, 36), (253, 231, 36), (68, 1, 84)],
    ],
)
def test_in_a_coloured_label_map_all_but_the_background_is_foreground(colours):
    assert np.array_equal(load_mask(save("rgb.png", paint(*colours))), WITH_RIM)


def test_a_soft_mask_that_overshoots_one_is_still_cut_at_half():
    soft = torch.tensor(SOFT) / 255 * 1.1 - 0.05
    assert np.array_equal(kept_by_the_shuffle(soft), SOFT >= 128)


def test_a_palette_whose_first_entry_is_the_object_is_not_inverted():
    picture = Image.fromarray((~OBJECT).astype(np.uint8))
    picture.putpalette([255, 0, 0, 0, 0, 0])
    assert np.array_equal(load_mask(save("mask.png", picture)), OBJECT)


def test_the_foregrounds_values_can_be_named():
    assert np.array_equal(load_mask(save("trimap.png", paint(1, 3, 2)), [1]), OBJECT)
    colours = save("colours.png", paint((0, 9, 0), (7, 7, 7), (9, 0, 0)))
    assert np.array_equal(load_mask(colours, [(0, 9, 0), 7]), WITH_RIM)


def test_a_loaded_mask_follows_a_flip():
    left = np.tile(LEFT, (48, 1))
    mask = load_mask(save("mask.png", left))
    assert isinstance(mask, tv_tensors.Mask)
    image, mask = v2.Compose([v2.RandomHorizontalFlip(1), DualRegionAugment(0)])(load_image("mask.png"), mask)
    assert np.array_equal(mask, ~left)
    assert np.array_equal(image[0] > 0, ~left)


@pytest.mark.parametrize(
    ("values", "fault", "foreground"),
    [
        (paint(1, 3, 2), "full", [1, 3]),
        (paint(0, 0, 255), "as inverted masks are", [0]),
        (paint(0, 0, 0), "empty", None),
    ],
)
def test_a_set_of_masks_that_outline_nothing_is_refused(values, fault, foreground, refused, train, capsys):
    for image in make_classes("d", "ab", 2).glob("*/*"):
        save(Path("d_masks", *image.parts[1:]), values)
    assert fault in refused("train", *QUICK_CLASSIFY, "data.root=d")
    assert fault in refused("augment", "d", "copies")
    with pytest.raises(UserError, match=fault):
        MaskedImageFolder("d")
    assert not list(Path().glob("outputs/**/*.*"))
    if foreground:
        train(*QUICK_CLASSIFY, "data.root=d", f"masks.foreground={foreground}")
        share = re.search(r"(\d+)% foreground", capsys.readouterr().err)[1]
        assert int(share) == pytest.approx(100 * WITH_RIM.mean(), abs=3)
        fbaug("augment", "d", "copies", "--foreground", *foreground)
        assert MaskedImageFolder("d", foreground=foreground)[0][1].float().mean() == pytest.approx(0.3, abs=0.03)


def test_an_image_whose_mask_is_empty_is_shuffled_only_by_algorithm_1(train):
    make_classes("d", "ab", 3, "d_masks")
    save("d_masks/a/0.png", np.zeros((24, 24), dtype=bool))
    fbaug("augment", "d", "copies", "--copies", 3)
    assert all(torch.equal(load_image(f"copies/a/0_{number}.png"), load_image("d/a/0.png")) for number in (1, 2, 3))
    assert not torch.equal(load_image("copies/a/1_1.png"), load_image("d/a/1.png"))
    (record,) = train(*QUICK_CLASSIFY, "data.root=d")
    assert record.settings["augment.shuffle_empty"] is False
    empty = torch.zeros(48, 48, dtype=torch.bool)
    assert not kept_by_the_shuffle(empty).any()


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_augment_keeps_the_colour_profile(suffix):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    image, mask = blob(np.random.default_rng(0), 0)
    save(f"d/a.{suffix}", image, icc_profile=profile)
    save("d_masks/a.png", mask)
    fbaug("augment", "d", "copies")
    assert Image.open(f"copies/a.{suffix}").info["icc_profile"] == profile


def test_a_predicted_mask_follows_its_image_and_an_edited_one_is_kept(bright_segmenter, fresh_cache, refused):
    make_classes("d", "ab", 2)
    fbaug("masks", "d")
    edited = Image.open("d_masks/b/0.png")
    edited.putpixel((0, 0), 255)
    edited.save("d_masks/b/0.png")
    for name in "d/a/0.png", "d/b/0.png":
        save(name, np.roll(np.asarray(Image.open(name)), 5, axis=1))

    message = refused("train", *QUICK_CLASSIFY, "data.root=d")
    assert "a/0.png was predicted before" in message
    assert "b/0.png" not in message
    before = snapshot("d_masks")
    fbaug("masks", "d")
    assert [str(name) for name, content in snapshot("d_masks").items() if content != before[name]] == ["a/0.png"]
    assert torch.equal(load_mask("d_masks/a/0.png"), load_mask("d_masks/a/1.png").roll(5, 1))

    fbaug("masks", "d", "--overwrite")
    (kept,) = Path("d_masks/.replaced").rglob("*.png")
    assert kept.read_bytes() == before[Path("b/0.png")]


def test_masks_of_two_segmenters_are_never_mixed(bright_segmenter, fresh_cache, refused):
    make_classes("d", "a", 2)
    fbaug("masks", "d", "--segmenter", "sam2")
    make_classes("d", "b", 1, seed=1)
    assert "not from the default segmenter" in refused("masks", "d")
    fbaug("masks", "d", "--segmenter", "u2netp")
    assert bright_segmenter.seen == 2 + 3


def test_a_segmenter_that_the_user_names_wins_over_the_folder_beside(bright_segmenter, fresh_cache, train):
    make_classes("d", "ab", 2, "d_masks")
    train(*QUICK_CLASSIFY, "data.root=d")
    train("-m", *QUICK_CLASSIFY, "data.root=d", "masks=u2net,sam2")
    records = train(*QUICK_CLASSIFY, "data.root=d", "masks=u2netp")
    assert sorted(record.masks["source"] for record in records) == ["folder d_masks", "sam2", "u2net", "u2netp"]
    shutil.rmtree("d_masks")
    assert train(*QUICK_CLASSIFY, "data.root=d") == records
