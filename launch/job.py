"""A command to run, and what can become of it."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from site_configs import KINDS, Kind, SiteError

# -P keeps a user's own campaign.py or training/ in the working directory from hiding ours.
QUENCHED = (sys.executable, "-P", "-m", "quenched")

CHECKPOINTED = 75
"""Exit code of a command that saved its state and wants to be run again."""
FINAL_CODES = (2, 3)
"""Exit codes for bad input and for rows that did not converge: a retry would end the same way."""

Ending = Literal["done", "interrupted", "failed", "stalled", "out of memory", "disk full"]
"""An interrupted attempt is not at fault: it lost its nodes, or was asked to stop."""


class LaunchError(SiteError):
    """A job that the site cannot run. The message is one line, for the user."""


@dataclass(frozen=True, eq=False)
class Job:
    """A command, without `mpiexec` or `srun`, that resumes its work when it is run again."""

    name: str
    argv: Sequence[str | os.PathLike[str]]
    log: Path
    """Output and errors of all attempts are appended here."""
    ranks: int = 1
    kind: Kind = "solver"
    memory: float = 0
    """Bytes, for all ranks together."""
    seconds: float = 0
    """Expected wall time, or 0 if unknown. It guides the packing and limits nothing."""
    progress: Path | None = None
    """Passed as $QUENCHED_PROGRESS. A job has stalled when this, or else its log, stands still."""
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: Path | None = None
    threads: int | None = None
    """Cores per rank, if not the site's `threads_per_rank`."""
    nodes: int | None = None
    """Nodes to span, if not left to the site's `placement`."""
    stall: float | None = None
    """Seconds of silence that end the job. With `progress`, the default is the site's."""
    priority: float = 0
    """Among waiting jobs of one width, the highest starts first."""
    batchable: bool = False
    """Whether it is a `quenched` command that may share a process with other short ones."""

    def __post_init__(self) -> None:
        if isinstance(self.argv, str) or not self.argv:
            raise LaunchError(f"{self.name}: the command must be a list of words: {self.argv!r}")
        if self.kind not in KINDS:
            raise LaunchError(f"{self.name}: kind must be one of {KINDS}, not {self.kind!r}")
        for key in ("ranks", "threads", "nodes"):
            value = getattr(self, key)
            if value is not None and value < 1:
                raise LaunchError(f"{self.name}: {key} must be at least 1, not {value}")
        if (self.nodes or 1) > self.ranks:
            raise LaunchError(f"{self.name}: {self.ranks} ranks cannot span {self.nodes} nodes")


@dataclass(frozen=True)
class Result:
    """A job that exited with 0: wall time and number of all attempts, and nodes of the last."""

    seconds: float
    attempts: int
    nodes: tuple[str, ...]


@dataclass(frozen=True)
class Event:
    """Something that a user who watches a run wants to see. A notice is about no single job."""

    kind: Literal["started", "requeued", "retrying", "notice"]
    job: Job | None
    detail: str = ""


class JobFailed(LaunchError):
    """A job that did not succeed. `code` is that of the rank which failed first, if one did."""

    exit_code = 1

    def __init__(self, name: str, cause: str, log: Path, code: int | None, ending: Ending) -> None:
        super().__init__(name, cause, log, code, ending)
        self.name, self.cause, self.log, self.code, self.ending = name, cause, log, code, ending

    def __str__(self) -> str:
        return f"{self.name} failed: {self.cause} (log: {self.log})"


class Signalled(KeyboardInterrupt):
    """The driver was told to stop by the signal `signum`."""

    def __init__(self, signum: int) -> None:
        self.signum = signum


class JobStopped(LaunchError):
    """A job left unfinished because the run is ending. Running it again resumes it."""

    exit_code = CHECKPOINTED
