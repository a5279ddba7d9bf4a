from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fbaug import DualRegionAugment, load_image
from fbaug.errors import UserError
from fbaug.transforms import kernels

from helpers import QUICK_CLASSIFY, QUICK_PACS, QUICK_REID, fbaug, make_classes, make_people, save, task

OBJECT, GREY = 255, 127


def numbered(count, size, masks):
    """Image n has the background n, and every object is white."""
    images = torch.arange(count, dtype=torch.uint8).view(-1, 1, 1, 1).repeat(1, 3, *size)
    return images.masked_fill(masks[:, None], OBJECT)


@given(st.integers(2, 9), st.integers(8, 40), st.integers(8, 40), st.booleans(), st.sampled_from([1, 1 << 30]))
def test_a_background_comes_whole_from_one_other_image_and_never_from_an_object(count, height, width, floats, chunk):
    masks = torch.rand(count, height, width) < 0.2
    images = numbered(count, (height, width), masks)
    given_images = images / 255 if floats else images.clone()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernels, "CPU_CHUNK_BYTES", chunk)
        result, _ = DualRegionAugment(1, noise_p=0, swap=True)(given_images, masks)
    assert torch.equal(given_images, images / 255 if floats else images)
    result = (result * 255 + 1e-3).byte() if floats else result
    for number, (image, mask) in enumerate(zip(result, masks, strict=True)):
        assert (image[:, mask] == OBJECT).all()
        background = set(image[:, ~mask].unique().tolist()) - {GREY}
        assert len(background) <= 1
        assert background <= set(range(count)) - {number}


def test_all_clear_patches_are_used_and_no_others():
    masks = torch.zeros(2, 32, 32, dtype=torch.bool)
    masks[1, 9:23, 9:23] = True
    masks[0, 0, 0] = True
    images = torch.arange(16, dtype=torch.uint8).view(4, 4).repeat_interleave(8, 0).repeat_interleave(8, 1)
    result, _ = DualRegionAugment(1, noise_p=0, grids=[4], swap=True)(images.repeat(2, 3, 1, 1), masks)
    assert set(result[0][:, ~masks[0]].unique().tolist()) == set(range(16)) - {5, 6, 9, 10}


def test_the_chance_holds_and_the_other_images_stay():
    masks = torch.rand(100, 8, 8) < 0.1
    images = numbered(100, (8, 8), masks)
    result, _ = DualRegionAugment(0.3, noise_p=0, swap=True)(images, masks)
    assert 18 < (result != images).flatten(1).any(dim=1).sum() < 42


def test_an_image_whose_mask_is_empty_can_be_spared_as_taker_and_as_giver():
    masks = torch.zeros(2, 8, 8, dtype=torch.bool)
    masks[0, :2] = True
    images = numbered(2, (8, 8), masks)
    result, _ = DualRegionAugment(1, noise_p=0, swap=True, shuffle_empty=False)(images, masks)
    assert torch.equal(result[1], images[1])
    assert result[0].unique().tolist() == [GREY, OBJECT]


@pytest.mark.parametrize("batch", [(), (1,)])
def test_one_image_alone_is_refused(batch):
    with pytest.raises(UserError, match="one image alone"):
        DualRegionAugment(swap=True)(torch.zeros(*batch, 3, 8, 8), torch.ones(*batch, 8, 8, dtype=torch.bool))


def test_the_papers_arms_keep_their_identity():
    assert "augment.swap" not in task("experiment=pacs_single").settings()
    assert task("experiment=pacs_single", "augment=swap").settings()["augment.swap"] is True


def test_the_commands_swap_between_images_of_different_sizes(refused):
    for name, shade, side in ("a", 10, 24), ("b", 90, 40):
        mask = np.zeros((side, side), dtype=bool)
        mask[: side // 3, : side // 3] = True
        save(f"d/{name}.png", np.where(mask[..., None], OBJECT, np.full((side, side, 3), shade)).astype(np.uint8))
        save(f"d_masks/{name}.png", mask)
    fbaug("augment", "d", "out", "--arm", "swap")
    assert load_image("out/a.png").unique().tolist() == [90, OBJECT]
    assert load_image("out/b.png").unique().tolist() == [10, OBJECT]
    fbaug("preview", "d", "--arm", "swap")
    assert np.asarray(Image.open("d_preview.png"))[200, -30].tolist() == [90] * 3
    assert "one alone" in refused("augment", "d/a.png", "alone", "--arm", "swap")
    assert not Path("alone").exists()


def test_every_trainer_takes_it(train, tiny_pacs):
    make_classes("d", "ab", 3, "d_masks")
    make_people("crops", masks="crops_masks")
    train(*QUICK_CLASSIFY, "data.root=d", "augment=swap")
    train("experiment=reid_custom", "data.root=crops", *QUICK_REID, "augment=swap")
    pacs = [f"data.root={tiny_pacs}", f"masks.root={tiny_pacs}/PACS_masks", *QUICK_PACS]
    assert [record.arm for record in train("experiment=pacs_single", "pairs=P2S", *pacs, "augment=swap")] == [
        "swap"
    ] * 3
