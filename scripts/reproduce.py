"""Run the paper's tables, and report them. Start it again after any stop: it goes on where it was.

    python scripts/reproduce.py --dry-run
    python scripts/reproduce.py --tables 1 3 -- budget=cpu data.root=DIR hydra/launcher=parallel

Whatever follows `--` goes to every sweep, as Hydra overrides.
"""

import argparse
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
REID = ["model=resnet18,efficientnet_b4", "augment=none,grayscale,erasing,fbaug,fbaug_erasing"]
SWEEPS = {
    "1": ["experiment=pacs_single", "augment=moco,fbaug"],
    "2": ["experiment=pacs_multi", "augment=moco,fbaug"],
    "3": ["experiment=pacs_ablation"],
    "4": ["experiment=reid_market", *REID],
    "duke": ["experiment=reid_duke", *REID],
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--tables", nargs="+", choices=SWEEPS, default=["1", "2", "3", "4"], help="duke: Table 4's other half"
    )
    parser.add_argument("--seeds", default="0,1,2")
    parser.add_argument("--download-market", action="store_true", help="accept its research-only terms, and fetch it")
    parser.add_argument("--dry-run", action="store_true", help="list what is done and what is left")
    parser.add_argument("overrides", nargs="*")
    options = parser.parse_args()

    def key(override: str) -> str:
        return override.partition("=")[0]

    output_dir = next((entry.partition("=")[2] for entry in options.overrides if key(entry) == "output_dir"), "outputs")
    failed: list[str] = []
    listed: dict[str, str] = {}  # Tables 1 and 3 share runs
    for table in options.tables:
        # Of two values for a key, the user's wins.
        entries = [*SWEEPS[table], f"seed={options.seeds}", *options.overrides]
        entries += ["data.download=true"] if options.download_market and table == "4" else []
        overrides = list({key(entry): entry for entry in entries}.values())
        if options.dry_run:
            overrides = [entry for entry in overrides if "launcher" not in key(entry)] + ["dry_run=true"]
        command = [sys.executable, str(ROOT / "train.py"), "--multirun", *overrides]
        result = subprocess.run(command, stdout=subprocess.PIPE if options.dry_run else None, text=True, check=False)
        failed += [table] if result.returncode else []
        listed |= {line: line[:4] for line in (result.stdout or "").splitlines() if line.startswith(("done ", "left "))}

    if options.dry_run:
        states = list(listed.values())
        print(*listed, f"{states.count('done')} done, {states.count('left')} left", sep="\n")
    else:
        subprocess.run(
            [sys.executable, "-m", "fbaug", "report", str(Path(output_dir).resolve())], cwd=ROOT, check=False
        )
    if failed:
        print(f"These did not finish: {', '.join(failed)}. The messages above say why.", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
