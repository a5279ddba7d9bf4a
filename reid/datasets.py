"""Finding a ReID data set, and fetching Market-1501."""

import logging
import zipfile
import zlib
from pathlib import Path
from typing import Annotated

from pydantic import Field

from fbaug.data import demo
from fbaug.data.download import WrongFile, downloaded, drive_url
from fbaug.data.folders import subfolders
from fbaug.errors import UserError, some
from fbaug.settings import Name, Settings, UserPath
from fbaug.system.storage import make_folder_once
from reid.crops import MARKET_LAYOUTS, Layout, People

log = logging.getLogger(__name__)

SEARCHED_LEVELS = 3  # below `root`
MARKET_URL = drive_url("0B8-rUzbwVRk0c054eEozWG9COHM")
MARKET_TERMS = (
    "Market-1501 is for research only: it may not be passed on or used commercially, and work that uses it cites "
    "Zheng et al., Scalable Person Re-identification: A Benchmark, ICCV 2015."
)
ADVICE = {
    "market1501": f"\n{MARKET_TERMS}\nTo accept that and fetch it from its makers, add data.download=true.",
    "duke": "\nDukeMTMC-reID was withdrawn by its makers and is never downloaded; use a copy that you have.",
}


class PeopleSource(Settings):
    """The `data` config."""

    name: Name  # `custom` for the user's own crops, and `digits` for the demo's
    root: UserPath = Path("data")
    layouts: Annotated[list[Layout], Field(min_length=1)] = MARKET_LAYOUTS
    folder_word: str = ""  # below `root`, only folders with this in their name are searched
    counts: tuple[int, int, int] | None = None  # as published: training images, queries, and the gallery less its junk
    download: bool = False  # Market-1501 only; asking for it accepts its terms
    url: str | None = None  # of a mirror of Market-1501's zip file

    def read(self, may_download: bool) -> People:
        return People.read(*self.locate(may_download))

    def is_whole(self, people: People) -> bool:
        return self.counts in (None, people.counts)

    def locate(self, may_download: bool = False, needs_training: bool = True) -> tuple[Path, Layout]:
        """`root`, or a folder below it that is named for the data set. One data set is never taken for another."""
        level = [demo.digit_people() if self.name == "digits" else self.root]
        for _ in range(SEARCHED_LEVELS + 1):
            layouts = {folder: layout for folder in level if (layout := self._layout(folder, needs_training))}
            if len(layouts) > 1:
                raise UserError(f"Several folders hold person crops ({some(layouts)}); name one of them")
            if layouts:
                return layouts.popitem()
            level = [child for folder in level for child in subfolders(folder) if self._may_hold_it(child.name.lower())]
        if self.name == "market1501" and self.download and may_download:
            log.warning(MARKET_TERMS)
            return self._fetch_market(), MARKET_LAYOUTS[0]
        expected = "".join(f"\n  {layout}" for layout in self.layouts)
        raise UserError(f"No person crops under {self.root}. Expected one of:{expected}{ADVICE.get(self.name, '')}")

    def _layout(self, folder: Path, needs_training: bool) -> Layout | None:
        return next((layout for layout in self.layouts if layout.fits(folder, needs_training)), None)

    def _may_hold_it(self, folder: str) -> bool:
        return (self.folder_word.lower() in folder and "mask" not in folder) or folder == "pytorch"

    def _fetch_market(self) -> Path:
        name, layout = "Market-1501-v15.09.15", MARKET_LAYOUTS[0]
        advice = f"Get {name}.zip from its makers and unpack it in {self.root}."

        def unpack(folder: Path) -> None:
            with downloaded([self.url or MARKET_URL], advice) as archive:
                try:
                    with zipfile.ZipFile(archive) as zipped:
                        zipped.extractall(folder)
                except (zipfile.BadZipFile, zlib.error) as error:
                    raise WrongFile(f"it is not a whole zip file: {error}") from None
                if not layout.fits(folder / name, True) or not self.is_whole(People.read(folder / name, layout)):
                    raise WrongFile("it does not hold Market-1501's images")

        return make_folder_once(self.root / "Market-1501", unpack) / name
