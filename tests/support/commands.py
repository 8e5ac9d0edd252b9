"""Running the real commands."""

import subprocess
import sys
from pathlib import Path

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[2]


def launcher(ranks):
    return [str(BIN / "mpiexec"), "-n", str(ranks)] if ranks else []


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
    return result


def quenched(*words, ranks=0, **options):
    return mpirun(ranks, BIN / "quenched", *words, **options)
