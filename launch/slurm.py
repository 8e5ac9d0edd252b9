"""SLURM's commands, and what they print."""

import math
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from launch.job import LaunchError
from launch.packing import Room
from site_configs.units import MEGABYTE

# sinfo does not show what a node keeps for the system, and sbatch refuses a request for that.
_USABLE_MEMORY = 0.95


class SlurmMissing(LaunchError):
    """SLURM is not installed on this machine."""


def run(*argv: str, cwd: Path | None = None, env: dict[str, str] | None = None) -> str:
    """The output of one of SLURM's commands. A failure carries SLURM's own message."""
    try:
        # In its own session, so that Ctrl-C does not end a scancel that is under way.
        done = subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=120,
            cwd=cwd,
            env=env,
            start_new_session=True,
        )
    except FileNotFoundError:
        raise SlurmMissing(
            f"SLURM's {argv[0]} is not on PATH: run this on the cluster, or use --site local"
        ) from None
    except subprocess.TimeoutExpired:
        raise LaunchError(f"SLURM's {argv[0]} did not answer within two minutes") from None
    if done.returncode:
        message = "; ".join(filter(None, map(str.strip, done.stderr.splitlines())))
        raise LaunchError(message or f"{argv[0]} exited with code {done.returncode}")
    return done.stdout


@dataclass(frozen=True)
class JobInfo:
    state: str
    seconds_left: float = 0
    nodes: str = ""
    reason: str = ""

    @property
    def gone(self) -> bool:
        """No process of the job is left, and none will start."""
        return self.state in _ENDED


_ENDED = {
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "FORGOTTEN",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
}


def parse_time_left(text: str) -> float:
    """squeue's [[D-]HH:]MM:SS. It prints INVALID once the limit has passed."""
    match = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)", text)
    if not match:
        return 0 if text == "INVALID" else math.inf
    days, hours, minutes, seconds = (int(part or 0) for part in match.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def job_info(job_id: str) -> JobInfo:
    try:
        line = run("squeue", "-h", "--states=all", f"--jobs={job_id}", "--format=%T|%L|%N|%r")
    except LaunchError as error:
        if "Invalid job id" not in str(error):
            raise
        line = ""
    if not line.strip():
        return JobInfo("FORGOTTEN")
    state, left, nodes, reason = line.splitlines()[0].split("|", 3)
    return JobInfo(state, parse_time_left(left), nodes, reason)


def is_running(job_id: str) -> bool:
    """A controller that does not answer is no evidence that the job has ended."""
    try:
        return job_info(job_id).state == "RUNNING"
    except LaunchError:
        return True


def hostnames(nodelist: str) -> list[str]:
    return run("scontrol", "show", "hostnames", nodelist).split()


@dataclass(frozen=True)
class _Node:
    name: str
    partition: str
    cpus: int
    threads_per_core: int
    memory: int


def _nodes(*selection: str) -> list[_Node]:
    nodes = []
    for line in run("sinfo", "-h", "--Node", "--format=%N %P %c %Z %m", *selection).splitlines():
        name, partition, *numbers = line.split()
        cpus, threads, megabytes = (int(number.rstrip("+")) for number in numbers)
        nodes.append(_Node(name, partition, cpus, threads, megabytes * MEGABYTE))
    return nodes


def smallest_node(partition: str | None) -> Room:
    """The physical cores and memory that every node of a partition, or the default one, has."""
    nodes = _nodes()
    wanted = partition.split(",") if partition else []
    chosen = [
        node
        for node in nodes
        if (node.partition.rstrip("*") in wanted if wanted else node.partition.endswith("*"))
    ]
    if not chosen:
        known = ", ".join(sorted({node.partition.rstrip("*") for node in nodes}))
        missing = f"partition {partition!r}" if partition else "default partition"
        raise LaunchError(f"SLURM has no {missing}: set partition in the site to one of {known}")
    return Room(
        min(max(1, node.cpus // node.threads_per_core) for node in chosen),
        int(min(node.memory for node in chosen) * _USABLE_MEMORY),
    )


def parse_cpus_per_node(text: str) -> list[int]:
    """$SLURM_JOB_CPUS_PER_NODE, such as "72(x2),36"."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", text)
    return [int(cpus) for cpus, repeats in runs for _ in range(int(repeats or 1))]


def allocated_nodes() -> dict[str, Room]:
    """What the job that this process runs in holds on each of its nodes."""
    if "SLURM_JOB_NODELIST" not in os.environ:
        raise LaunchError(
            "this site runs inside a SLURM job, and SLURM_JOB_NODELIST is not set: "
            "start quenched from sbatch or salloc, or use --site slurm to have it submit jobs"
        )
    nodelist = os.environ["SLURM_JOB_NODELIST"]
    hardware = {node.name: node for node in _nodes("--all", f"--nodes={nodelist}")}
    counts = parse_cpus_per_node(os.environ["SLURM_JOB_CPUS_PER_NODE"])
    per_gpu_node = os.environ.get("SLURM_GPUS_ON_NODE") or os.environ.get("SLURM_GPUS_PER_NODE")
    gpus = int((per_gpu_node or "0").rpartition(":")[2])
    rooms = {}
    for name, cpus in zip(hostnames(nodelist), counts, strict=True):
        node = hardware[name]
        megabytes = int(os.environ.get("SLURM_MEM_PER_NODE", 0))
        megabytes = megabytes or cpus * int(os.environ.get("SLURM_MEM_PER_CPU", 0))
        memory = megabytes * MEGABYTE or int(node.memory * _USABLE_MEMORY * cpus / node.cpus)
        rooms[name] = Room(max(1, cpus // node.threads_per_core), memory, gpus)
    return rooms
