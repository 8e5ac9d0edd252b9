"""A hash of a user's function, with the values and the code of the user's that it reaches."""

from __future__ import annotations

import ast
import copyreg
import dis
import inspect
import io
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from xxhash import xxh3_128

from campaign.stages.base import Stage
from campaign.store.digests import digest

OWN_PACKAGES = ("campaign", "launch", "quenched", "site_configs", "solvers", "training")
_PROTOCOL = 5  # fixed, as a newer Python's default would change every hash


class Fingerprint:
    """Of `function`: its source, defaults, and the variables, functions and classes that it uses.

    Installed packages count by name alone. `modules` are the files in `folder` that
    it imports or uses, directly or through each other.
    """

    def __init__(self, function: Any, folder: Path) -> None:
        self._namespace, self._folder = inspect.unwrap(function).__globals__, folder
        self._seen: set[Any] = set()
        self.modules: list[Path] = []
        self.digest = self._hash(function)

    def _hash(self, value: Any) -> str:
        stream = io.BytesIO()
        pickler = _Pickler(stream, _PROTOCOL)
        pickler.stand_in = self._stand_in
        pickler.dump(value)
        return xxh3_128(stream.getvalue()).hexdigest()

    def _stand_in(self, value: Any) -> str | None:
        """What is hashed in place of a value whose pickle says too little, or varies."""
        if type(value).__module__ == "campaign.study":  # its other stages are not the app's concern
            return digest([value.seed, value.scale])
        if isinstance(value, Stage):
            return value.describe()
        if isinstance(value, set | frozenset):
            return digest(sorted(map(self._hash, value)))
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return f"{value.dtype} {value.shape} {xxh3_128(value.tobytes()).hexdigest()}"
        if isinstance(value, ModuleType):
            self._import(value.__name__)
            return value.__name__
        # Parsl's apps, numba's kernels and decorated functions name the function that they wrap.
        wrapped = getattr(value, "__wrapped__", None) if callable(value) else None
        namespace = getattr(value, "__globals__", {}) if wrapped else {}
        if isinstance(wrapped, FunctionType) and namespace is not self._namespace:
            self._import(namespace.get("__name__", ""))
            return self._stand_in(wrapped)
        return self._code(value) if isinstance(value, FunctionType | type) else None

    def _code(self, code: Any) -> str:
        if code in self._seen:
            return code.__qualname__
        if code.__module__ != self._namespace.get("__name__"):
            self._import(code.__module__ or "")
            return code.__qualname__
        self._seen.add(code)
        used = _members(code) if isinstance(code, type) else self._variables(code)
        with suppress(OSError, TypeError):  # written by a library, as a dataclass's methods are
            used["(source)"] = inspect.getsource(getattr(code, "__code__", code))
        return digest({str(name): self._hash(value) for name, value in used.items()})

    def _variables(self, code: FunctionType) -> dict[Any, Any]:
        for name in _names(code.__code__, "IMPORT_NAME"):
            self._import(name)
        names = _names(code.__code__, "LOAD_GLOBAL", "LOAD_NAME")
        used: dict[Any, Any]
        used = {name: code.__globals__[name] for name in names if name in code.__globals__}
        for name, cell in zip(code.__code__.co_freevars, code.__closure__ or (), strict=True):
            with suppress(ValueError):  # not assigned yet
                used[name] = cell.cell_contents
        return used | dict(enumerate(code.__defaults__ or ())) | (code.__kwdefaults__ or {})

    def _import(self, name: str) -> None:
        """Note the module's files, if they lie beside the script, and those that they import."""
        top = name.partition(".")[0]
        if not top or top in (*OWN_PACKAGES, *sys.stdlib_module_names):
            return
        spec = PathFinder.find_spec(top, [str(self._folder)])
        if not spec:
            return
        package = spec.submodule_search_locations is not None
        files = sorted((self._folder / top).rglob("*.py")) if package else [Path(str(spec.origin))]
        for file in files:
            if file not in self.modules:
                self.modules.append(file)
                with suppress(SyntaxError, ValueError):  # compiled, or the app will report it
                    for imported in _imports(file):
                        self._import(imported)


class _Pickler(pickle.Pickler):
    stand_in: Any

    def persistent_id(self, value: Any) -> Any:
        return self.stand_in(value)

    def reducer_override(self, value: Any) -> Any:
        reducer = copyreg.dispatch_table.get(type(value))
        try:
            reduced = reducer(value) if reducer else value.__reduce_ex__(_PROTOCOL)
        except Exception:  # a lock or an open file, say, which has no value to compare
            reduced = type(value).__name__
        return (str, (reduced,)) if isinstance(reduced, str) else reduced


def _members(kind: type) -> dict[Any, Any]:
    """What the user wrote in a class. Python's own attributes include its line number."""
    found: dict[Any, Any] = {"(bases)": kind.__bases__}
    for name, value in vars(kind).items():
        if isinstance(value, FunctionType) or not name.startswith("__"):
            found[name] = getattr(value, "fget", None) or getattr(value, "__func__", value)
    return found


def _names(code: CodeType, *operations: str) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname in operations)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner, *operations)


def _imports(file: Path) -> Iterator[str]:
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module or ""
