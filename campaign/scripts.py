"""Finding the campaign that a built-in recipe or a user's script defines."""

from __future__ import annotations

import importlib
import sys
import traceback
from pathlib import Path
from types import ModuleType

from campaign import recipes
from campaign.invocation import SCRIPT_MODULE, HandedOver, check_scale, loading, recipe_names
from campaign.study import Campaign
from solvers.runtime.errors import QuenchedError, unknown


def load(target: str, scale: str | None = None) -> Campaign:
    """The campaign of a recipe's name or of a script's path."""
    check_scale(scale)
    token = loading.set(scale or "")
    try:
        if target in recipe_names():
            return _campaign_in(_import_recipe(target), target)
        if Path(target).is_file():
            return _campaign_in(_run_script(Path(target)), target)
    except HandedOver as handed:
        return handed.args[0]
    finally:
        loading.reset(token)
    if target.endswith(".py") or "/" in target:
        raise QuenchedError(f"there is no script {target}")
    raise unknown("recipe", target, recipe_names())


def _import_recipe(name: str) -> ModuleType:
    module = f"{recipes.__name__}.{name.replace('-', '_')}"
    for loaded in [key for key in sys.modules if f"{key}.".startswith(f"{module}.")]:
        del sys.modules[loaded]  # it may have been built for another scale
    return importlib.import_module(module)


def _run_script(path: Path) -> ModuleType:
    module = sys.modules[SCRIPT_MODULE] = ModuleType(SCRIPT_MODULE)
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
    found = {id(value): value for value in vars(module).values() if isinstance(value, Campaign)}
    if len(found) == 1:
        return next(iter(found.values()))
    if isinstance(study := vars(module).get("study"), Campaign):
        return study
    raise QuenchedError(
        f"{target} must make one Campaign at its top level, or call it study; it makes {len(found)}"
    )
