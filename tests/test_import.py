"""Other programs' classifiers in, and adapted weights back out."""

import json
from pathlib import Path

import pytest
import safetensors.torch
import timm
import torch
import torchvision
from torch import nn
from torchvision.transforms.v2.functional import normalize

from fbaug.adaptation.batchnorm import batch_norms
from fbaug.data.class_names import read_class_names
from fbaug.errors import UserError
from fbaug.models.network import Network

from helpers import QUICK_ADAPT, assert_same_weights, fbaug, make_classes

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
IMAGES = torch.rand(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))
IMPORT = ["import", "last.ckpt", "--classes", "classes.txt", "--size", 32]


@pytest.fixture(autouse=True)
def _classes():
    Path("classes.txt").write_text("cat\ndog\nfox\n")


def trained(model):
    """With BatchNorm statistics of its own."""
    for layer in batch_norms(model):
        layer.momentum = None
    with torch.no_grad():
        model.train()(normalize(torch.rand(64, 3, 32, 32), IMAGENET_MEAN, IMAGENET_STD))
    return model.eval()


def resnet(head=None):
    model = torchvision.models.resnet18(num_classes=3)
    model.fc = head or model.fc
    return trained(model)


class AdaContrastClassifier(nn.Sequential):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(torchvision.models.resnet18(num_classes=16), nn.BatchNorm1d(16))
        with pytest.warns(FutureWarning):  # its authors use the earlier form, with weight_g and weight_v
            self.fc = nn.utils.weight_norm(nn.Linear(16, 3))


def under(prefix, model):
    return {prefix + key: tensor for key, tensor in model.state_dict().items()}


def assert_same_logits(original, mean=IMAGENET_MEAN, std=IMAGENET_STD):
    logits = Network.load(Path("model.pt"))(IMAGES)[1]
    assert logits.std(dim=0).max() > 1e-3
    torch.testing.assert_close(logits, original.eval()(normalize(IMAGES, mean, std)), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("resnet18", resnet),
        ("resnet18", lambda: resnet(nn.Sequential(nn.Dropout(), nn.Linear(512, 3, bias=False)))),
        ("resnet18", lambda: trained(AdaContrastClassifier())),
        ("mobilenet_v3_small", lambda: trained(torchvision.models.mobilenet_v3_small(num_classes=3))),
        ("efficientnet_b0", lambda: trained(torchvision.models.efficientnet_b0(num_classes=3))),
        ("efficientnet_b0", lambda: trained(timm.create_model("efficientnet_b0", num_classes=3))),
    ],
)
def test_logits_equal_the_originals_and_adapted_weights_go_back(name, make, train):
    original = make()
    torch.save({"epoch": 7, "state_dict": under("module.", original)}, "last.ckpt")
    fbaug(*IMPORT, "--backbone", name)
    assert_same_logits(original)

    make_classes("new", ["unsorted"], 8)
    train(*QUICK_ADAPT, "source_model=model.pt", "data.root=new")
    (adapted,) = Path("outputs").rglob("model.pt")
    fbaug("export", adapted, "--like", "last.ckpt", "-o", "back.ckpt")
    back = torch.load("back.ckpt")
    assert (back["epoch"], list(back["state_dict"])) == (7, list(under("module.", original)))
    assert not all(map(torch.equal, back["state_dict"].values(), original.state_dict().values(), strict=False))
    nn.DataParallel(original).load_state_dict(back["state_dict"])
    fbaug("import", "back.ckpt", *IMPORT[2:], "--backbone", name, "--overwrite")
    assert_same_weights(Network.load(Path("model.pt")).state_dict(), Network.load(adapted).state_dict())


def test_a_timm_transformer_in_safetensors_with_its_own_normalisation():
    original = timm.create_model("test_vit", num_classes=3, img_size=32)
    safetensors.torch.save_file(original.state_dict(), "vit.safetensors", {"by": "me"})
    fbaug("import", "vit.safetensors", *IMPORT[2:], "--backbone", "test_vit", "--std", 0.1, 0.2, 0.3)
    assert_same_logits(original, mean=[0.5] * 3, std=[0.1, 0.2, 0.3])
    fbaug("export", "model.pt", "--like", "vit.safetensors")
    assert Path("vit_adapted.safetensors").read_bytes() == Path("vit.safetensors").read_bytes()


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model.state_dict(),
        lambda model: {"state_dict": under("model.", model) | {"criterion.weight": torch.ones(3)}, "loops": {}},
        lambda model: {"state_dict": resnet().state_dict(), "state_dict_ema": model.state_dict()},
        lambda model: {key.replace("backbone.fc", "head"): value for key, value in under("backbone.", model).items()},
    ],
)
def test_the_network_is_found_in_each_wrapper(wrap):
    original = resnet()
    torch.save(wrap(original), "last.ckpt")
    fbaug(*IMPORT, "--backbone", "resnet18")
    assert_same_logits(original)


def test_of_an_adapted_adacontrast_checkpoint_the_student_is_taken():
    student, follower = trained(AdaContrastClassifier()), AdaContrastClassifier()
    state = under("src_model.", student) | under("momentum_model.", follower) | {"mem_feat": torch.ones(16, 9)}
    torch.save({"state_dict": state}, "last.ckpt")
    fbaug(*IMPORT, "--backbone", "resnet18")
    assert_same_logits(student)


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (lambda: resnet().state_dict(), ["--backbone", "resnet34"], "lacks"),
        (lambda: resnet().state_dict(), ["--backbone", "resnet19"], "resnet19"),
        (lambda: resnet().state_dict(), ["--mean", 124, 116, 104], "divide"),
        (lambda: torchvision.models.resnet34(num_classes=3).state_dict(), [], "other tensors"),
        (lambda: resnet(nn.Linear(512, 5)).state_dict(), [], "5 outputs"),
        (lambda: resnet(nn.Identity()).state_dict(), [], "no classifier"),
        (lambda: resnet(nn.Sequential(nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 3))).state_dict(), [], "fc.2"),
        (lambda: under("teacher.", resnet()) | under("student.", resnet()), [], "several networks"),
        (resnet, [], "state_dict()"),
    ],
)
def test_what_cannot_be_imported_exactly_is_refused(content, options, cause, refused):
    torch.save(content(), "last.ckpt")
    assert cause in refused(*IMPORT, "--backbone", "resnet18", *options)
    assert not Path("model.pt").exists()


def test_the_original_is_never_overwritten(refused):
    torch.save(resnet().state_dict(), "model.pt")
    assert "overlaps" in refused("import", "model.pt", *IMPORT[2:], "--backbone", "resnet18", "--overwrite")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.txt", "\ufeffred fox\r\ncat\r\n\r\n"),
        ("c.json", json.dumps(["red fox", "cat"])),
        ("c.json", json.dumps({"cat": 1, "red fox": 0})),
        ("c.json", json.dumps({"1": "cat", "0": "red fox"})),
    ],
)
def test_class_names_keep_the_files_order(name, text):
    Path(name).write_bytes(text.encode())
    assert read_class_names(Path(name)) == ["red fox", "cat"]


def test_class_folders_are_taken_only_if_their_order_is_certain():
    assert read_class_names(make_classes("a", ["dog", "cat", ".ipynb_checkpoints"], 1)) == ["cat", "dog"]
    with pytest.raises(UserError, match="c10, c2, and timm as c2, c10"):
        read_class_names(make_classes("b", ["c2", "c10"], 1))
    with pytest.raises(UserError, match="holds splits"):
        read_class_names(make_classes("c", ["train/cat", "val/cat"], 1))
