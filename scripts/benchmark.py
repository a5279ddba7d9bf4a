"""Time fbaug beside its peers, and print a Markdown table for each section. Needs `pip install ".[benchmark]"`.

    python scripts/benchmark.py > timings.md     # every section
    python scripts/benchmark.py augment views --device cpu

The inputs are cuts of scikit-learn's sample photographs. No speed here depends on trained weights.
"""

import argparse
import multiprocessing
import os
import platform
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from importlib.metadata import packages_distributions, version

from tabulate import tabulate

SECTIONS = {
    "augment": "transforms",
    "swap": "transforms",
    "views": "transforms",
    "adaptation": "training",
    "reid": "training",
    "masks": "inference",
    "retrieval": "inference",
    "reranking": "inference",
    "search": "inference",
    "startup": "commands",
    "reading": "commands",
    "commands": "commands",
    "galleries": "commands",
    "guided": "commands",
}
LIBRARIES = "torch", "torchvision", "albumentations", "kornia"


def heading() -> str:
    installed = packages_distributions()
    versions = ", ".join(f"{name} {version(name)}" for name in LIBRARIES if name in installed)
    return f"# Timings\n\n`scripts/benchmark.py` wrote this page, with Python {platform.python_version()}, {versions}."


def run_section(name: str, device: str, compiles: bool) -> None:
    from fbaug.system.hardware import claim

    section = getattr(import_module(f"bench.{SECTIONS[name]}"), name)
    with claim(device, compiles=compiles) as hardware:
        rows = list(section(hardware))
        place = "{name} in {precision}".format(**hardware.describe()) + (", compiled" if hardware.compiles else "")
    print(f"\n## {name}\n\n{section.__doc__}\nOn {place}.\n")
    print(tabulate(rows, "keys", "github", disable_numparse=True), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--compile", action="store_true", help="train as compile=true does; the bare model is not")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    print(heading(), flush=True)
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(FBAUG_CACHE=cache, NO_ALBUMENTATIONS_UPDATE="1")
        for name in options.sections or SECTIONS:
            # A process for each, so that no section inherits another's thread or allocator settings.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                process.submit(run_section, name, options.device, options.compile).result()


if __name__ == "__main__":
    main()
