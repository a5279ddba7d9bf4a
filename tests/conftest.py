import functools
import http.server
import os
import threading
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from fbaug import load_image
from fbaug.adaptation.guide import Guide
from fbaug.cli import main
from fbaug.masks.sam2 import Sam2Segmenter
from fbaug.masks.u2net import U2Net, U2NetSegmenter
from fbaug.training.loop import train_step

from helpers import Bright, make_classes, records_in

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache_and_one_thread(tmp_path_factory):
    os.environ.update(FBAUG_CACHE=str(tmp_path_factory.mktemp("cache")), OMP_NUM_THREADS="1")
    torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def _seeded_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


@pytest.fixture
def fresh_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FBAUG_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def train():
    """Run `fbaug train` in this process, and return the records under its output folder."""

    def run(*overrides, output="outputs"):
        main(["train", *overrides, f"output_dir={output}"])
        return records_in(output)

    return run


@pytest.fixture
def train_until_step(train, monkeypatch):
    """Run `fbaug train`, and press Ctrl-C at a step of the adaptation."""

    def run(last, *overrides):
        def step_or_stop(learner, optimizer, rows, step):
            if step == last:
                raise KeyboardInterrupt
            return train_step(learner, optimizer, rows, step)

        with monkeypatch.context() as patch:
            patch.setattr("fbaug.training.loop.train_step", step_or_stop)
            with pytest.raises(SystemExit):
                train(*overrides)

    return run


@pytest.fixture
def refused(capsys):
    """Run a command that must fail, and return what it tells the user."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        assert stop.value.code not in (0, None)
        message = capsys.readouterr().err + str(stop.value.code)
        assert "Traceback" not in message
        return message

    return run


@pytest.fixture
def server(tmp_path):
    """A folder, and the loopback address that serves it."""
    folder = tmp_path / "served"
    folder.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


@pytest.fixture(scope="session")
def u2net_file(tmp_path_factory):
    """A small U²-Net with random weights."""
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("weights") / "u2netp.pth"
    torch.save(U2Net(small=True).state_dict(), path)
    return path


@pytest.fixture(scope="session")
def tiny_pacs(tmp_path_factory):
    """PACS's layout with three classes, and masks in PACS_masks."""
    root = tmp_path_factory.mktemp("pacs")
    for seed, domain in enumerate(["photo", "art_painting", "cartoon", "sketch"]):
        make_classes(root / "PACS" / domain, ["dog", "horse", "person"], 4, root / "PACS_masks" / domain, seed)
    return root


@pytest.fixture
def bright_segmenter(monkeypatch):
    """In place of every segmenter, one that finds the bright rectangles of `blob`. Its `seen` counts the images."""
    segmenter = Bright()
    for kind in U2NetSegmenter, Sam2Segmenter:
        monkeypatch.setattr(kind, "build", lambda self: segmenter)
    return segmenter


@pytest.fixture
def outside():
    """A file or folder that is not part of the project, named by an environment variable."""

    def find(variable):
        if not os.environ.get(variable):
            pytest.skip(f"{variable} is not set")
        return Path(os.environ[variable])

    return find


@pytest.fixture
def plain_guide(monkeypatch):
    """In place of every guide, one that sees an image's mean colour."""

    def features(self, files, hardware):
        return torch.stack([load_image(files.path(row)).float().mean(dim=(1, 2)) for row in range(len(files))])

    monkeypatch.setattr(Guide, "features", features)
