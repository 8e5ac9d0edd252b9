"""How much memory this process may still use, and when it hands freed memory back."""

from __future__ import annotations

import ctypes
import os
import platform
import resource

import psutil

from solvers.runtime import cgroups

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def available(sharers: int = 1) -> int:
    """Bytes for one of `sharers` processes on this node, under every limit that applies."""
    shared = [psutil.virtual_memory().available, *cgroups.memory_limits()]
    if int(os.environ.get("SLURM_MEM_PER_NODE", 0)):
        shared.append(int(os.environ["SLURM_MEM_PER_NODE"]) << 20)
    limits = [min(shared) // sharers]
    address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
    if address_space != resource.RLIM_INFINITY:
        limits.append(max(0, address_space - psutil.Process().memory_info().vms))
    return min(limits)


def keep_freed() -> None:
    """Let glibc keep up to 256 MB of freed arrays, for good. Only for a process of our own.

    It otherwise returns them to the system after each training step, and faults them in again.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)


def describe(count: float) -> str:
    """A number of bytes as people write it."""
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} PB"
