"""Small data sets and settings that several test files use."""

import csv
import functools
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from fbaug.cli import main
from fbaug.commands.configs import compose
from fbaug.data.cache import Pixels
from fbaug.models.network import Preprocessing
from fbaug.report.rows import find_records
from fbaug.runs.records import Record
from fbaug.tasks.task import build_task
from fbaug.training.classifier import build_classifier
from fbaug.training.inputs import Inputs

ROOT = Path(__file__).parents[1]
TINY = ["model=tiny", "image.resize=20", "image.crop=16"]
QUICK_PACS = [*TINY, "source.epochs=1", "adapt.epochs=2", "adapt.queue_size=128"]
QUICK_CLASSIFY = ["experiment=classify", "augment=fbaug", *TINY, "train.epochs=1", "train.min_epoch_steps=1"]
QUICK_ADAPT = ["experiment=adapt", "method.guide=null", "adapt.epochs=1", "adapt.min_epoch_steps=2"]
QUICK_REID = ["model=tiny", "image.resize=[32,16]", "train.epochs=1"]


def save(path, pixels, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def blob(rng, channel, size=(24, 24)):
    """Dark noise with a bright rectangle in one channel, and the rectangle's mask."""
    image = rng.integers(80, size=(*size, 3), dtype=np.uint8)
    mask = np.zeros(size, dtype=bool)
    mask[size[0] // 4 : -size[0] // 4, size[1] // 4 : -size[1] // 4] = True
    image[mask, channel % 3] = 250
    return image, mask


class Bright(torch.nn.Module):
    """Calls bright pixels foreground, and can be made to fail after some images."""

    def __init__(self, limit=None):
        super().__init__()
        self.seen, self.limit = 0, limit

    def forward(self, images):
        if self.seen == self.limit:
            raise KeyboardInterrupt
        self.seen += len(images)
        return images.amax(dim=1, keepdim=True) - 165.0


def make_classes(root, classes, count, masks=None, seed=0):
    rng = np.random.default_rng(seed)
    for label, name in enumerate(classes):
        for number in range(count):
            image, mask = blob(rng, label)
            save(Path(root, name, f"{number}.png"), image)
            if masks:
                save(Path(masks, name, f"{number}.png"), mask)
    return Path(root)


def make_people(root, name="{person:04d}_c{camera}s1_{shot:06d}_00.jpg", cameras=2, masks=None):
    """Four people to train on and three to find, with two junk images and a distractor in the gallery."""
    rng = np.random.default_rng(0)
    shots = [("bounding_box_train", person, shot) for person in range(1, 5) for shot in range(4)]
    shots += [
        ("query" if shot == 0 else "bounding_box_test", person, shot) for person in (5, 6, 7) for shot in range(4)
    ]
    for part, person, shot in [*shots, *(("bounding_box_test", *entry) for entry in [(-1, 0), (-1, 1), (0, 0)])]:
        image, mask = blob(rng, person, (32, 16))
        file = name.format(person=person, camera=shot % cameras + 1, shot=shot).replace("-001", "-1")
        save(Path(root, part, file), image)
        if masks:
            save(Path(masks, part, file).with_suffix(".png"), mask)
    return Path(root)


def make_msmt17(root, train, test):
    lists = {"query": [], "gallery": []}
    for path in sorted(make_people("flat", "{person:04d}_{shot:03d}_{camera:02d}_0303morning_0015_0.jpg").glob("*/0*")):
        name = f"{path.name[:4]}/{path.name}"
        moved = Path(root, train if path.parent.name == "bounding_box_train" else test, name)
        moved.parent.mkdir(parents=True, exist_ok=True)
        path.rename(moved)
        if moved.is_relative_to(Path(root, test)):
            lists["query" if path.parent.name == "query" else "gallery"].append(f"{name} {int(name[:4])}\n")
    for part, lines in lists.items():
        Path(root, f"list_{part}.txt").write_text("".join(lines))


def make_veri(root):
    make_people(root, "{person:04d}_c{camera:03d}_{shot:08d}_0.jpg")
    for old, new in {"bounding_box_train": "train", "query": "query", "bounding_box_test": "test"}.items():
        Path(root, old).rename(Path(root, f"image_{new}"))


def touch(*names):
    """Files that are only listed, never decoded. Each has its own content."""
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(str(name))


def fbaug(*arguments):
    main([str(argument) for argument in arguments])


def start(*arguments, script="train.py", **options):
    command = [sys.executable, ROOT / script, *arguments]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, **streams, text=True, start_new_session=True, **options)


def finish(process):
    output, _ = process.communicate(timeout=600)
    assert process.returncode == 0, output
    return output


def epochs_logged(folder):
    return sum(len(path.read_text().splitlines()) - 1 for path in Path(folder).rglob("metrics.csv"))


def snapshot(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def records_in(folder) -> list[Record]:
    records, unreadable = find_records([Path(folder)])
    assert not unreadable
    return records


def weights_in(folder):
    """The final weights of every run under a folder, by the run's own folder."""
    paths = sorted(Path(folder).rglob("model.pt"))
    return {path.parent.name: torch.load(path, weights_only=True)["weights"] for path in paths}


def assert_same_weights(first, second):
    assert first
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def examples(page):
    """The blocks of a page that can be run."""
    return [
        (language, text)
        for language, text in blocks(page)
        if (language == "python" and not text.startswith("# my/")) or (language == "sh" and text.startswith("fbaug"))
    ]


def write_files(page):
    """Save the blocks of a page whose first line names a file, as in `# my/ideas.py`."""
    for _, text in blocks(page):
        if name := re.match(r"# (my/\S+)\n", text):
            Path(name[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(name[1]).write_text(text)


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@functools.cache
def task(*overrides):
    return build_task(compose(overrides))


def changed(settings, **changes):
    return type(settings)(**settings.model_dump() | changes)


def make_augment(**changes):
    return changed(task("rho=0.5").augment, **changes)


def make_schedule(**changes):
    return changed(task("experiment=pacs_single").adapt, **{"batch_size": 8, "queue_size": 20} | changes)


def make_inputs(device, count=12, size=20):
    rng = np.random.default_rng(0)
    np.save("images.npy", rng.integers(256, size=(count, 3, size, size), dtype=np.uint8))
    np.save("masks.npy", rng.random((count, size, size)) < 0.5)
    return Inputs(Pixels(Path("images.npy"), device), Pixels(Path("masks.npy"), device))


def make_network(hardware):
    image = Preprocessing(resize=20, crop=16, interpolation="bilinear")
    return build_classifier(task().model, image, "abc").place(hardware)


def make_method(name, hardware, **changes):
    chosen = task("experiment=pacs_single", f"method={name}")
    schedule = changed(chosen.adapt, **{"batch_size": 8, "queue_size": 20} | changes)
    return chosen.method.build(make_network(hardware), make_inputs(hardware.device), schedule, chosen.augment)


def make_adacontrast(hardware, **changes):
    augment = make_augment(p=0.8, erasing_p=0.5, grayscale_p=0.5)
    network, inputs = make_network(hardware), make_inputs(hardware.device)
    return task().method.build(network, inputs, make_schedule(**changes), augment)
