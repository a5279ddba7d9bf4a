"""The examples in the docs run: `python` blocks as they are, and `sh` blocks with small settings added."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import torch
import torchvision

from fbaug.cli import main

from helpers import QUICK_REID, ROOT, TINY, examples, make_classes, make_people, snapshot, write_files

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SMALL = {
    "experiment=classify": [*TINY, "train.epochs=1", "train.min_epoch_steps=1"],
    "experiment=adapt": ["adapt.epochs=1", "adapt.min_epoch_steps=1"],
    "experiment=shortcut_demo": ["train.epochs=1", "train.min_epoch_steps=1"],
    "experiment=reid_custom": QUICK_REID,
    "experiment=demo": ["source.epochs=1", "adapt.epochs=1"],
    "experiment=benchmark": [*TINY, "source.epochs=1", "adapt.epochs=1"],
}


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples(page, train, u2net_file, plain_guide):
    for seed, folder in enumerate(["photos", "new_photos", "traffic/day", "traffic/night"]):
        make_classes(folder, ["cat", "dog"], 4, f"{folder}_masks", seed)
    make_people("crops", masks="crops_masks")
    Path("photos.txt").write_text("cat/0.png 0\ndog/0.png 1\n")
    train("experiment=classify", "data.root=photos", *SMALL["experiment=classify"], output="earlier")
    shutil.copy(next(Path("earlier").rglob("model.pt")), "model.pt")
    write_files(page)
    if page.name == "models.md":
        torch.save(torchvision.models.resnet18(num_classes=2).state_dict(), "last.ckpt")

    for language, text in examples(page):
        if language == "python":
            exec(text, {})
            continue
        for line in text.splitlines():
            _, *arguments = shlex.split(line, comments=True)
            arguments += [small for argument in arguments for small in SMALL.get(argument, [])]
            if arguments[0] == "masks":
                shutil.rmtree("photos_masks")
                arguments += [] if "--segmenter" in arguments else ["--weights", str(u2net_file), "--size", "32", "32"]
            before = snapshot(".")
            main(arguments)
            assert snapshot(".").items() - before.items(), f"{line} wrote nothing"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
