"""The decorator for compiled kernels, and what decides whether their cached code can be used.

numba's own cache overlooks edits of the files that a kernel inlines, fails on a damaged file or a
read-only folder, and lets every rank compile. `kernel` replaces it, through ``pipeline_class``.
"""

from __future__ import annotations

import ast
import hashlib
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib.util import resolve_name
from types import ModuleType
from typing import Any, cast

import llvmlite
import numba
import numpy as np
from numba import types
from numba.core import compiler, serialize

from solvers.runtime import kernel_cache

_VERSIONS = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
_RUN_TIME_SETTINGS = ("NUMBA_CACHE_DIR", "NUMBA_NUM_THREADS")
"""All other ``NUMBA_`` variables count as changing the machine code."""

_sources: dict[str, tuple[object, str, list[str]]] = {}


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """``numba.njit`` with the same options, compiled once for all ranks, jobs and installations.

    The code is compiled again when the function's file changes, or a file of the project that
    this one imports at its top, directly or through others.
    """
    if function is None:
        return partial(kernel, **options)
    modules = [function.__module__]
    if function.__closure__:
        values = [cell.cell_contents for cell in function.__closure__]
        called = [value for value in values if hasattr(value, "__qualname__")]
        modules += [value.__module__ for value in called]
        # Closures would share the name of their machine code, and could be linked for each other.
        names = [(value.__module__, value.__qualname__) for value in called]
        constants = [value for value in values if not hasattr(value, "__qualname__")]
        function.__qualname__ += "_" + _digest(names, pickle.dumps(constants))
    try:
        sources = _digest(sorted(_reached(modules).items()))
    except (OSError, KeyError, AttributeError):  # typed at a prompt, or installed without sources
        return numba.njit(**options)(function)
    pipeline: Any = type("Compiler", (_CachingCompiler,), {"sources": sources})
    return numba.njit(pipeline_class=pipeline, **options)(function)


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]


def _imports(module: ModuleType, source: bytes) -> Iterator[str]:
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), module.__package__)
            for alias in node.names:
                child = f"{parent}.{alias.name}"
                yield child if child in sys.modules else parent


def _reached(modules: list[str]) -> dict[str, str]:
    """The digests of these modules' files and of the project's files that they import.

    A file is read once per import, so that an update during a run cannot mislabel the old code.
    """
    packages = {name.partition(".")[0] for name in (__name__, modules[0])}
    found: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        if name in found or name == __name__ or name.partition(".")[0] not in packages:
            continue
        module = sys.modules[name]
        if name not in _sources or _sources[name][0] is not module.__spec__:
            with open(module.__file__ or "", "rb") as file:
                source = file.read()
            _sources[name] = module.__spec__, _digest(source), list(_imports(module, source))
        _, found[name], imported = _sources[name]
        waiting += imported
    return found


def _layout(kind: Any) -> object:
    """A type in full: numba's name for a named tuple leaves out its module and its fields."""
    if not isinstance(kind, types.BaseTuple):
        return str(kind)
    named, members = getattr(kind, "instance_class", None), cast(Any, kind)
    return named, getattr(kind, "fields", ()), [_layout(member) for member in members]


class _CachingCompiler(compiler.Compiler):
    """numba's compiler, which first looks for the result. tests/solvers/test_kernel_cache.py
    guards its use of `CompileResult._reduce` and `_rebuild`, for which numba has no public names.
    """

    sources: str

    def compile_extra(self, func: Any) -> Any:
        state = self.state
        signature = repr([_layout(kind) for kind in (*state.args, state.return_type)])
        if " at 0x" in signature:  # a function as an argument has no name that outlives the process
            return super().compile_extra(func)
        settings = sorted(
            (name, value)
            for name, value in os.environ.items()
            if name.startswith("NUMBA_") and name not in _RUN_TIME_SETTINGS
        )
        # The flags include the options that a kernel inherits from its caller.
        flags = state.flags.copy()
        fastmath, flags.fastmath = sorted(flags.fastmath.flags), False  # a set prints in any order
        identity = (func.__qualname__, func.__code__.co_firstlineno, self.sources, signature)
        processor = state.targetctx.codegen().magic_tuple()
        key = _digest(identity, flags.summary(), fastmath, processor, settings, _VERSIONS)
        with kernel_cache.entry(f"{func.__module__}.{func.__name__}", key) as entry:
            if entry.content is not None:
                with suppress(Exception):  # it names a class that is gone, for example
                    return self._restored(entry.content)
            result = super().compile_extra(func)
            if not result.lifted and not result.library.has_dynamic_globals:
                entry.save(serialize.dumps(result._reduce()))
            return result

    def _restored(self, content: bytes) -> Any:
        context = self.state.targetctx
        result = compiler.CompileResult._rebuild(context, *pickle.loads(content))
        context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result
