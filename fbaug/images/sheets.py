"""Contact sheets: grids of images and masks with titles."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from PIL import Image, ImageDraw, ImageFont, ImageOps
from PIL.PngImagePlugin import PngInfo
from torch import Tensor

from fbaug.images.pictures import to_pil
from fbaug.system.storage import atomic

RIGHT, WRONG = "#009e73", "#d50000"  # the colours of frames
GAP = 6
MIN_TILE = 96  # smaller images are enlarged by a whole factor


def save_sheet(
    path: Path,
    rows: Sequence[Sequence[Tensor]],
    row_titles: Sequence[str] = (),
    column_titles: Sequence[str] = (),
    frames: Mapping[tuple[int, int], str] | None = None,
) -> None:
    """Draw uint8 images (C, H, W) and bool masks (H, W). `frames` gives the tiles at (row, column) a coloured frame."""
    from matplotlib import get_data_path  # its font has the accents that Pillow's own lacks

    font = ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), 13)
    tiles = [[to_pil(tile[None].to(torch.uint8) * 255 if tile.ndim == 2 else tile) for tile in row] for row in rows]
    zoom = max(1, MIN_TILE // max(max(tile.size) for row in tiles for tile in row))
    pitch = max(tile.width for row in tiles for tile in row) * zoom + GAP
    heights = [max(tile.height for tile in row) * zoom + GAP for row in tiles]
    titles = [title.encode(errors="replace").decode() for title in row_titles]
    left = GAP + int(max((font.getlength(line) + GAP for title in titles for line in title.splitlines()), default=0))
    top = GAP + (20 if column_titles else 0)

    sheet = Image.new("RGB", (left + pitch * max(map(len, tiles)), top + sum(heights)), "white")
    draw = ImageDraw.Draw(sheet)
    for column, title in enumerate(column_titles):
        draw.text((left + column * pitch, GAP), title, "black", font)
    for number, row in enumerate(tiles):
        y = top + sum(heights[:number])
        if titles:
            draw.multiline_text((GAP, y + heights[number] // 2), titles[number], "black", font, anchor="lm")
        for column, tile in enumerate(row):
            x, shown = left + column * pitch, ImageOps.scale(tile, zoom, Image.Resampling.NEAREST)
            sheet.paste(shown, (x, y))
            if colour := (frames or {}).get((number, column)):
                draw.rectangle((x - 2, y - 2, x + shown.width + 1, y + shown.height + 1), outline=colour, width=4)
    info = PngInfo()
    info.add_text("Software", "fbaug")
    with atomic(path) as partial:
        sheet.save(partial, pnginfo=info)
