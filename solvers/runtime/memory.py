"""How much memory this process may still use."""

from __future__ import annotations

import os
import resource
from pathlib import Path

import psutil


def available(sharers: int = 1) -> int:
    """Bytes for one of `sharers` processes on this node, under every limit that applies."""
    shared = [psutil.virtual_memory().available, *_cgroup_limits()]
    if int(os.environ.get("SLURM_MEM_PER_NODE", 0)):
        shared.append(int(os.environ["SLURM_MEM_PER_NODE"]) << 20)
    limits = [min(shared) // sharers]
    address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
    if address_space != resource.RLIM_INFINITY:
        limits.append(max(0, address_space - psutil.Process().memory_info().vms))
    return min(limits)


def describe(count: float) -> str:
    """A number of bytes as people write it."""
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} PB"


def _cgroup_limits() -> list[int]:
    """The caps of containers and batch systems, in either version of Linux's control groups."""
    membership = Path("/proc/self/cgroup")
    limits = []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controller, group = line.split(":", 2)
        if controller in ("", "memory"):
            name = "memory.limit_in_bytes" if controller else "memory.max"
            for folder in (Path(group), *Path(group).parents):
                file = Path(f"/sys/fs/cgroup/{controller}{folder}/{name}")
                if os.access(file, os.R_OK) and (text := file.read_text().strip()).isdigit():
                    limits.append(int(text))
    return limits
