"""Writing files so that a crash or a second job cannot damage them."""

from __future__ import annotations

import errno
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from solvers.runtime.errors import QuenchedError
from solvers.runtime.mpi import Comm, Serial, together

_LOCK_PATIENCE_SECONDS = 3.0
"""The ranks of a job that was just killed take a moment to die."""


class Locked(QuenchedError):
    """A living process holds the file."""


def sync(path: Path) -> None:
    """Force a file or a directory to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` once the block has succeeded.

    The temporary name is fixed, so the next attempt reuses what a killed one left behind.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    # A link keeps pointing at the new content.
    target = path.resolve() if path.is_symlink() else path.absolute()
    temporary = target.with_name(f".{target.stem}.part{target.suffix}")
    try:
        yield temporary
        sync(temporary)
        temporary.replace(target)
        sync(target.parent)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary)):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from None
        raise
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def locked(path: Path, comm: Comm = None) -> Iterator[None]:
    """Be the only job that writes `path`. Collective; a dead process's lock does not block.

    Every rank holds the lock, so even one orphaned rank of an earlier job keeps a new job out.
    """
    comm = comm or Serial()
    target = path.resolve()
    lock = target.with_name(f".{target.name}.lock")
    with ExitStack() as stack:
        with together(comm):
            if comm.rank == 0:
                handle = stack.enter_context(_claim(lock, path))
                stack.callback(lock.unlink, missing_ok=True)
                fcntl.lockf(handle, fcntl.LOCK_SH)
        with together(comm):
            if comm.rank > 0:
                fcntl.lockf(stack.enter_context(lock.open("a+")), fcntl.LOCK_SH)
        yield


def _claim(lock: Path, path: Path) -> IO[str]:
    deadline = time.monotonic() + _LOCK_PATIENCE_SECONDS
    while True:
        try:
            lock.parent.mkdir(parents=True, exist_ok=True)
            handle = lock.open("a+")
        except OSError as error:
            raise QuenchedError(f"cannot write {path}: {error.strerror}") from None
        try:
            fcntl.lockf(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            handle.close()
            if error.errno in (errno.EACCES, errno.EAGAIN):
                if time.monotonic() < deadline:
                    time.sleep(0.1)
                    continue
                raise Locked(f"another running job is writing {path}") from None
            raise QuenchedError(
                f"cannot lock {path}: {error.strerror}. Use a file system with POSIX locks"
            ) from None
        # The previous holder may have removed the file between our open and our lock.
        if lock.exists() and os.path.samestat(lock.stat(), os.fstat(handle.fileno())):
            return handle
        handle.close()
