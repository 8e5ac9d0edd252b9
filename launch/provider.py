"""Parsl's executors on SLURM."""

import os
import shlex
from pathlib import Path
from typing import Any

from parsl import HighThroughputExecutor
from parsl.jobs.states import JobState, JobStatus
from parsl.providers.base import ExecutionProvider

from launch import slurm
from launch.batch import batch_script
from launch.capacity import Capacity, Shape
from launch.commands import unwanted_variables
from launch.configs import channel_options
from launch.job import LaunchError
from site_configs import Site

# Parsl fills these in. The paths are added by the provider, since Parsl would not quote them.
_WORKER_OPTIONS = (
    "{max_workers_per_node} --addresses={addresses} --port={worker_port} --block_id={{block_id}} "
    "--hb_period={heartbeat_period} --hb_threshold={heartbeat_threshold} --poll={poll_period} "
    "--drain_period={drain_period} --cpu-affinity=none"
)


class BatchProvider(ExecutionProvider):
    """Submits our batch script.

    Parsl's SlurmProvider passes paths through a shell unquoted, hides what sbatch said, and
    writes a script that a dry run could not show exactly.
    """

    executor: HighThroughputExecutor

    def __init__(self, site: Site, shape: Shape, owner: str, job_name: str | None) -> None:
        self.init_blocks = self.min_blocks = 0
        self.max_blocks = shape.resources.max_blocks
        self.nodes_per_block = len(shape.nodes)
        self.parallelism = 1
        self.script_dir = None
        self.resources = {}
        self.cores_per_node, self.mem_per_node = shape.node.cores, None
        self.error: LaunchError | None = None
        self._site, self._shape, self._owner, self._job_name = site, shape, owner, job_name

    @property
    def label(self) -> str:
        return "slurm"

    @property
    def status_polling_interval(self) -> int:
        return max(1, round(self._site.poll_time))

    @property
    def folder(self) -> Path:
        return Path(self.executor.logdir).absolute()

    @property
    def log(self) -> Path:
        return self.folder / "slurm.log"

    def submit(self, command: str, tasks_per_node: int, job_name: str = "quenched") -> str:
        script = self.folder / "block.sh"
        script.write_text(batch_script(self._shape.resources, self._shape.node), encoding="utf-8")
        # SLURM reads % in a log's name as a pattern, unless the name has a backslash.
        log = str(self.log)
        log = log.replace("\\", "\\\\") if "\\" in log else log.replace("%", "%%")
        unwanted = unwanted_variables(self._site)
        try:
            answer = slurm.run(
                "sbatch",
                "--parsable",
                f"--job-name={self._job_name or job_name}",
                f"--output={log}",
                "--open-mode=append",
                str(script),
                self._owner,
                *shlex.split(command),
                f"--cert_dir={Path(self.executor.cert_dir or '').absolute()}",
                f"--logdir={self.folder}",
                env={k: v for k, v in os.environ.items() if not k.startswith(unwanted)},
            )
        except slurm.SlurmMissing as error:
            self.error = error
            raise
        except LaunchError as error:
            self.error = LaunchError(f"SLURM refused the job: {error} (script: {script})")
            raise self.error from None
        return answer.split()[-1].split(";")[0]

    def status(self, job_ids: list[Any]) -> list[JobStatus]:
        return [JobStatus(self._state(job_id), stdout_path=str(self.log)) for job_id in job_ids]

    def _state(self, job_id: str) -> JobState:
        if job_id not in self.resources:
            info = slurm.job_info(job_id)
            if not info.gone:
                return JobState.RUNNING if info.state == "RUNNING" else JobState.PENDING
            self.resources[job_id] = info
        return JobState.FAILED if self.resources[job_id].state == "FAILED" else JobState.COMPLETED

    def cancel(self, job_ids: list[Any]) -> list[bool]:
        if job_ids:
            slurm.run("scancel", *job_ids)
        return [True] * len(job_ids)


def _executor(provider: BatchProvider, **options: Any) -> HighThroughputExecutor:
    provider.executor = HighThroughputExecutor(
        provider=provider, launch_cmd=_WORKER_OPTIONS, **options
    )
    return provider.executor


def pilot_executor(provider: BatchProvider, label: str, address: str, owner: str) -> Any:
    """For one block. Parsl cannot send a task to a chosen block, and packing needs just that."""
    return _executor(
        provider, label=label, max_workers_per_node=1, **channel_options(address, owner)
    )


def app_executor(capacity: Capacity, address: str) -> HighThroughputExecutor:
    """For a user's own Parsl apps: a worker for each core, in blocks of one node."""
    shape = capacity.shapes["solver"]
    resources = shape.resources.model_copy(update={"nodes_per_block": 1})
    provider = BatchProvider(
        capacity.site, Shape("apps", resources, shape.nodes[:1]), "apps/", job_name=None
    )
    return _executor(
        provider,
        label="apps",
        max_workers_per_node=shape.node.cores,
        drain_period=round(shape.seconds),
        **channel_options(address),
    )
