"""How a campaign's script was started: by Python or by ``quenched run``, and at which scale."""

from __future__ import annotations

import argparse
import pkgutil
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

from solvers.runtime.errors import QuenchedError, unknown

if TYPE_CHECKING:
    from campaign.study import Campaign

SCALES = ("smoke", "workstation", "paper")
DEFAULT_SCALE = "workstation"
SCRIPT_MODULE = "__campaign__"
"""The name under which ``quenched run`` loads a script."""
_RECIPES = Path(__file__).resolve().with_name("recipes")

loading: ContextVar[str | None] = ContextVar("loading", default=None)
"""While ``quenched run`` loads a script: its ``--scale``, or "" if it was given none."""


class HandedOver(BaseException):
    """Ends the loading of a script that starts its campaign outside a ``__main__`` guard."""


def hand_over(study: Campaign) -> None:
    """If ``quenched run`` is loading the script, leave the running, with its flags, to it."""
    if study.module.startswith("quenched_plugin_"):
        raise QuenchedError(
            "jobs import this script for its network or distribution, "
            'so it must start its campaign under `if __name__ == "__main__":`'
        )
    if loading.get() is not None:
        raise HandedOver(study)


def chosen_scale(fixed: str | None) -> str:
    """The scale, which a script needs before its ``main`` has read the command line."""
    flag = loading.get()
    if fixed is not None:
        check_scale(fixed)
        check_scale(flag, fixed)
    elif flag is None:
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        parser.add_argument("--scale", nargs="?")
        flag = parser.parse_known_args()[0].scale
    return fixed or (flag if flag in SCALES else DEFAULT_SCALE)


def check_scale(scale: str | None, fixed: str | None = None) -> None:
    """Refuse an unknown scale, and one that is not that of a campaign which is already built."""
    if scale and scale not in SCALES:
        raise unknown("scale", scale, SCALES)
    if scale and fixed and scale != fixed:
        raise QuenchedError(f"--scale {scale} contradicts the campaign's own scale={fixed!r}")


def recipe_names() -> list[str]:
    """Helper modules of recipes start with an underscore, or lie inside a recipe's package."""
    modules = (module.name for module in pkgutil.iter_modules([str(_RECIPES)]))
    return [name.replace("_", "-") for name in modules if not name.startswith("_")]


def recipe_name(study: Campaign) -> str | None:
    """The name under which `study` ships with quenched, if it does."""
    built_in = study.home.is_relative_to(_RECIPES)
    return study.name if built_in and study.name in recipe_names() else None
