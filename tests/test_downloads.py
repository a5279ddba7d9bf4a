"""Downloads, against a server on the loopback address."""

import hashlib
import http.server
import os
import random
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

import huggingface_hub
import pyarrow
import pyarrow.parquet
import pytest
import safetensors.torch
import timm
import torch

from fbaug.data import pacs
from fbaug.data.download import HubFile, downloaded
from fbaug.errors import UserError
from fbaug.masks.published import PUBLISHED, fetch_u2net
from fbaug.masks.u2net import U2NetSegmenter, load_u2net
from fbaug.system.storage import sha256

from helpers import (
    QUICK_PACS,
    QUICK_REID,
    ROOT,
    assert_same_weights,
    finish,
    make_classes,
    make_people,
    records_in,
    start,
)


@pytest.fixture
def pacs_url(server, tiny_pacs):
    folder, url = server
    rows = [
        {
            "image": {"bytes": path.read_bytes(), "path": path.name},
            "domain": path.parts[-3],
            "label": pacs.CLASSES.index(path.parts[-2]),
        }
        for path in sorted(tiny_pacs.glob("PACS/*/*/*"))
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), folder / "pacs.parquet")
    (folder / "page.html").write_text("<html>Sign in</html>")
    return url


def test_pacs_is_downloaded_and_trained_on(pacs_url, tiny_pacs, train, monkeypatch):
    monkeypatch.setattr(pacs, "COUNTS", dict.fromkeys(pacs.COUNTS, 12))
    arguments = ["experiment=pacs_single", "augment=moco", "pairs=P2S", *QUICK_PACS]
    (record,) = train(*arguments, f"data.url={pacs_url}/pacs.parquet", "data.counts={P:12,S:12}")
    assert "data" not in record.changes
    assert Path("data/PACS/sketch/horse/2.png").read_bytes() == (tiny_pacs / "PACS/sketch/horse/2.png").read_bytes()


@pytest.mark.parametrize(
    ("name", "cause"), [("absent", "404"), ("page.html", "not the PACS"), ("pacs.parquet", "1670")]
)
def test_a_failed_download_says_what_to_do_and_leaves_nothing(name, cause, pacs_url, refused):
    message = refused("train", "experiment=pacs_single", f"data.url={pacs_url}/{name}")
    assert all(part in message for part in (cause, "flwrlabs/pacs", "data/PACS/{photo", "demo needs no"))
    assert [path.name for path in Path("data").iterdir()] == [".PACS.lock"]


class Host(http.server.BaseHTTPRequestHandler):
    """Serves `files` as the Hub and plain hosts do. It breaks off the first `breaks` transfers halfway."""

    def do_HEAD(self):
        self.answer(with_body=False)

    def do_GET(self):
        self.answer(with_body=True)

    def answer(self, with_body):
        content = self.server.files.get(self.path)
        if content is None:
            self.send_error(404)
            return
        start = int(self.headers.get("Range", "bytes=0-")[len("bytes=") :].partition("-")[0])
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(content) - start)
        self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}") if start else None
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.end_headers()
        if with_body:
            self.server.transfers.append((self.path, start, self.headers["Authorization"]))
            is_broken = len(self.server.transfers) <= self.server.breaks
            self.wfile.write(content[start : len(content) // 2 if is_broken else None])


@pytest.fixture
def host(monkeypatch, fresh_cache):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Host) as httpd:
        httpd.files, httpd.transfers, httpd.breaks = {}, [], 0
        httpd.url = f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()


@pytest.fixture
def u2net_sources(host, u2net_file, monkeypatch):
    """The test's weights are the published ones, with a first source on the Hub and a second on a plain host."""
    copy = HubFile("someone/u2net", "weights.pth", "0" * 40)
    published = replace(PUBLISHED["u2net"], sha256=sha256(u2net_file), sources=(copy, f"{host.url}/u2net.pth"))
    monkeypatch.setitem(PUBLISHED, "u2net", published)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", partial(huggingface_hub.hf_hub_download, endpoint=host.url))
    return f"/someone/u2net/resolve/{copy.revision}/weights.pth", "/u2net.pth"


def test_the_default_weights_do_not_depend_on_google_drive():
    assert isinstance(PUBLISHED["u2net"].sources[0], HubFile)


def test_u2net_weights_are_downloaded_once_and_again_if_damaged(host, u2net_sources, u2net_file):
    host.files = {u2net_sources[0]: u2net_file.read_bytes()}
    path = fetch_u2net("u2net")
    assert fetch_u2net("u2net").read_bytes() == u2net_file.read_bytes()
    assert len(host.transfers) == 1
    path.write_bytes(b"damaged")
    assert fetch_u2net("u2net").read_bytes() == u2net_file.read_bytes()


def test_only_the_published_weights_are_read_in_torchs_old_format(u2net_file, monkeypatch):
    weights = torch.load(u2net_file)
    torch.save(weights, "old.pth", _use_new_zipfile_serialization=False)
    with pytest.raises(UserError, match="save it again"):
        load_u2net(Path("old.pth"))
    monkeypatch.setitem(PUBLISHED, "u2netp", replace(PUBLISHED["u2netp"], sha256=sha256(Path("old.pth"))))
    assert_same_weights(load_u2net(Path("old.pth")).state_dict(), weights)


def test_a_wrong_hash_leads_to_the_second_source_and_both_causes_are_named(host, u2net_sources, u2net_file, refused):
    host.files = {u2net_sources[0]: b"other weights"}
    message = refused("masks", make_classes("d", "a", 1))
    assert all(part in message for part in ("its SHA-256 is", "404", "--weights FILE"))
    host.files[u2net_sources[1]] = u2net_file.read_bytes()
    assert fetch_u2net("u2net").read_bytes() == u2net_file.read_bytes()


def test_prepared_jobs_run_with_the_hub_switched_off(host, tmp_path, tiny_pacs, u2net_file, fresh_cache):
    weights = timm.create_model("test_resnet").state_dict()
    host.files = {"/timm/test_resnet.r160_in1k/resolve/main/model.safetensors": safetensors.torch.save(weights)}
    online = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    online |= {"HF_HOME": str(tmp_path / "hub"), "HF_ENDPOINT": host.url}
    jobs = ["experiment=pacs_single", "pairs=P2S", "augment=moco,fbaug", f"data.root={tiny_pacs}", *QUICK_PACS[1:]]
    jobs += ["model.backbone=test_resnet.r160_in1k", "masks=u2netp", f"masks.weights={u2net_file}", "masks.size=32"]

    on_slurm = ["hydra/launcher=slurm", "hydra.launcher.partition=gpu"]
    subprocess.run([sys.executable, "-m", "fbaug", "prepare", *jobs, *on_slurm], env=online, check=True)
    assert not Path("outputs").exists()
    prepared = {*fresh_cache.rglob("*.npy"), *fresh_cache.rglob("*.png")}
    finish(start("-m", *jobs, env=online | {"HF_HUB_OFFLINE": "1"}))
    assert (len(records_in("outputs")), len(host.transfers)) == (2, 1)
    assert {*fresh_cache.rglob("*.npy"), *fresh_cache.rglob("*.png")} == prepared


def test_a_broken_transfer_is_resumed(host):
    host.files, host.breaks = {"/file": random.Random(0).randbytes(4 << 20)}, 1
    with downloaded([f"{host.url}/file"], "") as path:
        assert path.read_bytes() == host.files["/file"]
    assert [start for _, start, _ in host.transfers] == [0, 2 << 20]


def test_which_weights_ran_names_a_mask_and_not_where_they_came_from(u2net_sources, u2net_file, monkeypatch):
    def u2net(**settings):
        return U2NetSegmenter(name="u2net", size=320, **settings)

    downloaded_weights, own_copy = u2net().identity, u2net(weights=u2net_file)
    assert (own_copy.identity, own_copy.label) == (downloaded_weights, "u2net")
    monkeypatch.undo()
    assert u2net().identity == downloaded_weights != u2net(weights=u2net_file).identity


def test_pacs_comes_through_the_hubs_endpoint_with_its_token(host, pacs_url, server):
    table = f"/datasets/flwrlabs/pacs/resolve/{pacs.TABLE.revision}/{pacs.TABLE.name}"
    host.files = {table: (server[0] / "pacs.parquet").read_bytes()}
    code = "from fbaug.data import pacs; pacs.COUNTS = dict.fromkeys(pacs.COUNTS, 12); pacs.fetch(pacs.Path('data'))"
    settings = {"HF_ENDPOINT": host.url, "HF_TOKEN": "hf_test", "HF_HUB_OFFLINE": "0", "PYTHONPATH": str(ROOT)}
    subprocess.run([sys.executable, "-c", code], env=os.environ | settings, check=True)
    assert host.transfers == [(table, 0, "Bearer hf_test")]
    assert len(list(Path("data/PACS").glob("*/*/*"))) == 48


def test_market_is_fetched_only_on_request_and_after_its_terms(server, train, refused, capsys):
    folder, url = server
    make_people("zip/Market-1501-v15.09.15")
    shutil.make_archive(folder / "market", "zip", "zip")
    arguments = ["experiment=reid_market", "augment=none", *QUICK_REID, f"data.url={url}/market.zip"]
    assert "research only" in refused("train", *arguments)
    assert not Path("data").exists()
    assert "does not hold Market" in refused("train", *arguments, "data.download=true")

    arguments.append("data.counts=[16,3,10]")
    (record,) = train(*arguments, "data.download=true")
    messages = capsys.readouterr().err
    assert messages.index("research only") < messages.index("Downloading")
    assert train(*arguments) == [record]  # found where it was unpacked


def test_duke_is_never_downloaded(refused):
    assert "withdrawn" in refused("train", "experiment=reid_duke", "+data.download=true")
