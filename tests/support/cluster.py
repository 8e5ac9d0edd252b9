"""The two-node SLURM of scripts/slurm-loopback.sh, for tests and benchmarks."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts" / "slurm-loopback.sh"


def why_not():
    """The reason why no cluster can be started here, if there is one."""
    path = f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin"
    if not all(shutil.which(name, path=path) for name in ("slurmctld", "slurmd", "munged")):
        return "SLURM is not installed (on Debian: apt-get install slurm-wlm munge)"
    return "starting the test cluster needs root" if os.geteuid() else None


@contextmanager
def cluster():
    """Start a cluster, and yield the value of SLURM_CONF."""
    started = subprocess.run([SCRIPT, "start"], stdout=subprocess.PIPE, text=True, check=True)
    conf = started.stdout.strip().removeprefix("export SLURM_CONF=")
    try:
        yield conf
    finally:
        subprocess.run([SCRIPT, "stop"], env=os.environ | {"SLURM_CONF": conf}, check=True)


def slurm(*argv):
    return subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def queued():
    """The ids of all jobs that wait, run or are ending."""
    return slurm("squeue", "--noheader", "--format=%i").split()
