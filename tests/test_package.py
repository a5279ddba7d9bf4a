"""What an import loads, and the project as a wheel."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest
import torch
import torchvision

from fbaug.system.extras import EXTRAS

from helpers import QUICK_ADAPT, ROOT, TINY, make_classes, write_files


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def python(code):
    return output_of(sys.executable, "-c", code, env=os.environ | {"PYTHONPATH": str(ROOT)})


def test_importing_loads_nothing_heavy_and_changes_nothing():
    changed = python("""
import logging, os, sys, warnings, torch, torchvision
from PIL import Image
def state():
    return (torch.get_num_threads(), torch.backends.cudnn.benchmark, torch.get_rng_state().tolist(), dict(os.environ),
            Image.MAX_IMAGE_PIXELS, logging.root.handlers[:], warnings.filters[:])
before = state()
from fbaug import *
from reid import evaluate
print(state() != before, *{"hydra", "omegaconf", "faiss", "wandb", "transformers", "timm"} & set(sys.modules))
""")
    assert changed.split() == ["False"]


@pytest.mark.parametrize("arguments", [["--help"], ["predict", "--help"], ["report"], ["train", "--help"]])
def test_help_and_report_do_not_load_torch(arguments):
    code = "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules)); "
    code += f"import fbaug.cli; fbaug.cli.main({arguments})"
    assert python(code).endswith("False\n")


def test_imports_go_one_way():
    def imported(folder):
        paths = set((ROOT / folder).rglob("*.py")) - {ROOT / "fbaug/commands/evaluate.py"}  # it scores ReID too
        lines = (line.split() for path in paths for line in path.read_text().splitlines())
        return {words[1] for words in lines if len(words) > 1 and words[0] in ("from", "import")}

    forbidden = {
        "fbaug": ("adacontrast", "reid"),
        "adacontrast": ("reid", "hydra", "omegaconf"),
        "reid": ("adacontrast", "hydra", "omegaconf"),
        "fbaug/transforms": ("fbaug.data", "fbaug.masks", "fbaug.training"),
        "fbaug/data": ("fbaug.masks", "fbaug.training"),
        "fbaug/masks": ("fbaug.training",),
        "fbaug/report": ("torch", "fbaug.training"),
        "fbaug/training": ("fbaug.adaptation", "fbaug.tasks", "fbaug.commands"),
        "fbaug/adaptation": ("fbaug.tasks", "fbaug.commands"),
    }
    found = [(folder, name) for folder in forbidden for name in imported(folder) if name.startswith(forbidden[folder])]
    assert not found


def test_requirements_txt_lists_the_dependencies_and_every_extra():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    lines = (line.partition("#")[0].strip() for line in (ROOT / "requirements.txt").read_text().splitlines())
    assert extras["all"] == [f"fbaug[{','.join(sorted(EXTRAS))}]"]
    assert set(filter(None, lines)) == {*project["dependencies"], *(entry for name in EXTRAS for entry in extras[name])}


def test_the_wheel_trains_and_reports_in_a_new_environment():
    shutil.copytree(
        ROOT,
        "source",
        ignore=shutil.ignore_patterns(".*", "outputs", "build", "*.egg-info", "wandb", "PACS*", "Market*"),
    )
    output_of(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", "source")  # through the sdist
    shutil.rmtree("source")
    venv.create("env")
    output_of(
        sys.executable, "-m", "pip", "--python", "env/bin/python", "install", "--no-deps", *Path("dist").glob("*.whl")
    )
    # It borrows the dependencies, which take gigabytes, but none of the extras, and gets fbaug from the wheel alone.
    packages = next(Path("env").glob("lib/*/site-packages"))
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if not re.search("fbaug|faiss|wandb|onnx|transformers|submitit|hydra_plugins", package.name):
            (packages / package.name).symlink_to(package)

    write_files(ROOT / "docs/extending.md")
    for seed, domain in enumerate(["day", "night"]):
        make_classes(f"traffic/{domain}", "ab", 4, seed=seed)
    train = ["env/bin/fbaug", "train", "--config-dir", "my", "-m", "source.epochs=1", "adapt.epochs=1"]
    output_of(*train, "augment=moco,fbaug,grey_background")
    output_of(*train, "experiment=benchmark", "data=traffic", "augment=moco", *TINY)
    report = output_of("env/bin/fbaug", "report", "outputs")
    assert re.search(r"grey_background +ours +[\d.]+ \(n=1\)\n +gain over fbaug .*\n +gain over moco", report)
    assert re.search(r"day→night +night→day +average\n.*\n.*moco +ours( +[\d.]+ \(n=1\)){3}", report)
    refusal = subprocess.run([*train, "hydra/launcher=slurm"], capture_output=True, text=True, check=False)
    assert "pip install '.[slurm]'" in refusal.stderr

    torch.save(torchvision.models.resnet18(num_classes=2).state_dict(), "mine.pth")
    for name, count in {"a": 9, "b": 2}.items():
        shutil.move(make_classes(f"made {name}", "ab", count) / name, Path("unlabelled", f"folder {name}"))
    output_of("env/bin/fbaug", "import", "mine.pth", "--backbone=resnet18", "--classes=traffic/day", "--size=32")
    adapt = [*QUICK_ADAPT, "source_model=model.pt", "data.root=unlabelled", "output_dir=adapted"]
    assert "of the predictions changed" in output_of("env/bin/fbaug", "train", *adapt)
    (adapted,) = Path("adapted").rglob("model.pt")
    assert "11 images" in output_of("env/bin/fbaug", "predict", adapted, "unlabelled")
    output_of("env/bin/fbaug", "export", adapted, "--like=mine.pth", "--output=back.pth")
    torchvision.models.resnet18(num_classes=2).load_state_dict(torch.load("back.pth"))

    output_of("env/bin/fbaug", "report")
    assert Path("results/tables.md").read_text() == (ROOT / "results/tables.md").read_text()
