"""What this machine offers to a process of ours."""

import importlib.util
import math
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from launch.packing import Room

_CGROUPS = Path("/sys/fs/cgroup")


def find_mpiexec() -> str | None:
    """The one beside the interpreter comes first: it matches that environment's mpi4py."""
    return shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")


def installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def _cgroup_limits(name: str) -> list[list[str]]:
    """The words of a cgroup file, from our group up to the root, wherever it sets a limit."""
    group = Path()
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            if line.startswith("0::/"):
                group = Path(line.removeprefix("0::/"))
    limits = []
    for folder in (group, *group.parents):
        with suppress(OSError):
            limits.append((_CGROUPS / folder / name).read_text().split())
    return [words for words in limits if words[0] != "max"]


def this_machine() -> Room:
    """Physical cores and memory, within the affinity mask and a container's limits."""
    cores = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        # A virtual machine often presents two CPUs as the threads of one core.
        cores = min(max(cores, 2), len(os.sched_getaffinity(0)))
    for quota, period in _cgroup_limits("cpu.max"):
        cores = min(cores, math.ceil(int(quota) / int(period)))
    limits = [int(words[0]) for words in _cgroup_limits("memory.max")]
    return Room(cores, int(0.9 * min([psutil.virtual_memory().total, *limits])))
