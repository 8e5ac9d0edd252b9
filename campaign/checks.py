"""Checks of the names and counts that scripts give."""

from __future__ import annotations

import os
from typing import Any

from solvers.runtime.errors import QuenchedError

_LONGEST_NAME = 150  # bytes; with suffixes it must stay a legal file name


def check_name(name: object, what: str = "stage") -> None:
    if not isinstance(name, str) or not name.strip():
        raise QuenchedError(f"a {what} needs a name as its first argument, not {name!r}")
    if "/" in name or name.startswith(".") or not name.isprintable():
        raise QuenchedError(
            f"the {what} name {name!r} becomes a file name: "
            "it cannot start with a dot or hold a slash or a control character"
        )
    if len(os.fsencode(name)) > _LONGEST_NAME:
        raise QuenchedError(f"the {what} name {name[:30]!r}... is over {_LONGEST_NAME} bytes long")


def check_count(what: str, value: Any, least: int = 1) -> int:
    """`value` as an int, if it is a whole number of at least `least` (1e4 is one)."""
    try:
        if value == int(value) >= least and not isinstance(value, bool):
            return int(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise QuenchedError(f"{what} must be a whole number of at least {least}, not {value!r}")
