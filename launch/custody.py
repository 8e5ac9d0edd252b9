"""The driver's side of the guardian process."""

import errno
import fcntl
import secrets
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from launch import guardian
from launch.job import LaunchError

_PATIENCE = 120


def _wait_for(lock: IO[bytes], directory: Path) -> None:
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno not in (errno.EAGAIN, errno.EACCES):
                return None  # Lustre can be mounted without locks
        if time.monotonic() > deadline:
            raise LaunchError(f"another run still has jobs in {directory}")
        time.sleep(0.1)


class Custody:
    """Holds a run's directory, and has everything that the run starts ended when it is over.

    The guardian inherits the directory's lock. So after a driver was killed, the next one starts
    only when the old ranks have let go of their files.
    """

    def __init__(self, directory: Path, slurm: bool) -> None:
        token = secrets.token_hex(6)
        self.directory = directory
        self.owner = f"{token}/"
        self.job_name = f"quenched-{token}"
        self.lease = directory / f"{token}.lease"
        """Steps stop when this file goes, which reaches any node and works on a full disk."""
        directory.mkdir(parents=True, exist_ok=True)
        with open(directory / "guardian.lock", "ab") as lock:
            _wait_for(lock, directory)
            self.lease.touch()
            arguments = ["watch", self.owner, str(self.lease), self.job_name if slurm else ""]
            self._guardian = subprocess.Popen(
                [sys.executable, "-P", guardian.__file__, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )

    def stop_steps(self) -> None:
        self.lease.unlink(missing_ok=True)

    def release(self, orderly: bool) -> None:
        """Return when nothing is left. `orderly` says that no SLURM job needs cancelling."""
        with suppress(BrokenPipeError):
            self._guardian.communicate(b"orderly" if orderly else b"")
