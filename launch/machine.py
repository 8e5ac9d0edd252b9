"""What this machine offers to a process of ours."""

import importlib.util
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil

from launch.sizes import Hardware
from solvers.runtime import cgroups

_USABLE_MEMORY = 0.9  # the rest is for the system and the driver


def find_mpiexec() -> str | None:
    """The one beside the interpreter comes first: it matches that environment's mpi4py."""
    return shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")


def srun_plugin() -> str:
    """What `srun --mpi=` needs for the installed MPI library."""
    mpiexec = find_mpiexec()
    version = subprocess.run([mpiexec, "--version"], capture_output=True).stdout if mpiexec else b""
    return "pmix" if b"open-mpi" in version else "pmi2"


def installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def this_machine() -> Hardware:
    """Physical cores and memory, within the affinity mask and a container's limits."""
    cores = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        # A virtual machine often presents two CPUs as the threads of one core.
        cores = min(max(cores, 2), len(os.sched_getaffinity(0)))
    memory = min([psutil.virtual_memory().total, *cgroups.memory_limits()])
    cores = min([cores, *map(math.ceil, cgroups.cpu_limits())])
    return Hardware(cores, int(_USABLE_MEMORY * memory))
