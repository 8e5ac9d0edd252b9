"""SLURM's commands, with what they print turned into data.

Sites wrap these commands in scripts that print lines of their own, so only lines of the expected
form are read.
"""

import math
import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

from launch.job import LaunchError

# A user's defaults for the commands, which would beat our script or hide our jobs.
_DEFAULTS = ("SBATCH_", "SQUEUE_", "SCANCEL_", "SCONTROL_", "SLURM_CLUSTERS")
# SLURM's exit code is 1 for these as for a request that it refuses.
_UNREACHABLE = re.compile("Socket timed out|Unable to contact slurm|temporarily unavailable")
_ENDED = re.compile(
    "BOOT_FAIL|CANCELLED|COMPLETED|DEADLINE|FAILED|FORGOTTEN|NODE_FAIL|OUT_OF_MEMORY|PREEMPTED|TIMEOUT"
)


class SlurmMissing(LaunchError):
    """SLURM is not installed on this machine."""


class SlurmUnreachable(LaunchError):
    """SLURM's controller is busy or restarts, which passes."""


def environment(unwanted: tuple[str, ...] = ()) -> dict[str, str]:
    return {k: v for k, v in os.environ.items() if not k.startswith((*_DEFAULTS, *unwanted))}


def run(command: str, *words: str, cluster: str | None = None, unset: tuple[str, ...] = ()) -> str:
    """The output of one of SLURM's commands. A failure carries SLURM's own message."""
    try:
        # In its own session, so that Ctrl-C does not end a scancel that is under way.
        done = subprocess.run(
            [command, *([f"--clusters={cluster}"] if cluster else []), *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=120,
            env=environment(unset),
            start_new_session=True,
        )
    except FileNotFoundError:
        raise SlurmMissing(
            f"SLURM's {command} is not on PATH: run this on the cluster, or use --site local"
        ) from None
    except subprocess.TimeoutExpired:
        raise SlurmUnreachable(f"SLURM's {command} did not answer within two minutes") from None
    if done.returncode:
        message = "; ".join(filter(None, map(str.strip, done.stderr.splitlines())))
        kind = SlurmUnreachable if _UNREACHABLE.search(message) else LaunchError
        raise kind(message or f"{command} exited with code {done.returncode}")
    return done.stdout


def show(entity: str, cluster: str | None, *names: str) -> Iterator[dict[str, str]]:
    """The fields of each "Node" or "Partition"."""
    text = run("scontrol", "--all", "--oneliner", "show", entity.lower(), *names, cluster=cluster)
    lines = (line for line in text.splitlines() if line.startswith(f"{entity}Name="))
    # The first of a name counts: the free text of a comment or reason comes last.
    return (dict(reversed(re.findall(r"(?:^| )(\w+)=(\S*)", line))) for line in lines)


def hostnames(nodelist: str) -> list[str]:
    return re.findall(r"(?m)^[\w.-]+$", run("scontrol", "show", "hostnames", nodelist))


def parse_time(text: str) -> float:
    """[[D-]HH:]MM:SS or UNLIMITED. squeue prints INVALID once a job's limit has passed."""
    match = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)", text)
    if not match:
        return 0 if text == "INVALID" else math.inf
    days, hours, minutes, seconds = (int(part or 0) for part in match.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


@dataclass(frozen=True)
class JobInfo:
    state: str
    seconds_left: float = 0
    nodes: str = ""
    partitions: str = ""
    reason: str = ""

    @property
    def gone(self) -> bool:
        """No process of the job is left, and none will start."""
        return bool(_ENDED.fullmatch(self.state))

    @property
    def has_nodes(self) -> bool:
        """A controller that does not answer is no evidence that the job has ended."""
        return self.state in ("RUNNING", "SUSPENDED", "STOPPED", "UNKNOWN")


def job_info(job_id: str, cluster: str | None = None) -> JobInfo:
    """Chosen among the user's jobs, as `--jobs` fails alike for a forgotten job and an outage."""
    words = ("--all", "--states=all", f"--user={os.getuid()}", "--format=%A|%T|%L|%N|%P|%r")
    try:
        listing = run("squeue", *words, cluster=cluster)
    except LaunchError as error:
        return JobInfo("UNKNOWN", math.inf, reason=str(error))
    for line in listing.splitlines():
        if line.startswith(f"{job_id}|"):
            _, state, left, *rest = line.split("|", 5)
            return JobInfo(state, parse_time(left), *rest)
    return JobInfo("FORGOTTEN")
