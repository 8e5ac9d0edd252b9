"""The driver's side of the guardian process."""

import errno
import fcntl
import secrets
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import IO

from launch.job import LaunchError
from launch.process import guardian

_PATIENCE = 120


def _held(lock: IO[bytes]) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno in (errno.EAGAIN, errno.EACCES)  # Lustre can be mounted without locks
    return False


class Cleanup:
    """Holds a run's directory, and has everything that the run starts ended when it is over.

    The guardian inherits the directory's lock. So after a driver was killed, the next one starts
    only when the old ranks have let go of their files. It looks for SLURM jobs on `clusters`,
    where "" is the local one.
    """

    def __init__(self, directory: Path, clusters: Iterable[str], env: Mapping[str, str]) -> None:
        token = secrets.token_hex(6)
        self.directory, self.stopping = directory, False
        self.owner, self.job_name = f"{token}/", f"quenched-{token}"
        self.scratch = directory / f"{token}.running"
        self.run_file = self.scratch / "running"
        """Steps stop when this file goes, which reaches any node and works on a full disk."""
        directory.mkdir(parents=True, exist_ok=True)
        with open(directory / "guardian.lock", "ab") as lock:
            deadline = time.monotonic() + _PATIENCE
            while _held(lock):
                if time.monotonic() > deadline:
                    raise LaunchError(f"another run still has jobs in {directory}")
                time.sleep(0.1)
            self.scratch.mkdir()
            self.run_file.touch()
            arguments = ["watch", self.owner, str(self.run_file), self.job_name, *clusters]
            self._guardian = subprocess.Popen(
                [sys.executable, "-P", guardian.__file__, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=env,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )

    def adopt(self, processes: Iterable[BaseProcess]) -> None:
        """Have the guardian end these too, if the driver is killed."""
        assert self._guardian.stdin
        self._guardian.stdin.writelines(b"%d\n" % (process.pid or 0) for process in processes)
        self._guardian.stdin.flush()

    def stop_steps(self) -> None:
        self.stopping = True
        self.run_file.unlink(missing_ok=True)

    def finish(self) -> None:
        """Return when nothing is left."""
        with suppress(BrokenPipeError):
            self._guardian.communicate(b"orderly")
