"""Ends what a run has started, even when its driver is killed.

Every process of a run inherits $QUENCHED_OWNER, a path like `RUN/BLOCK/STEP/`. That finds ranks
which left their process group or lost their parent, and never matches a process of anyone else.

This file is also run as a script, so it imports nothing of quenched:

    guardian.py sweep OWNER           end the owner's processes on this machine
    guardian.py watch OWNER LEASE [SLURM_JOB_NAME]     the same and more, once stdin closes
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil

OWNER = "QUENCHED_OWNER"
GRACE = 8.0
"""Seconds that a job has to checkpoint when it is stopped before its time."""


def owned_by(owner: str) -> list[psutil.Process]:
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if pid != os.getpid() and process.environ().get(OWNER, "").startswith(owner):
                found.append(process)
    return found


def sweep(owner: str, grace: float = GRACE) -> None:
    """Ask the owner's processes to checkpoint, and kill those that are left after `grace`."""
    deadline = time.monotonic() + grace
    asked = set()
    # A process in uninterruptible I/O cannot be killed, so the wait has an end.
    while (processes := owned_by(owner)) and time.monotonic() < deadline + 30:
        pids = {process.pid for process in processes}
        for process in processes:
            with suppress(psutil.Error):
                if time.monotonic() >= deadline:
                    process.kill()
                elif process.pid not in asked and process.ppid() not in pids:
                    # Launchers pass the signal on to their ranks, but srun answers TERM with KILL.
                    polite = signal.SIGUSR1 if process.name() == "srun" else signal.SIGTERM
                    process.send_signal(polite)
                    asked.add(process.pid)
        time.sleep(0.1)


def _cancel(job_name: str) -> bool:
    """Cancel the user's SLURM jobs of this name, and say if any is still there."""
    selection = [f"--name={job_name}", f"--user={os.getuid()}"]
    try:
        listing = subprocess.run(["squeue", "-h", *selection], capture_output=True, timeout=60)
        if listing.stdout.strip():
            subprocess.run(["scancel", *selection], timeout=60)
    except FileNotFoundError:
        return False
    except subprocess.TimeoutExpired:
        return True
    return bool(listing.returncode or listing.stdout.strip())


def watch(owner: str, lease: str, job_name: str = "") -> None:
    # The driver holds the other end of stdin, and writes to it if it has ended its SLURM jobs.
    orderly = bool(sys.stdin.buffer.read())
    with suppress(OSError):
        os.remove(lease)
    in_slurm = job_name and not orderly
    if in_slurm:
        _cancel(job_name)
    sweep(owner)
    if in_slurm:
        # An sbatch that was under way may only now have been accepted.
        deadline = time.monotonic() + 60
        time.sleep(0.5)
        while _cancel(job_name) and time.monotonic() < deadline:
            time.sleep(1)


if __name__ == "__main__":
    for ignored in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ignored, signal.SIG_IGN)
    if sys.argv[1] == "watch":
        watch(*sys.argv[2:])
    else:
        sweep(sys.argv[2], grace=120)  # or until SLURM loses patience
