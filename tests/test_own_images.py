"""From a messy folder to a model: masks, preview, augment, classify, adapt, predict and export."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

from fbaug import load_image, load_mask

from helpers import (
    QUICK_ADAPT,
    QUICK_REID,
    TINY,
    assert_same_weights,
    blob,
    fbaug,
    make_classes,
    make_people,
    read_csv,
    save,
    snapshot,
    weights_in,
)

CLASSES = ["=1+1", "café au lait", "plain"]
CLASSIFY = ["experiment=classify", "augment=fbaug", *TINY, "train.epochs=4", "train.lr=0.02"]


def make_messy(root):
    rng = np.random.default_rng(0)
    turned = Image.Exif()
    turned[0x0112] = 6
    for label, name in enumerate(CLASSES):
        save(root / name / "IMG 1.JPG", np.rot90(blob(rng, label, (90, 60))[0]), exif=turned)
        save(root / name / "IMG 1.png", Image.fromarray(blob(rng, label, (31, 57))[0]).convert("RGBA"))
        save(root / name / "été.png", Image.fromarray(blob(rng, label)[0]).quantize(16))
        save(root / name / "more" / "-2.jpg.jpg", Image.fromarray(blob(rng, label, (40, 40))[0]).convert("CMYK"))
        for stray in "Thumbs.db", "._IMG 1.JPG", "notes.txt":
            (root / name / stray).write_text("stray")
    return root


@pytest.fixture
def photos():
    return make_messy(Path("my photos"))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    fbaug("train", *CLASSIFY, "augment=none", f"data.root={make_messy(folder / 'photos')}", f"output_dir={folder}")
    return next(folder.rglob("model.pt"))


def test_masks_then_preview_then_classify(photos, u2net_file, train, capsys):
    before = snapshot(photos)
    fbaug("masks", photos, "--weights", u2net_file, "--size", 32, 32)
    assert "12 masks" in capsys.readouterr().out
    assert load_mask("my photos_masks/plain/IMG 1.JPG.png").shape == (90, 60)

    corrected = save("my photos_masks/plain/été.png", np.zeros((24, 24), dtype=bool))
    fbaug("masks", photos, "--weights", u2net_file, "--size", 32, 32)
    assert not load_mask(corrected).any()
    for _ in range(2):
        fbaug("preview", photos)
    assert (255, 0, 0) in {colour for _, colour in Image.open("my photos_preview.png").getcolors(1 << 24)}

    (record,) = train(*CLASSIFY, f"data.root={photos}")
    assert record.masks["source"] == "folder my photos_masks"
    assert record.data == {"name": "my photos", "classes": 3, "train": 9, "test": 3}
    fbaug("masks", photos, "--weights", u2net_file, "--size", 32, 32, "--overwrite")
    assert load_mask(corrected).any()
    assert snapshot(photos) == before


def test_preview_of_one_image_predicts_its_mask(photos, u2net_file):
    fbaug("preview", photos / "plain/été.png", "--weights", u2net_file, "--size", 32, 32)
    assert Image.open("été_preview.png").width > 5 * 224


def test_augment_writes_seeded_copies():
    make_classes("d", "ab", 2, "d_masks")
    for output, seed in ("first", 0), ("same", 0), ("other", 1):
        fbaug("augment", "d", output, "--copies", 2, "--arm", "bps", "--seed", seed)
    assert len(snapshot("first")) == 8
    assert snapshot("first") == snapshot("same") != snapshot("other")
    unchanged = (load_image("first/b/1_2.png") == load_image("d/b/1.png")).all(dim=0)
    assert unchanged[load_mask("d_masks/b/1.png")].all()
    assert not unchanged.all()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("masks d -o d", "overlaps"),
        ("masks d -o d/a/masks", "overlaps"),
        ("masks d -o . --overwrite", "overlaps"),
        ("masks absent", "does not exist"),
        ("augment d d", "overlaps"),
        ("augment d d_masks", "overlaps"),
        ("augment d other", "in use"),
        ("augment d new -p 2", "between 0 and 1"),
        ("augment d new --masks other", "exactly one mask"),
        ("preview d -o d/a/0.png", "overlaps"),
        ("preview d -o other/z/0.png", "not an earlier picture"),
        ("predict absent.pt d", "no model"),
        ("predict d/a/0.png d", "not an fbaug model"),
        ("predict MODEL d -o d/a/0.png --overwrite", ".csv"),
        ("predict MODEL d -o notes.csv", "--overwrite"),
        ("export MODEL -o MODEL --overwrite", ".onnx"),
        ("train experiment=classify data.root=other", "two classes"),
    ],
)
def test_mistakes_are_refused_and_nothing_is_lost(command, cause, refused, model):
    make_classes("d", "ab", 1, "d_masks")
    make_classes("other", "z", 1)
    Path("notes.csv").write_text("mine")
    before = snapshot(".")
    assert cause in refused(*command.replace("MODEL", str(model)).split())
    assert snapshot(".") == before


def test_the_users_test_folder_is_scored_and_steers_nothing(train):
    scores = []
    for name, classes in {"true": "abc", "false": "bca"}.items():
        make_classes(f"{name}/train", "abc", 4)
        make_classes(f"{name}/test", classes, 2, seed=1)
        (record,) = train(*CLASSIFY, "augment=none", f"data.root={name}", output=f"{name}_runs")
        scores.append(record.scores[record.setting]["accuracy"])
    assert scores == [100, 0]
    assert_same_weights(*(list(weights_in(name).values()) for name in ("true_runs", "false_runs")))


def test_a_transformer_backbone_trains_and_adapts(train):
    make_classes("d", "ab", 3)
    backbone = ["model.backbone=test_vit", "model.pretrained=false", "image.resize=32", "image.crop=32"]
    train("experiment=classify", "data.root=d", "augment=none", "train.epochs=1", *backbone, output="source")
    (record,) = train(*QUICK_ADAPT, "data.root=d", f"source_model={next(Path('source').rglob('model.pt')).parent}")
    assert record.backbone == "test_vit"


def test_adapt_to_unlabelled_images(photos, model, train):
    shutil.copytree(photos, "unlabelled/any folder")
    (record,) = train(*QUICK_ADAPT, "data.root=unlabelled", f"source_model={model}")
    assert record.scores == {}
    (folder,) = Path("outputs/adapt").glob("*/*/*")
    fbaug("predict", folder, "unlabelled")
    fbaug("predict", model, "unlabelled", "-o", "before.csv")
    pairs = zip(read_csv("unlabelled_predictions.csv"), read_csv("before.csv"), strict=True)
    assert read_csv(folder / "predictions.csv") == [
        after | {"source_class": before["class"]} for after, before in pairs
    ]
    assert not torch.equal(*(torch.load(path)["weights"]["bottleneck.weight"] for path in (model, folder / "model.pt")))


def test_list_labels_are_scored_and_steer_nothing(photos, model, train):
    for name, shift in {"true": 0, "false": 1}.items():
        lines = [
            f"{folder}\\{file} {CLASSES[(label + shift) % 3]}"
            for label, folder in enumerate(CLASSES)
            for file in ("été.png", "IMG 1.JPG")
        ]
        Path("list.txt").write_text("\r\n".join(lines), encoding="utf-8-sig")
        (record,) = train(
            *QUICK_ADAPT, f"data.root={photos}", "data.list=list.txt", f"source_model={model}", output=name
        )
        assert record.scores[record.setting]["source_only"] == 100 - 100 * shift
    assert_same_weights(*(list(weights_in(name).values()) for name in ("true", "false")))


def test_adapt_scores_by_name_and_names_what_it_cannot_score(photos, model, train, capsys):
    (photos / "plain").rename(photos / "PLAIN")
    make_classes(photos, ["unsorted"], 2)
    shutil.copy(photos / "PLAIN/été.png", photos / "stray.png")
    (record,) = train(*QUICK_ADAPT, f"data.root={photos}", f"source_model={model}")
    assert (record.data["images"], record.data["scored"]) == (15, 12)
    scores = record.scores[record.setting]
    assert (scores["source_only"], scores["source_only_class_mean"]) == (100, 100)
    assert scores["class_mean"] == pytest.approx(np.mean(list(record.details["per_class"][record.setting].values())))
    printed = capsys.readouterr()
    assert "3 images that are in none of the classes (stray.png, unsorted/)" in printed.err
    assert "mean over classes" in printed.out


def test_adapt_says_before_training_why_nothing_is_scored(model, train, capsys):
    train(
        *QUICK_ADAPT,
        f"data.root={make_classes('d', ['monday'], 3)}",
        f"source_model={model}",
        "dry_run=true",
        output=".",
    )
    assert "Nothing is scored: their classes are monday, and the model's are =1+1" in capsys.readouterr().err


def test_accuracy_and_the_mean_over_classes_are_both_reported(train, capsys):
    make_classes("d/train", "ab", 4)
    make_classes("d/test", "a", 3, seed=1)
    make_classes("d/test", "b", 1, seed=2)  # it looks like an a
    (record,) = train(*CLASSIFY, "augment=none", "data.root=d")
    assert record.scores[record.setting] == {"accuracy": 75, "class_mean": 50}
    printed = capsys.readouterr()
    assert "mean over classes" in printed.out
    assert "8 images of 2 classes: a (4), b (4)" in printed.err


def test_predictions_are_right_and_stay_text(photos, model):
    fbaug("predict", model, photos)
    rows = read_csv("my photos_predictions.csv")
    assert len(rows) == 12
    assert all(row["file"].split("/")[0] == row["class"] and 1 / 3 < float(row["confidence"]) <= 1 for row in rows)
    assert {row["class"] for row in rows} == {"'=1+1", "café au lait", "plain"}


def run_onnx(path, image):
    session = onnxruntime.InferenceSession(path)
    return session, session.run(None, {"images": load_image(image).permute(1, 2, 0)[None].numpy()})[0][0]


def test_onnx_gives_what_predict_gives(photos, model):
    fbaug("export", model, "-o", "model.onnx")
    fbaug("predict", model, photos / "plain", "-o", "plain.csv")
    for row in read_csv("plain.csv"):
        session, probabilities = run_onnx("model.onnx", photos / "plain" / row["file"])
        assert (
            json.loads(session.get_modelmeta().custom_metadata_map["classes"])[probabilities.argmax()] == row["class"]
        )
        assert probabilities.max() == pytest.approx(float(row["confidence"]), abs=0.01)


@pytest.mark.parametrize(("recipe", "width"), [("paper", 512), ("improved", 64)])
def test_reid_features_from_predict_and_from_onnx(train, refused, recipe, width):
    make_people("crops")
    arguments = ["experiment=reid_custom", "data.root=crops", "augment=none", f"recipe={recipe}", *QUICK_REID]
    train(*arguments, "image.resize=[48,24]")
    model = next(Path("outputs").rglob("model.pt"))
    fbaug("predict", model, "crops/query", "-o", "features.csv")
    fbaug("export", model)
    name, *feature = read_csv("features.csv")[0].values()
    assert len(feature) == width
    assert run_onnx(model.with_suffix(".onnx"), f"crops/query/{name}")[1] @ np.array(feature, float) == pytest.approx(
        1, abs=1e-3
    )
    assert "ReID model" in refused("train", *QUICK_ADAPT, "data.root=crops", f"source_model={model}")


@pytest.mark.parametrize("sweep", [[], ["-m"]])
@pytest.mark.parametrize("name", ["été (2), l'hiver=[x]", "1.10", "true"])
def test_any_folder_name_can_be_given_to_hydra(name, sweep, train):
    make_classes(name, "ab", 2)
    (record,) = train(*sweep, *CLASSIFY, "train.epochs=1", "augment=none", f"data.root={name}", output="résultats")
    assert record.data["name"] == name
