"""Errors that a user can act on. Commands print them as one line, without a traceback."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any


class QuenchedError(Exception):
    """Bad input or an impossible request: running it again unchanged cannot help."""

    exit_code = 2


class NotConverged(QuenchedError):
    """Some instances missed their tolerance within the method's limits."""

    exit_code = 3


class OutsideDomain(QuenchedError):
    """Some instances are unlike all that a model was trained on, and got no prediction."""

    exit_code = 3


def unknown(what: str, name: object, known: Iterable[str]) -> QuenchedError:
    """The error for a name that is not in a table, with the nearest one that is."""
    choices = list(known)
    nearest = get_close_matches(str(name).lower(), choices, n=1)
    hint = f"did you mean {nearest[0]!r}? " if nearest else ""
    return QuenchedError(f"unknown {what} {name!r}: {hint}Choices: {', '.join(choices) or 'none'}")


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """One phrase, ``key: old, not new``, for each entry that differs, nested ones included."""
    found = []
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        if isinstance(before, Mapping) and isinstance(after, Mapping):
            found += differences(before, after)
        elif before != after:
            found.append(f"{key}: {before}, not {after}")
    return found
