"""`fbaug search`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from fbaug.commands.outputs import check_apart, new_file, new_sheet
from fbaug.data.cache import read_resized
from fbaug.data.features import cached_features
from fbaug.data.files import Files
from fbaug.data.folders import find_images
from fbaug.data.pairing import beside
from fbaug.images.sheets import save_sheet
from fbaug.models.inference import read_views
from fbaug.models.network import Network, model_file
from fbaug.models.similarity import nearest
from fbaug.system.hardware import claim, tune_process
from fbaug.system.joining import join
from fbaug.system.spreadsheets import write_csv
from fbaug.system.storage import digest, file_digest

SHEET_QUERIES, SHEET_MATCHES = 12, 10  # at most
TILE_HEIGHT = 128


def run(model: Path, query: Path, gallery: Path, count: int, output: Path | None, overwrite: bool, device: str) -> None:
    tune_process()
    output = output or beside(query, "matches.csv")
    sheet = output.with_suffix(".png")
    check_apart(output, query, gallery)
    queries, candidates = find_images(query), find_images(gallery)
    network = Network.load(model)

    with new_file(output, ".csv", overwrite), new_sheet(sheet), claim(device) as hardware:
        network.place(hardware)
        identity = digest([file_digest(model_file(model)), hardware.bf16])
        wanted = _features(network, identity, queries, "Describing the queries")
        known = _features(network, identity, candidates, "Describing the gallery")
        similarities, matches = (part.cpu() for part in nearest(wanted, known, min(count, len(candidates))))
        rows = _rows(queries, candidates, matches, similarities)
        write_csv(output, ["query", "rank", "match", "similarity"], rows, users_names=True)
        _draw(sheet, network, queries, candidates, matches)
    print(f"{output}: the {matches.shape[1]:,} best of {len(candidates):,} images, for each of {len(queries):,}")
    print(sheet)


def _features(network: Network, identity: str, files: Files, title: str) -> Tensor:
    @torch.no_grad()
    def embed(part: Files) -> np.ndarray:
        return join(map(network.describe, read_views(network, part)), len(part)).cpu().numpy()

    return torch.from_numpy(cached_features(files, identity, embed, title)).to(network.hardware.device)


def _rows(queries: Files, gallery: Files, matches: Tensor, similarities: Tensor) -> Iterator[list[object]]:
    for query, rows, cosines in zip(queries.names, matches.tolist(), similarities.tolist(), strict=True):
        for rank, (row, cosine) in enumerate(zip(rows, cosines, strict=True), 1):
            yield [query, rank, gallery.names[row], round(cosine, 4)]


def _draw(path: Path, network: Network, queries: Files, gallery: Files, matches: Tensor) -> None:
    """A row for each of a few queries, which are spread evenly over all."""
    height, width = network.spec.image.resize
    tile = TILE_HEIGHT, max(1, TILE_HEIGHT * width // height)
    shown = torch.linspace(0, len(queries) - 1, SHEET_QUERIES).round().long().unique().tolist()
    rows = []
    for query in shown:
        paths = [queries.path(query), *map(gallery.path, matches[query, :SHEET_MATCHES].tolist())]
        rows.append([read_resized(path, tile, "bicubic") for path in paths])
    titles = [queries.path(query).name for query in shown]
    save_sheet(path, rows, titles, ["query", *map(str, range(1, len(rows[0])))])
