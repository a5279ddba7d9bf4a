"""Weights load completely or not at all."""

from pathlib import Path

import pytest
import safetensors.torch
import timm
import torch

from fbaug.errors import UserError
from fbaug.masks.sam2 import Sam2Scores
from fbaug.models.backbones import Backbone, create_backbone
from fbaug.system.hardware import Hardware

from helpers import make_network, task

OPTIONS = task().model.options


def random_weights(**options):
    weights = timm.create_model("resnet10t", **OPTIONS | options).state_dict()
    return {name: torch.rand(tensor.shape) if tensor.ndim else tensor for name, tensor in weights.items()}


def under(prefix, weights):
    return {prefix + name: tensor for name, tensor in weights.items()}


def load(path, name="resnet10t", options=OPTIONS, size=(16, 16)):
    return create_backbone(name, options, size, Backbone(backbone=name, weights=path)).state_dict()


@pytest.mark.parametrize(
    "wrap",
    [
        lambda weights: weights,
        lambda weights: under("module.", weights),
        lambda weights: {"epoch": 3, "state_dict": under("model.", weights)},
        lambda weights: {"model_state_dict": under("_orig_mod.encoder.", weights), "optimizer": {"state": {0: {}}}},
        lambda weights: {"state_dict": random_weights(), "state_dict_ema": weights},
        lambda weights: {name: tensor for name, tensor in weights.items() if "num_batches" not in name},
    ],
)
def test_every_tensor_is_loaded_from_under_any_wrapper(wrap):
    weights = random_weights()
    torch.save(wrap(weights), "last.ckpt")
    torch.testing.assert_close(load("last.ckpt"), {name: weights[name] for name in weights if "fc." not in name})


def test_fbaugs_own_model_gives_its_backbone():
    network = make_network(Hardware(torch.device("cpu")))
    network.save(Path("model.pt"))
    torch.testing.assert_close(load("model.pt"), network.backbone.state_dict())


def test_a_transformers_position_embedding_is_fitted_to_the_image():
    weights = timm.create_model("test_vit").state_dict()
    safetensors.torch.save_file(under("model.", weights), "vit.safetensors")
    loaded = load("vit.safetensors", "test_vit", {}, (32, 32))
    assert loaded["pos_embed"].shape[1] == 5 < weights["pos_embed"].shape[1]
    assert torch.equal(loaded["blocks.0.attn.qkv.weight"], weights["blocks.0.attn.qkv.weight"])


def test_a_prefix_is_found_for_a_family_whose_keys_timm_converts():
    name, options = "swin_tiny_patch4_window7_224", {"embed_dim": 24, "depths": (1, 1, 1, 1)}
    weights = timm.create_model(name, **options).state_dict()
    torch.save({"state_dict": under("net.", weights)}, "last.ckpt")
    loaded = load("last.ckpt", name, options, (224, 224))
    torch.testing.assert_close(loaded, {key: weights[key] for key in weights if "head." not in key})


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: {"features.0.weight": torch.zeros(1)}, r"features.0.weight, and lacks(.|\n)*conv1.0.weight"),
        (lambda: {k: v for k, v in random_weights().items() if k != "bn1.running_var"}, r"\(1\):\n  bn1.running_var"),
        (lambda: random_weights(channels=[16, 32, 64, 128]), "other shapes"),
        (lambda: random_weights(layers=(2, 1, 1, 1)), r"larger network(.|\n)*layer1.1"),
        (lambda: {"student": random_weights(), "teacher": random_weights()}, "under student., teacher."),
        (lambda: torch.nn.Linear(1, 1), "state_dict"),
    ],
)
def test_a_file_that_does_not_fill_the_backbone_is_refused(make, cause):
    torch.save(make(), "last.ckpt")
    with pytest.raises(UserError, match=f"last.ckpt.*{cause}"):
        load("last.ckpt")


def test_an_option_cannot_add_random_layers_to_a_download(monkeypatch):
    monkeypatch.setattr("timm.models._builder.load_pretrained", lambda *_, **__: None)
    start = Backbone(backbone="resnet18")
    assert create_backbone("resnet18", {"output_stride": 16}, (32, 32), start).num_features == 512
    with pytest.raises(UserError, match=r"layer1\.2"):
        create_backbone("resnet18", {"layers": (3, 2, 2, 2)}, (32, 32), start)


def test_a_sam2_folder_that_lacks_a_tensor_is_refused():
    import transformers

    transformers.Sam2Config().save_pretrained("sam2")
    safetensors.torch.save_file({"other": torch.zeros(1)}, "sam2/model.safetensors", {"format": "pt"})
    with pytest.raises(UserError, match="lacks these tensors of SAM 2"):
        Sam2Scores("sam2", (64, 64))
