"""The caps of containers and batch systems, in either version of Linux's control groups."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MEMBERSHIP, MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def memory_limits() -> list[int]:
    """In bytes, one for each group around this process that sets one."""
    return [size for (size,) in _limits("memory", ["memory.limit_in_bytes"], ["memory.max"])]


def cpu_limits() -> list[float]:
    """In cores, one for each group around this process that sets one."""
    found = _limits("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"], ["cpu.max"])
    return [quota / period for quota, period in found]


def _limits(controller: str, version_1: list[str], version_2: list[str]) -> Iterator[list[int]]:
    """The numbers in those files, from our group up to the root. "max" and -1 set no limit."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        own = Path(group.lstrip("/"))
        for folder in (MOUNT / controllers / place for place in (own, *own.parents)):
            with suppress(OSError):
                names = version_1 if controllers else version_2
                words = [word for name in names for word in (folder / name).read_text().split()]
                if words and all(map(str.isdigit, words)):
                    yield list(map(int, words))
