"""A hash of a user's function, with the values and the code of the user's that it reaches."""

from __future__ import annotations

import ast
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

from campaign.store.digests import digest

OWN_PACKAGES = ("campaign", "launch", "quenched", "site_configs", "solvers", "training")
_PROTOCOL = 5  # fixed, as a newer Python's default would change every hash


class Fingerprint:
    """Of `function`: its source, defaults, and the variables, functions and classes that it uses.

    Installed packages count by name alone. `modules` are the files beside the function's own that
    it imports or uses, directly or through each other.
    """

    def __init__(self, function: FunctionType) -> None:
        inner = inspect.unwrap(function)
        self._namespace = inner.__globals__
        self._folder = Path(inner.__code__.co_filename).resolve().parent
        self._seen: set[Any] = set()
        self.modules: list[Path] = []
        self.digest = self._hash(function)

    def _hash(self, value: Any) -> str:
        stream = io.BytesIO()
        pickler = _Pickler(stream, _PROTOCOL)
        pickler.stand_in = self._stand_in
        try:
            pickler.dump(value)
        except Exception:  # a lock or an open file, say, which has no value to compare
            return type(value).__name__
        return xxh3_128(stream.getvalue()).hexdigest()

    def _stand_in(self, value: Any) -> str | None:
        """What is hashed in place of a value whose pickle says too little, or varies."""
        if type(value).__module__ == "campaign.study":  # its other stages are not the app's concern
            return digest([value.seed, value.scale])
        if isinstance(value, set | frozenset):
            return digest(sorted(map(self._hash, value)))
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return f"{value.dtype} {value.shape} {xxh3_128(value.tobytes()).hexdigest()}"
        if isinstance(value, ModuleType):
            self._import(value.__name__)
            return value.__name__
        if isinstance(value, FunctionType | type):
            return self._code(value)
        # Parsl's apps, numba's kernels and cached functions name the function that they wrap.
        if callable(value) and isinstance(getattr(value, "__wrapped__", None), FunctionType):
            return self._code(value.__wrapped__)
        return None

    def _code(self, code: Any) -> str:
        if code in self._seen:
            return code.__qualname__
        if code.__module__ != self._namespace.get("__name__"):
            self._import(code.__module__ or "")
            return code.__qualname__
        self._seen.add(code)
        if isinstance(code, type):
            members = {k: getattr(v, "__func__", v) for k, v in vars(code).items() if _member(k, v)}
            used = {k: v.fget if isinstance(v, property) else v for k, v in members.items()}
            return self._values({**used, "(bases)": code.__bases__})
        for name in _names(code.__code__, "IMPORT_NAME"):
            self._import(name)
        names = _names(code.__code__, "LOAD_GLOBAL", "LOAD_NAME")
        used = {name: code.__globals__[name] for name in names if name in code.__globals__}
        for name, cell in zip(code.__code__.co_freevars, code.__closure__ or (), strict=True):
            with suppress(ValueError):  # not assigned yet
                used[name] = cell.cell_contents
        used |= dict(enumerate(code.__defaults__ or ())) | (code.__kwdefaults__ or {})
        with suppress(OSError):  # written by a library, as a dataclass's methods are
            used["(source)"] = inspect.getsource(code.__code__)
        return self._values(used)

    def _values(self, named: dict[Any, Any]) -> str:
        return digest({str(name): self._hash(value) for name, value in named.items()})

    def _import(self, name: str) -> None:
        """Note the module's files, if they lie beside the script, and those that they import."""
        top = name.partition(".")[0]
        if not top or top in (*OWN_PACKAGES, *sys.stdlib_module_names):
            return
        spec = PathFinder.find_spec(top, [str(self._folder)])
        if not spec or not spec.origin:
            return
        origin = Path(spec.origin)
        files = sorted(origin.parent.rglob("*.py")) if spec.submodule_search_locations else [origin]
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


def _member(name: str, value: Any) -> bool:
    """Whether the user wrote this attribute of a class. Python's own include its line number."""
    return isinstance(value, FunctionType) or not name.startswith("__")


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
