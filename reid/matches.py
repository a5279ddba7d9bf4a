"""A picture of a few queries with their best matches."""

from pathlib import Path

import torch
from torch import Tensor

from fbaug.data.cache import Pixels
from fbaug.images.sheets import RIGHT, WRONG, save_sheet
from reid.crops import People

QUERIES, MATCHES = 8, 10


def save_matches(path: Path, people: People, pixels: tuple[Pixels, Pixels], features: tuple[Tensor, Tensor]) -> None:
    """`pixels` and `features` are those of the queries and of the gallery. A right match is framed in green."""
    rows, titles = [], []
    frames: dict[tuple[int, int], str] = {}
    picks = torch.linspace(0, len(people.query.ids) - 1, QUERIES).long().unique()
    for row, query in enumerate(picks.tolist()):
        is_person = torch.from_numpy(people.gallery.ids == people.query.ids[query])
        counts = ~(is_person & torch.from_numpy(people.gallery.cameras == people.query.cameras[query]))
        order = (features[1] @ features[0][query]).cpu().argsort(descending=True, stable=True)
        best = order[counts[order]][:MATCHES]
        rows.append([*pixels[0][torch.tensor([query])].cpu(), *pixels[1][best].cpu()])
        frames |= {(row, rank): RIGHT if is_person[match] else WRONG for rank, match in enumerate(best, 1)}
        titles.append(f"person {people.query.ids[query]}\n{int(is_person[best].sum())} right (green)")
    save_sheet(path, rows, titles, ["query", *map(str, range(1, max(map(len, rows))))], frames)
