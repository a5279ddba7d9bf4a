"""Which code made a record."""

import json
import platform
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

import fbaug

LIBRARIES = {"torch", "torchvision", "timm", "numpy", "pillow", "faiss-gpu", "faiss-cpu", "transformers", "hydra-core"}


def versions() -> dict[str, str]:
    installed = {name: found.version for name in sorted(LIBRARIES) for found in metadata.distributions(name=name)}
    return {"fbaug": fbaug.__version__, "python": platform.python_version(), **installed}


def commit() -> str | None:
    """The commit of this checkout, with `-dirty` if files have changed; or the one that pip installed from."""
    root = Path(fbaug.__file__).parents[1]
    if (root / ".git").exists() and shutil.which("git"):
        command = ["git", "-C", str(root), "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or None
    for installed in metadata.distributions(name="fbaug"):
        return json.loads(installed.read_text("direct_url.json") or "{}").get("vcs_info", {}).get("commit_id")
    return None
