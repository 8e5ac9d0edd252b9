"""Finding the campaign that a built-in recipe or a user's script defines."""

from __future__ import annotations

import argparse
import importlib
import pkgutil
import sys
import traceback
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from campaign import recipes
from solvers.runtime.errors import QuenchedError, unknown

if TYPE_CHECKING:
    from campaign.study import Campaign

SCALES = ("smoke", "workstation", "paper")
DEFAULT_SCALE = "workstation"

_loading: ContextVar[str | None] = ContextVar("scale of the script being loaded", default=None)


class _HandedOver(BaseException):
    """Ends the loading of a script that starts its campaign outside a ``__main__`` guard."""


def hand_over(study: Campaign) -> None:
    """If ``quenched run`` is loading the script, leave the running, with its flags, to it."""
    if study.module.startswith("quenched_plugin_"):
        raise QuenchedError(
            "jobs import this script for its network or distribution, "
            'so it must start its campaign under `if __name__ == "__main__":`'
        )
    if _loading.get():
        raise _HandedOver(study)


def chosen_scale() -> str:
    """The scale, which a script needs before its ``main`` has read the command line."""
    if scale := _loading.get():
        return scale
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--scale", nargs="?")
    scale = parser.parse_known_args()[0].scale
    return scale if scale in SCALES else DEFAULT_SCALE


def check_scale(scale: str) -> None:
    if scale not in SCALES:
        raise unknown("scale", scale, SCALES)


def recipe_names() -> list[str]:
    """Helper modules of recipes start with an underscore, or lie inside a recipe's package."""
    modules = (module.name for module in pkgutil.iter_modules(recipes.__path__))
    return [name.replace("_", "-") for name in modules if not name.startswith("_")]


def recipe_name(study: Campaign) -> str | None:
    """The name under which `study` ships with quenched, if it does."""
    built_in = study.home.is_relative_to(Path(recipes.__file__).resolve().parent)
    return study.name if built_in and study.name in recipe_names() else None


def load(target: str, scale: str = DEFAULT_SCALE) -> Campaign:
    """The campaign of a recipe's name or of a script's path."""
    check_scale(scale)
    token = _loading.set(scale)
    try:
        if target in recipe_names():
            return _campaign_in(_import_recipe(target), target)
        if Path(target).is_file():
            return _campaign_in(_run_script(Path(target)), target)
    except _HandedOver as handed:
        return handed.args[0]
    finally:
        _loading.reset(token)
    if target.endswith(".py") or "/" in target:
        raise QuenchedError(f"there is no script {target}")
    raise unknown("recipe", target, recipe_names())


def _import_recipe(name: str) -> ModuleType:
    module = f"{recipes.__name__}.{name.replace('-', '_')}"
    for loaded in [key for key in sys.modules if f"{key}.".startswith(f"{module}.")]:
        del sys.modules[loaded]  # it may have been built for another scale
    return importlib.import_module(module)


def _run_script(path: Path) -> ModuleType:
    module = sys.modules["__campaign__"] = ModuleType("__campaign__")
    module.__file__ = file = str(path.resolve())
    # Last, so that a script called campaign.py or training.py hides no package.
    sys.path.append(str(Path(file).parent))
    try:
        exec(compile(path.read_bytes(), file, "exec"), vars(module))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == file]
        place = f"{path}, line {lines[-1]}" if lines else path
        kind = "" if isinstance(error, QuenchedError) else f"{type(error).__name__}: "
        raise QuenchedError(f"{place}: {kind}{error}") from error
    return module


def _campaign_in(module: ModuleType, target: str) -> Campaign:
    from campaign.study import Campaign

    found = {id(value): value for value in vars(module).values() if isinstance(value, Campaign)}
    if len(found) == 1:
        return next(iter(found.values()))
    if isinstance(study := vars(module).get("study"), Campaign):
        return study
    raise QuenchedError(
        f"{target} must make one Campaign at its top level, or call it study; it makes {len(found)}"
    )
