"""The migration from format 1: its records are upgraded when they are read, and its run folders are found again.

Format 1 had one key, `method`, for the arm or else the recipe. It also left some settings out while they had their
default. Its models and checkpoints need no change.
"""

from typing import Any

from fbaug.runs.plan import ADACONTRAST, SOURCE, SUPERVISED, Plan
from fbaug.system.storage import digest

_SCHEDULE_DEFAULTS = {"solver": "sgd", "warmup": 0.0}
_REID_DEFAULTS = {
    "train.bottleneck": True,
    "train.images_per_person": 1,
    "train.dilate": True,
    "train.pool_power": 1.0,
    "train.cosine_margin": None,
    "train.pair_margin": None,
    "train.shift": 0,
}
_PAIRS = {"pacs": ["P2A", "P2C", "P2S", "A2P", "A2C", "A2S"], "digits": ["T2F"]}  # of its two benchmarks


def upgrade(record: dict[str, Any]) -> dict[str, Any]:
    """The fields of a format 1 record in format 2. It keeps its id."""
    settings, data = dict(record["settings"]), record["data"]
    if record["method"] == SOURCE and record["experiment"].endswith("_source"):
        recipe, method, arm = "paper", SOURCE, "none"
    else:
        method = ADACONTRAST if "adapt.epochs" in settings else SUPERVISED
        recipe = record["method"] if "augment.name" in settings else "paper"
        arm = settings.pop("augment.name", record["method"])
    if method == ADACONTRAST and "source" in record["inputs"]:
        data = data | {"pairs": _PAIRS[data["name"]], "metric": "accuracy"}
    for key, value in _left_out(settings, record["inputs"]).items():
        settings.setdefault(key, value)
    return record | {"recipe": recipe, "method": method, "arm": arm, "settings": settings, "data": data}


def run_id(plan: Plan) -> str | None:
    """The id that format 1 gave this run, or None if it could not describe it."""
    if plan.method not in (SUPERVISED, SOURCE, ADACONTRAST):
        return None
    left_out = _left_out(plan.settings, plan.inputs)
    settings = {key: value for key, value in plan.settings.items() if (key, value) not in left_out.items()}
    if settings.get("adapt.search") == "auto":
        settings["adapt.search"] = "faiss"
    if plan.recipe != "paper":
        settings["augment.name"] = plan.arm
    fields = {key: value for key, value in plan.as_dict().items() if key not in ("recipe", "arm")}
    return digest([1, fields | {"method": plan.label.partition("+")[0], "settings": settings}])


def _left_out(settings: dict[str, Any], inputs: dict[str, str]) -> dict[str, Any]:
    """The settings that such a run has, and that format 1 left out if they had these values."""
    schedules = [name for name in ("train", "source", "adapt") if f"{name}.lr" in settings]
    defaults = {f"{name}.{key}": value for name in schedules for key, value in _SCHEDULE_DEFAULTS.items()}
    if "gallery" in inputs:
        defaults |= _REID_DEFAULTS
    if settings.get("augment.shuffle_p"):
        defaults["augment.shuffle_empty"] = True
    return defaults
