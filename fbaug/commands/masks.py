"""`fbaug masks`."""

import logging
from datetime import datetime
from pathlib import Path
from typing import Any

from fbaug.commands.options import read_config
from fbaug.commands.outputs import check_apart
from fbaug.data.files import Files, read_all
from fbaug.data.folders import MASKS_MARK, find_images
from fbaug.data.images import read_mask
from fbaug.data.mask_notes import MaskNote
from fbaug.data.mask_statistics import MaskStatistics
from fbaug.data.pairing import beside, match_masks, output_stems, pair_masks, refuse_unrelated_masks
from fbaug.errors import UserError
from fbaug.masks import MaskSource
from fbaug.settings import checked
from fbaug.system.hardware import claim, tune_process
from fbaug.system.storage import atomic, sole_writer

log = logging.getLogger(__name__)


def run(
    images: Path,
    output: Path | None,
    overwrite: bool,
    device: str,
    config_dir: Path | None,
    segmenter: str | None,
    **settings: Any,
) -> None:
    tune_process()
    files = find_images(images)
    output = output or beside(files.root, "masks")
    check_apart(output, files.root)
    chosen = {name: value for name, value in settings.items() if value is not None}
    with checked():
        source = MaskSource.from_config(read_config(config_dir, segmenter)["masks"] | chosen)
    identity = source.identity(files)

    with sole_writer(output):
        existing = match_masks(files, output) if output.is_dir() else [[]] * len(files)
        if images.is_dir() and output.is_dir() and not any(existing) and not (output / MASKS_MARK).exists():
            refuse_unrelated_masks(files, output)
        notes = list(read_all(lambda found: _note(output, found), existing))
        if overwrite:
            rows = list(range(len(files)))
        else:
            rows = _missing_or_outdated(files, existing, notes, identity, is_chosen=bool(segmenter or chosen))
        with claim(device) as hardware:
            predicted = source.files(files.subset(rows), hardware)

        output.mkdir(exist_ok=True)
        (output / MASKS_MARK).touch()
        _set_aside(output, [name for row in rows if not notes[row] for name in existing[row]])
        stems = output_stems(files)
        for row, mask in zip(rows, read_all(read_mask, map(predicted.path, range(len(rows)))), strict=True):
            name = existing[row][0] if notes[row] else f"{stems[row]}.png"
            with atomic(output / name, durable=False) as partial:
                MaskNote(files.digests[row], identity).save(mask, partial)
    print(f"{output}: {MaskStatistics.of_files(pair_masks(files, output))}")


def _note(output: Path, found: list[str]) -> MaskNote | None:
    """The note of an image's one mask, if fbaug predicted it and nobody has changed it."""
    try:
        return MaskNote.of_unedited(read_mask(output / found[0])) if len(found) == 1 else None
    except UserError:  # the check at the end names it, and --overwrite replaces it
        return None


def _missing_or_outdated(
    files: Files, existing: list[list[str]], notes: list[MaskNote | None], segmenter: str, is_chosen: bool
) -> list[int]:
    """A predicted mask is made again if its image has changed, or if the user names another segmenter."""
    rows = {row for row, found in enumerate(existing) if not found}
    rows |= {row for row, note in enumerate(notes) if note and note.image != files.digests[row]}
    by_another = {row for row, note in enumerate(notes) if note and note.segmenter != segmenter}
    if is_chosen:
        rows |= by_another
    elif rows and by_another:
        raise UserError(
            f"{len(rows):,} masks are to be made, and the others are not from the default segmenter. "
            "Give the options that made those; or --segmenter u2net, which makes them all again"
        )
    if kept := len(files) - len(rows):
        own = sum(bool(found) and not note for found, note in zip(existing, notes, strict=True))
        log.info(f"Kept {kept:,} masks that exist, of which {own:,} are your own or edited; --overwrite replaces them")
    return sorted(rows)


def _set_aside(output: Path, names: list[str]) -> None:
    """Move masks that may be someone's work into a hidden folder, where nothing takes them for masks."""
    folder = output / ".replaced" / f"{datetime.now():%Y-%m-%d_%H-%M-%S-%f}"
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (output / name).rename(folder / name)
    if names:
        log.info(f"Moved {len(names):,} masks that are your own or edited to {folder}")
