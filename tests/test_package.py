"""What an import loads, and the project as a wheel."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from helpers import ROOT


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
        lines = (line.split() for path in (ROOT / folder).rglob("*.py") for line in path.read_text().splitlines())
        return {words[1] for words in lines if len(words) > 1 and words[0] in ("from", "import")}

    forbidden = {
        "fbaug": ("adacontrast", "reid"),
        "adacontrast": ("reid", "hydra", "omegaconf"),
        "reid": ("adacontrast", "hydra", "omegaconf"),
        "fbaug/transforms": ("fbaug.data", "fbaug.masks", "fbaug.training"),
        "fbaug/data": ("fbaug.masks", "fbaug.training"),
        "fbaug/masks": ("fbaug.training",),
        "fbaug/report": ("torch", "fbaug.training"),
    }
    assert not [
        (folder, name) for folder, names in forbidden.items() for name in imported(folder) if name.startswith(names)
    ]


def test_the_wheel_trains_and_reports_in_a_new_environment():
    shutil.copytree(
        ROOT,
        "source",
        ignore=shutil.ignore_patterns(".*", "outputs", "build", "*.egg-info", "wandb", "PACS*", "Market*"),
    )
    output_of(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", "source")  # through the sdist
    shutil.rmtree("source")
    venv.create("env")
    # The new environment borrows the dependencies, which take gigabytes, and gets fbaug from the wheel alone.
    output_of(
        sys.executable, "-m", "pip", "--python", "env/bin/python", "install", "--no-deps", *Path("dist").glob("*.whl")
    )
    next(Path("env").glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(sysconfig.get_path("purelib"))

    assert "T→F" in output_of("env/bin/fbaug", "train", "source.epochs=1", "adapt.epochs=1")
    assert "T→F" in output_of("env/bin/fbaug", "report", "outputs")
    output_of("env/bin/fbaug", "report")
    assert Path("results/tables.md").read_text() == (ROOT / "results/tables.md").read_text()
