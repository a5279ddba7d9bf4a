"""Downloads, against a server on the loopback address."""

import shutil
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from fbaug.cli import main
from fbaug.data import pacs
from fbaug.masks import source
from reid import datasets

from helpers import QUICK_PACS, QUICK_REID, make_classes, make_people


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
    (record,) = train(*arguments, f"+data.url={pacs_url}/pacs.parquet")
    assert "data" not in record.changes
    assert Path("data/PACS/sketch/horse/2.png").read_bytes() == (tiny_pacs / "PACS/sketch/horse/2.png").read_bytes()


@pytest.mark.parametrize(
    ("name", "cause"), [("absent", "Error"), ("page.html", "not the PACS"), ("pacs.parquet", "1670")]
)
def test_a_failed_download_says_what_to_do_and_leaves_nothing(name, cause, pacs_url, refused):
    message = refused("train", "experiment=pacs_single", f"+data.url={pacs_url}/{name}")
    assert all(part in message for part in (cause, "flwrlabs/pacs", "data/PACS/{photo", "demo needs no"))
    assert [path.name for path in Path("data").iterdir()] == [".PACS.lock"]


def test_u2net_weights_are_downloaded_once(server, u2net_file, fresh_cache, monkeypatch, refused):
    folder, url = server
    monkeypatch.setitem(source.PUBLISHED, "u2net", f"{url}/u2net.pth")
    make_classes("d", "a", 1)
    (folder / "u2net.pth").write_text("<html>Quota exceeded</html>")
    assert "--weights FILE" in refused("masks", "d")
    shutil.copy(u2net_file, folder / "u2net.pth")
    main(["masks", "d", "--size", "32", "32"])
    (folder / "u2net.pth").unlink()
    main(["masks", "d", "--size", "48", "48", "-o", "again"])
    assert Path("again/a/0.png").exists()


def test_market_is_fetched_only_on_request_and_after_its_terms(server, train, refused, capsys, monkeypatch):
    folder, url = server
    make_people("zip/Market-1501-v15.09.15")
    shutil.make_archive(folder / "market", "zip", "zip")
    arguments = ["experiment=reid_market", "augment=none", *QUICK_REID, f"+data.url={url}/market.zip"]
    assert "research only" in refused("train", *arguments)
    assert not Path("data").exists()
    assert "does not hold Market" in refused("train", *arguments, "data.download=true")

    monkeypatch.setitem(datasets.COUNTS, "market1501", (16, 3, 10))
    (record,) = train(*arguments, "data.download=true")
    messages = capsys.readouterr().err
    assert messages.index("research only") < messages.index("Downloading")
    assert train(*arguments) == [record]  # found where it was unpacked


def test_duke_is_never_downloaded(refused):
    assert "withdrawn" in refused("train", "experiment=reid_duke", "+data.download=true")
