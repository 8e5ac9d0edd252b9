"""Parsl's provider for our batch script, and the executors that use it."""

import re
import shlex
import socket
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from parsl import HighThroughputExecutor
from parsl.addresses import address_by_interface
from parsl.jobs.states import JobState, JobStatus
from parsl.providers.base import ExecutionProvider

from launch.job import LaunchError
from launch.process.command_line import unwanted_variables
from launch.process.guardian import OWNER
from launch.sizes import BlockShape
from launch.slurm import commands
from launch.slurm.script import batch_script
from site_configs import Site

# In its own session, or Ctrl-C would end the interchange and leave the driver waiting for it.
# It ends with a driver that is killed, and so do the blocks that then miss its heartbeat.
_INTERCHANGE = (
    "import os, psutil, runpy, threading; os.setsid(); driver = psutil.Process().parent(); "
    "threading.Thread(target=lambda: (driver.wait(), os._exit(1)), daemon=True).start(); "
    "runpy.run_module('parsl.executors.high_throughput.interchange', run_name='__main__')"
)
_ACCEPTED = re.compile(r"(?m)^(?:Submitted batch job )?(\d+)(?:(?:;| on cluster )(\S+))? *$")


class BatchProvider(ExecutionProvider):
    """Submits our batch script, which it keeps with SLURM's output in `script_dir`.

    Parsl's SlurmProvider passes paths through a shell unquoted, hides what sbatch said, and
    writes a script that a dry run could not show exactly.
    """

    label = "slurm"

    def __init__(self, site: Site, shape: BlockShape, owner: str) -> None:
        self.init_blocks = self.min_blocks = 0
        self.max_blocks, self.nodes_per_block = shape.resources.max_blocks, len(shape.nodes)
        self.parallelism, self.script_dir = 1, None
        self.cores_per_node, self.mem_per_node = shape.node.cores, None
        self.resources = {}
        """The cluster of each job."""
        self._ended: dict[str, commands.JobInfo] = {}
        self._site, self._shape, self._owner = site, shape, owner

    @property
    def status_polling_interval(self) -> int:
        return max(1, round(self._site.poll_time))

    @property
    def log(self) -> Path:
        return Path(str(self.script_dir), "slurm.log")

    def submit(self, command: str, tasks_per_node: int, job_name: str = "quenched") -> str:
        script = self.log.with_name("block.sh")
        script.write_text(batch_script(self._shape), encoding="utf-8")
        # Parsl's run directory stands unquoted in the command.
        folder = str(script.parents[1])
        _, *worker = shlex.split(command.replace(folder, shlex.quote(folder)))
        # SLURM reads % in a log's name as a pattern, unless the name has a backslash.
        log = str(self.log)
        log = log.replace("\\", "\\\\") if "\\" in log else log.replace("%", "%%")
        words = ["--parsable", f"--job-name={job_name}", f"--output={log}", "--open-mode=append"]
        words += [str(script), self._owner, *worker]
        try:
            answer = commands.run("sbatch", *words, unset=unwanted_variables(self._site))
        except (commands.SlurmMissing, commands.SlurmUnreachable):
            raise
        except LaunchError as error:
            raise LaunchError(f"SLURM refused the job: {error} (script: {script})") from None
        if not (accepted := _ACCEPTED.search(answer)):
            raise LaunchError(f"sbatch named no job: {' '.join(answer.split())} (script: {script})")
        self.resources[accepted[1]] = accepted[2]
        return accepted[1]

    def info(self, job_id: str) -> commands.JobInfo:
        return commands.job_info(job_id, self.resources[job_id])

    def status(self, job_ids: Sequence[Any]) -> list[JobStatus]:
        jobs = {job: self._ended.get(job) or self.info(job) for job in job_ids}
        self._ended |= {job: info for job, info in jobs.items() if info.gone}
        states = {"PENDING": JobState.PENDING, "FAILED": JobState.FAILED}
        usual = {True: JobState.COMPLETED, False: JobState.RUNNING}
        return [JobStatus(states.get(job.state, usual[job.gone])) for job in jobs.values()]

    def cancel(self, job_ids: Sequence[Any]) -> list[bool]:
        for job_id in job_ids:
            commands.run("scancel", job_id, cluster=self.resources[job_id])
        return [True] * len(job_ids)


def driver_address(site: Site) -> str:
    """Where the nodes reach the driver. Left to itself, Parsl would ask a public web service."""
    name = site.interface or site.address or socket.gethostname()
    try:
        address = address_by_interface(name) if site.interface else socket.gethostbyname(name)
        with socket.create_server((address, 0)):
            return address
    except OSError as error:
        known = ", ".join(name for _, name in socket.if_nameindex())
        problem = f"no network interface {name!r}" if site.interface else f"no address {name}"
        fix = f"set interface in site {site.name} to one of {known}"
        raise LaunchError(f"this machine has {problem}: {fix}") from error


def block_executor(
    site: Site, provider: BatchProvider, label: str, owner: str, workers: int, drain: int = 0
) -> HighThroughputExecutor:
    """Parsl's workers in the provider's blocks, with an interchange that belongs to `owner`."""
    # Without SPT_NOENV, the interchange overwrites its environment with its process title.
    mark = ["env", f"{OWNER}={owner}", "SPT_NOENV=1"]
    return HighThroughputExecutor(
        label=label,
        provider=provider,
        address=driver_address(site),
        worker_port_range=(site.ports[0], site.ports[1] + 1),
        encrypted=True,
        interchange_launch_cmd=[*mark, sys.executable, "-P", "-c", _INTERCHANGE],
        heartbeat_period=5,
        heartbeat_threshold=120,
        poll_period=100,
        max_workers_per_node=workers,
        drain_period=drain or None,
    )
