"""Ends what a run has started, even when its driver is killed.

Every process of a run inherits $QUENCHED_OWNER, a path like `RUN/BLOCK/STEP/`. That finds ranks
which left their process group or lost their parent, and never matches a process of anyone else.

This file is also run as a script, so it imports nothing of quenched:

    guardian.py sweep OWNER           end the owner's processes on this machine
    guardian.py watch OWNER RUN_FILE JOB_NAME [CLUSTER...]    that and more, once stdin closes
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil

OWNER = "QUENCHED_OWNER"
GRACE = 8.0
"""Seconds that a job has to checkpoint when it is stopped before its time."""
# srun answers TERM with KILL, and Open MPI's mpiexec does so a second later. Both pass USR1 on.
_WANT_USR1 = ("srun", "prterun", "prte", "orterun")


def alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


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
                    polite = signal.SIGUSR1 if process.name() in _WANT_USR1 else signal.SIGTERM
                    process.send_signal(polite)
                    asked.add(process.pid)
        time.sleep(0.1)


def _cancel(job_name: str, cluster: str) -> bool:
    """Cancel the user's SLURM jobs of this name, and say if any is still there."""
    selection = [f"--name={job_name}", f"--user={os.getuid()}"]
    selection += [f"--clusters={cluster}"] if cluster else []
    try:
        listing = subprocess.run(["squeue", "-ao%j", *selection], capture_output=True, timeout=60)
        if found := job_name.encode() in listing.stdout.split():
            subprocess.run(["scancel", *selection], timeout=60)
    except OSError:
        return False
    except subprocess.TimeoutExpired:
        return True
    return bool(listing.returncode) or found


def watch(owner: str, run_file: str, job_name: str = "", *clusters: str) -> None:
    # The driver holds the other end of stdin. It names more processes, and says if it ends well.
    orderly, adopted = False, []
    for line in sys.stdin:
        orderly = line == "orderly"
        with suppress(psutil.Error, ValueError):
            adopted.append(psutil.Process(int(line)))
    for process in [] if orderly else adopted:
        with suppress(psutil.Error):
            process.kill()
    with suppress(OSError):
        os.remove(run_file)
    left = [cluster for cluster in clusters if _cancel(job_name, cluster)]
    sweep(owner)
    shutil.rmtree(os.path.dirname(run_file), ignore_errors=True)
    left = left if orderly else list(clusters)  # an sbatch under way may only now be accepted
    deadline = time.monotonic() + 60
    while left and time.monotonic() < deadline:
        time.sleep(0.5)
        left = [cluster for cluster in left if _cancel(job_name, cluster)]


if __name__ == "__main__":
    for ignored in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ignored, signal.SIG_IGN)
    if sys.argv[1] == "watch":
        watch(*sys.argv[2:])
    else:
        sweep(sys.argv[2], grace=120)  # or until SLURM loses patience
