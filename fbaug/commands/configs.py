"""From Hydra's configs to plain values."""

import difflib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import CompactHydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from fbaug.errors import UserError, refuse_all
from fbaug.runs.plan import flatten
from fbaug.system import extras
from fbaug.system.resources import bundled


def resolve(config: DictConfig) -> dict[str, Any]:
    try:
        values: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except MissingMandatoryValue as error:
        raise UserError(f"experiment={config.name} needs {error.full_key}=...") from None
    except OmegaConfBaseException as error:
        raise UserError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
    return values


def compose(overrides: Sequence[str], config_dir: Path | None = None) -> dict[str, Any]:
    """The values that `fbaug train OVERRIDES` would have, for code that runs outside Hydra."""
    refuse_hidden_configs(config_dir)
    search_path = [f"hydra.searchpath=[{quoted(f'file://{config_dir.resolve()}')}]"] if config_dir else []
    with hydra.initialize_config_dir(str(bundled("configs"))):
        try:
            config = hydra.compose("config", [*overrides, *search_path], return_hydra_config=True)
        except CompactHydraException as error:
            raise UserError(explain_hydra(error)) from None
    HydraConfig.instance().set_config(config)  # arms and segmenters take their names from it
    return resolve(OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"]))


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def explain_hydra(error: CompactHydraException) -> str:
    missing = str(error.missing_cfg_file) if isinstance(error, MissingConfigException) else ""
    if missing == "hydra/launcher/submitit_slurm":
        return str(extras.missing("slurm"))
    if missing.startswith("preset/") and missing.count("/") == 3:
        _, task, recipe, budget = missing.split("/")
        return f"This experiment has no recipe={recipe} at budget={budget}: there is no preset {task}/{recipe}/{budget}"
    if mistyped := re.match(r"Could not override '([^']+)'\.", str(error)):
        return _explain_key(mistyped[1])
    message = str(error).partition("\nConfig search path:")[0].strip()
    return message + (f"\n{error.__cause__}" if error.__cause__ else "")


def _explain_key(key: str) -> str:
    """The key is in no file that was composed. What was meant is looked for in all the files."""
    groups = [path.name for path in bundled("configs").iterdir() if path.is_dir()]
    known = set(groups)
    for path in bundled("configs").rglob("*.yaml"):
        text = path.read_text(encoding="utf-8")
        values: Any = OmegaConf.to_container(OmegaConf.create(text))
        is_global = text.startswith("# @package _global_") or path.name == "config.yaml"
        known |= flatten(values, "" if is_global else f"{path.parent.name}.").keys()
    likely = [] if key in known else difflib.get_close_matches(key, known, n=1, cutoff=0.75)
    hint = f"Did you mean {likely[0]}?" if likely else "Add `--cfg job` to see the keys that it has."
    return f"Error: This experiment has no key {key}. {hint}"


def refuse_hidden_configs(config_dir: Path | None) -> None:
    """Hydra takes a built-in config over the user's own of that name, without a word."""
    if not config_dir:
        return
    if not config_dir.is_dir():
        raise UserError(f"The folder of configs {config_dir} does not exist")
    hidden = []
    for own in sorted(config_dir.rglob("*.yaml")):
        built_in = bundled("configs") / own.relative_to(config_dir)
        if built_in.exists() and built_in.read_text(encoding="utf-8") != own.read_text(encoding="utf-8"):
            hidden.append(str(own))
    refuse_all("These configs have the names of built-in ones, and would be ignored; rename them", hidden)
