from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

from fbaug import load_mask
from fbaug.data.folders import find_images
from fbaug.data.mask_statistics import MaskStatistics
from fbaug.errors import UserError
from fbaug.masks.prediction import predict_masks
from fbaug.masks.u2net import U2Net, U2NetScores, load_u2net
from fbaug.system.hardware import Hardware

from helpers import Bright, make_classes, save, task

CPU = Hardware(torch.device("cpu"))
BF16 = Hardware(torch.device("cpu"), bf16=True)


@pytest.mark.parametrize(("small", "parameters"), [(False, 44_009_869), (True, 1_131_181)])
def test_both_sizes_have_their_published_shape_and_load(small, parameters):
    network = U2Net(small).eval()
    assert sum(parameter.numel() for parameter in network.parameters()) == parameters
    assert {"stage1.rebnconv7.conv_s1.weight", "stage5d.rebnconv3d.bn_s1.running_var"} < set(network.state_dict())
    safetensors.torch.save_file(network.state_dict(), "weights.safetensors")
    images = torch.randn(1, 3, 33, 47)
    assert torch.equal(load_u2net(Path("weights.safetensors"))(images), network(images))


def test_the_segmenter_follows_the_makers_recipe():
    network = U2Net(small=True)
    for _ in range(3):  # BatchNorm statistics worth folding
        network(torch.randn(4, 3, 64, 64))
    image = torch.randint(180, (1, 3, 48, 48), dtype=torch.uint8)
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    saliency = network.eval()((image / image.max() - mean) / std).sigmoid()
    expected = (saliency - saliency.min()) / (saliency.max() - saliency.min()) > 0.5
    segmenter = U2NetScores(network)
    assert ((segmenter(torch.cat([image, image * 0]))[:1] > 0) == expected).float().mean() > 0.999
    assert segmenter(image * 0).isfinite().all()
    with BF16.autocast():
        scores = segmenter(image)
    assert torch.equal(scores, segmenter(image))


def test_a_foreign_checkpoint_is_named():
    torch.save({"weight": torch.zeros(1)}, "other.pth")
    with pytest.raises(UserError, match=r"other\.pth is not a U²-Net"):
        load_u2net(Path("other.pth"))


def test_prediction_resumes_and_follows_changed_images():
    make_classes("d", "ab", 3, "truth")

    def predict(segmenter):
        return predict_masks(find_images(Path("d")), Path("cache"), lambda: segmenter, (312, 312), CPU)

    with pytest.raises(KeyboardInterrupt):
        predict(Bright(limit=4))
    masks = predict(resumed := Bright())
    assert resumed.seen == 2
    assert all(torch.equal(load_mask(masks.path(row)), load_mask("truth/a/0.png")) for row in range(6))
    save("d/a/0.png", np.zeros((10, 30), dtype=np.uint8))
    masks = predict(again := Bright())
    assert again.seen == 1
    assert torch.equal(load_mask(masks.path(0)), torch.zeros(10, 30, dtype=torch.bool))


def test_statistics_count_the_failures():
    statistics = MaskStatistics(np.array([0.5, 0.05, 0, 1, 0, 0.3]), np.zeros(6))
    assert statistics.counts() == {"count": 6, "empty": 2, "full": 1, "doubtful": 4}
    assert statistics.doubtful.tolist() == [2, 3, 4, 1]


@pytest.mark.parametrize("hardware", [CPU, BF16], ids=["fp32", "bf16"])
def test_sam2_runs_at_a_size_that_is_not_square(hardware):
    import transformers

    transformers.Sam2Model(transformers.Sam2Config()).save_pretrained("sam2")
    save("d/a.png", np.random.default_rng(0).integers(256, size=(50, 21, 3), dtype=np.uint8))
    masks = task("masks=sam2", "masks.weights=sam2", "masks.size=[64,32]").masks.files(find_images(Path("d")), hardware)
    assert load_mask(masks.path(0)).shape == (50, 21)


def test_u2net_against_its_makers_masks(outside):
    folder = outside("FBAUG_TEST_U2NET_DATA")
    images = find_images(folder / "test_images")
    masks = task(f"masks.weights={outside('FBAUG_TEST_U2NETP')}").masks.files(images, CPU)
    overlaps = []
    for row, name in enumerate(images.names):
        ours, theirs = load_mask(masks.path(row)), load_mask((folder / "u2netp_results" / name).with_suffix(".png"))
        overlaps.append((ours & theirs).sum() / (ours | theirs).sum())
    print(f"median IoU {np.median(overlaps):.4f}")
    assert len(overlaps) == 18
    assert np.median(overlaps) >= 0.98
