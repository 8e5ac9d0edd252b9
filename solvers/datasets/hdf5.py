"""Opening HDF5 files for reading."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import h5py

from solvers.runtime.errors import QuenchedError


@contextmanager
def reading(path: Path) -> Iterator[h5py.File]:
    """Open `path` without HDF5's lock, so that a file can be read while it is being written.

    Going through a Python file keeps it apart from the user's own h5py handles on that file.
    """
    with ExitStack() as stack:
        try:
            stream = stack.enter_context(path.open("rb"))
        except OSError as error:
            raise QuenchedError(f"cannot read {path}: {error.strerror}") from None
        try:
            file = stack.enter_context(h5py.File(stream, "r"))
        except (OSError, OverflowError, ValueError) as error:
            problem = "truncated" if "truncated" in str(error) else "corrupt, or not an HDF5 file"
            raise QuenchedError(
                f"{path} is {problem if path.stat().st_size else 'empty'}"
            ) from None
        yield file


def keep_open(path: Path, owner: object) -> tuple[h5py.File, Callable[[], object]]:
    """Open `path` for as long as `owner` lives. The function returned closes it sooner."""
    stack = ExitStack()
    return stack.enter_context(reading(path)), weakref.finalize(owner, stack.close)
