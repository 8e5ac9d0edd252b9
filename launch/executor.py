"""The Parsl executor that packs jobs of mixed width into blocks."""

import logging
import os
import random
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from parsl import ThreadPoolExecutor
from parsl.executors.base import ParslExecutor
from parsl.monitoring.radios.htex import HTEXRadio
from parsl.monitoring.radios.multiprocessing import MultiprocessingQueueRadio

from launch.capacity import Capacity
from launch.job import Event, JobStopped
from launch.process.cleanup import Cleanup
from launch.process.step import Outcome, Step, run_step
from launch.retries import RESOURCE
from launch.scheduling.pool import Block, Pool
from launch.slurm import commands
from launch.slurm.pilot import PilotBlock
from site_configs import Kind


@dataclass(eq=False)
class JobExecutor(ParslExecutor):
    """Calls a task's function once its job has a place, with `run=`, which runs the job there."""

    capacity: Capacity
    directory: Path
    other: ParslExecutor
    """It gets the apps that allow any executor, which Parsl also sends to this one."""
    hosts: Sequence[ParslExecutor] | None
    """If given, their workers start the jobs, and no block is submitted."""
    on_event: Callable[[Event], None] | None
    label: str

    def __post_init__(self) -> None:
        super().__init__()
        # Parsl stages the files of the apps that are handed on by these.
        self.storage_access = getattr(self.other, "storage_access", None)
        self.working_dir = getattr(self.other, "working_dir", None)
        # It travels with those apps, which a queue can only do among threads.
        local = isinstance(self.other, ThreadPoolExecutor)
        self.remote_monitoring_radio = MultiprocessingQueueRadio() if local else HTEXRadio()
        self._pilots = self.capacity.site.scheduler == "slurm" and self.hosts is None
        self.unfinished: set[Future[Any]] = set()
        """A job leaves this after its callbacks, which may submit the next."""

    def monitor_resources(self) -> bool:
        return False

    def start(self) -> None:
        site, shapes = self.capacity.site, self.capacity.pools.values()
        clusters = {shape.resources.cluster or "" for shape in shapes if self._pilots}
        self.cleanup = Cleanup(self.directory, clusters, commands.environment())
        new = PilotBlock if self._pilots else self._resident_block
        self._pools = {s.name: Pool(site, s, self.cleanup, new, self.emit) for s in shapes}

    def submit(
        self, func: Any, resource_specification: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Future[Any]:
        if not (attempts := resource_specification.get(RESOURCE)):
            return self.other.submit(func, resource_specification, *args, **kwargs)
        job, future = attempts.job, Future[Any]()

        def attempt(run: Callable[[], Outcome]) -> None:
            with suppress(InvalidStateError):  # the run was stopped meanwhile
                try:
                    future.set_result(func(*args, **kwargs, run=run))
                except Exception as error:
                    future.set_exception(error)
            self.unfinished.discard(future)

        pool, claim = self._pools[self.capacity.shapes[job.kind].name], self.capacity.claim(job)
        self.unfinished.add(future)
        pool.add(job, claim, attempt, may_share=not attempts.count)
        return future

    def shutdown(self) -> None:
        """Have the running jobs checkpoint, fail all with JobStopped, and leave nothing behind."""
        if not self.cleanup.stopping:
            try:
                self.cleanup.stop_steps()
                for block in [block for pool in self._pools.values() for block in pool.close()]:
                    block.join()
            finally:
                for future in self.unfinished.copy():
                    with suppress(InvalidStateError):
                        future.set_exception(JobStopped("the run was stopped"))
                self.cleanup.finish()
                super().shutdown()

    def emit(self, event: Event) -> None:
        try:
            if self.on_event:
                self.on_event(event)
        except Exception:  # a display that fails must not take the jobs with it
            logging.getLogger(__name__).exception("on_event failed")

    def _resident_block(self, pool: Pool) -> Block:
        """The nodes that we have already: this machine, or the allocation that we run in."""
        job = os.environ["SLURM_JOB_ID"] if pool.site.scheduler == "allocation" else None

        def run(step: Step, kind: Kind) -> Outcome:
            try:
                hosts = [host for host in self.hosts or () if host.label == kind] or self.hosts
                task = random.choice(hosts).submit(run_step, {}, step) if hosts else None
                outcome = task.result() if task else run_step(step)
            except Exception as error:
                return Outcome("interrupted", " ".join(f"Parsl lost the task: {error}".split()))
            if outcome.ending != "done" and job and not commands.job_info(job).has_nodes:
                return replace(outcome, ending="interrupted", cause=f"SLURM ended job {job}")
            return outcome

        block = Block(run, job)
        block.open(pool.shape.nodes, self.capacity.measured + pool.shape.seconds - time.monotonic())
        return block
