"""Running the real commands."""

import re
import subprocess
import sys
from pathlib import Path

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[2]

SHARED_MACHINE = {
    # Tests run more ranks than there are cores, where busy waiting would starve them.
    "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    # The SLURM tests need root, which Open MPI refuses by default.
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    # There is no interconnect to look for.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,sm,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
}
"""The environment in which either MPI library runs the tests."""


def own_words(output):
    """Without Open MPI's boxed notices, or the colour reset that its pseudo-terminal draws."""
    return re.sub(r"(?ms)^-{74}$.*?^-{74}\n|\x1b\[0m|\x00", "", output)


def launcher(ranks):
    """Open MPI would pin the ranks of all tests that run side by side to the same cores."""
    return [str(BIN / "mpiexec"), "--bind-to", "none", "-n", str(ranks)] if ranks else []


def mpirun(ranks, *argv, check=True, timeout=600, **options):
    """Run a command on `ranks` ranks, or with no launcher for 0, and capture its text."""
    command = [*launcher(ranks), *map(str, argv)]
    result = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )
    if check:
        assert result.returncode == 0, f"{command}\n{result.stdout}\n{result.stderr}"
    result.stdout, result.stderr = own_words(result.stdout), own_words(result.stderr)
    return result


def quenched(*words, ranks=0, **options):
    return mpirun(ranks, BIN / "quenched", *words, **options)
