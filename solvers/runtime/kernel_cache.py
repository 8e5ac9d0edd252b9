"""The files that hold compiled kernels. No state of them, or of their folder, is an error.

A file is its content's SHA-256 followed by the content, so a damaged or half-written one counts as
missing. The process that compiles holds a POSIX lock on it, which ends with that process.
"""

from __future__ import annotations

import errno
import fcntl
import hashlib
import os
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

_PATIENCE_SECONDS = 180.0
"""Several times the longest compilation. A holder of the lock that takes longer is suspended."""
_POLL_SECONDS = 0.2
_KEPT_SECONDS = 30 * 86400
"""Compiling a kernel removes its versions that are older, so that updates do not fill the disk."""
_CHECKSUM_BYTES = hashlib.sha256().digest_size


@dataclass
class Entry:
    """The cached `content`, or else None and, if it can be kept, the `file` to save it in."""

    content: bytes | None = None
    file: IO[bytes] | None = None
    saved: bool = False

    def save(self, content: bytes) -> None:
        if self.file is not None:
            with suppress(OSError):
                record = hashlib.sha256(content).digest() + content
                self.file.seek(0)
                self.file.truncate()
                self.saved = self.file.write(record) == len(record)


def _folders() -> Iterator[Path]:
    """Where the cache may be, best first."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen)
    with suppress(RuntimeError):  # a user without a home
        yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "quenched", "numba")
    with suppress(OSError):
        folder = Path(tempfile.gettempdir(), f"quenched-kernels-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        # The cache holds code that we run, so no one else may have been able to write it.
        if found.st_uid == os.getuid() and stat.filemode(found.st_mode).endswith("------"):
            yield folder


def _verified(record: bytes) -> bytes | None:
    checksum, content = record[:_CHECKSUM_BYTES], record[_CHECKSUM_BYTES:]
    return content if hashlib.sha256(content).digest() == checksum else None


def _read(path: Path) -> bytes | None:
    try:
        return _verified(path.read_bytes())
    except OSError:
        return None


def _take_turn(path: Path, file: IO[bytes]) -> Entry:
    """Wait until another process has filled `file`, or it is our turn to."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with suppress(OSError):
        # A holder that could not save has removed the file, and then all compile side by side.
        while time.monotonic() < deadline and os.fstat(file.fileno()).st_nlink:
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                if error.errno not in (errno.EACCES, errno.EAGAIN):
                    return Entry(file=file)  # a file system without locks
                time.sleep(_POLL_SECONDS)
                if content := _read(path):
                    return Entry(content)
            else:
                content = _verified(file.read())
                return Entry(content) if content else Entry(file=file)
    return Entry()


def _remove_old(folder: Path) -> None:
    for path in folder.iterdir():
        if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
            path.unlink()


@contextmanager
def entry(name: str, key: str) -> Iterator[Entry]:
    """Version `key` of the kernel `name`. If it is missing, others wait for the block to end."""
    for folder in _folders():
        path = folder / name / key
        if content := _read(path):
            yield Entry(content)
            return
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            file = path.open("a+b", buffering=0)
        except OSError:
            continue
        found = Entry()
        try:
            file.seek(0)
            found = _take_turn(path, file)
            yield found
        finally:
            with suppress(OSError):
                if found.saved:
                    _remove_old(path.parent)
                elif found.file is not None:
                    path.unlink()
            with suppress(OSError):  # NFS reports a full disk only now
                file.close()
        return
    yield Entry()
