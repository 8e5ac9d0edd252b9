"""Users' own objects, named as ``module:object`` or ``file.py:object``."""

from __future__ import annotations

import hashlib
import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from solvers.runtime.errors import QuenchedError


def load(reference: str) -> Any:
    """Import the object that `reference` names."""
    place, name = _split(reference)
    try:
        module = _import_file(Path(place)) if _is_file(place) else importlib.import_module(place)
    except Exception as error:
        raise QuenchedError(f"cannot import {place}: {type(error).__name__}: {error}") from error
    if not hasattr(module, name):
        raise QuenchedError(f"{place} defines no {name!r}")
    return getattr(module, name)


def absolute(reference: str) -> str:
    """The same reference in a form that works from any directory."""
    place, name = _split(reference)
    return f"{Path(place).resolve()}:{name}" if _is_file(place) else reference


def source_digest(reference: str) -> str:
    """The object's name and a hash of the file that defines it, wherever that file lies."""
    place, name = _split(reference)
    try:
        source = _source(place).read_bytes()
    except (OSError, ImportError, ValueError) as error:
        raise QuenchedError(f"cannot read the source of {reference}: {error}") from None
    return f"{name}@{hashlib.sha256(source).hexdigest()[:16]}"


def _split(reference: str) -> tuple[str, str]:
    place, _, name = reference.rpartition(":")
    if not place or not name.isidentifier():
        raise QuenchedError(f"{reference!r} is neither module:object nor file.py:object")
    return place, name


def _is_file(place: str) -> bool:
    return place.endswith(".py")


def _source(place: str) -> Path:
    if _is_file(place):
        return Path(place)
    spec = importlib.util.find_spec(place)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"no module named {place!r}")
    return Path(spec.origin)


def _import_file(path: Path) -> ModuleType:
    source = path.read_bytes()
    name = "quenched_plugin_" + hashlib.sha256(bytes(path.resolve()) + source).hexdigest()[:16]
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path.resolve())
        try:
            # Compiled from the bytes just hashed: a cached .pyc can lag an edit by a second.
            exec(compile(source, module.__file__, "exec"), module.__dict__)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
