"""The Parsl executor that packs jobs of mixed width into blocks."""

import copy
import itertools
import logging
import os
import random
import shutil
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from parsl import ThreadPoolExecutor
from parsl.executors.base import ParslExecutor
from parsl.monitoring.radios.htex import HTEXRadio
from parsl.monitoring.radios.multiprocessing import MultiprocessingQueueRadio

from launch.capacity import Capacity
from launch.job import Event, Job, JobStopped, LaunchError
from launch.process.cleanup import Cleanup
from launch.process.guardian import GRACE
from launch.process.step import Outcome, Step, run_step
from launch.retries import RESOURCE
from launch.scheduling import batches
from launch.scheduling.blocks import Block, ResidentBlock
from launch.scheduling.pool import Pool
from launch.scheduling.waiting import Task
from launch.sizes import BlockShape
from launch.slurm import commands
from launch.slurm.pilot import PilotBlock
from site_configs import KINDS, Kind

_GATHERING = 0.1  # seconds for which short jobs wait for another to share a process with


@dataclass(eq=False)
class _Call:
    """A task of Parsl's. Its function is to be called with `run=`, which runs the job."""

    job: Job
    function: Callable[..., Any]
    future: Future[Any]


class JobExecutor(ParslExecutor):
    """Runs jobs on a site. With `hosts`, their steps are watched from those executors' workers.

    Parsl also sends it apps that allow any executor, and it hands those on to `others`.
    """

    def __init__(
        self,
        label: str,
        capacity: Capacity,
        directory: Path,
        others: Sequence[ParslExecutor],
        hosts: Sequence[ParslExecutor] | None = None,
        on_event: Callable[[Event], None] | None = None,
    ) -> None:
        super().__init__()
        self.label, self.capacity, self._directory = label, capacity, directory
        # It travels with the apps that are handed on, which a queue can only do among threads.
        local = all(isinstance(other, ThreadPoolExecutor) for other in others)
        self.remote_monitoring_radio = MultiprocessingQueueRadio() if local else HTEXRadio()
        self._others, self._hosts, self._on_event = others, hosts, on_event
        self._pilots = capacity.site.scheduler == "slurm" and hosts is None
        inside = capacity.site.scheduler == "allocation"
        self._allocation = os.environ["SLURM_JOB_ID"] if inside else None
        self._lock, self._changed = threading.Lock(), threading.Event()
        self._refusal: LaunchError | None = None
        self.unfinished: set[Future[Any]] = set()
        """A job leaves this after its callbacks, which may submit the next."""
        self._short: list[_Call] = []
        self._gathered, self._batch_numbers = 0.0, itertools.count(1)

    def monitor_resources(self) -> bool:
        return False

    def start(self) -> None:
        site, shapes = self.capacity.site, self.capacity.pools
        clusters = {shape.resources.cluster or "" for shape in shapes.values() if self._pilots}
        self.cleanup = Cleanup(self._directory, clusters, commands.environment())
        self._batches = self.cleanup.run_file.with_suffix(".batches")
        self._pools = {
            name: Pool(site, shape, self.cleanup, self._new_block, self._changed.set, self.emit)
            for name, shape in shapes.items()
        }
        self._thread = threading.Thread(target=self._serve, name=self.label, daemon=True)
        self._thread.start()

    def submit(
        self,
        func: Callable[..., Any],
        resource_specification: dict[str, Any],
        *args: Any,
        **kwargs: Any,
    ) -> Future[Any]:
        if RESOURCE not in resource_specification:
            return random.choice(self._others).submit(func, resource_specification, *args, **kwargs)
        attempts = resource_specification[RESOURCE]
        call = _Call(attempts.job, partial(func, *args, **kwargs), Future())
        self.capacity.check(call.job)
        with self._lock:
            if self._refusal:
                raise copy.copy(self._refusal)
            self.unfinished.add(call.future)
        self._queue(call, may_share=not attempts.count)
        return call.future

    def shutdown(self) -> None:
        """Have the running jobs checkpoint, fail all with JobStopped, and leave nothing behind."""
        if self.cleanup.stopping:
            return
        self._refuse(JobStopped("the run was stopped"))
        try:
            self.cleanup.stop_steps()
            self._changed.set()
            self._thread.join()
            blocks = [block for pool in self._pools.values() for block in pool.blocks]
            for block in blocks:
                block.close()
            for block in blocks:
                block.join()
            deadline = time.monotonic() + GRACE + 5
            busy = [block.occupancy.running for block in blocks if block.occupancy]
            while any(busy) and time.monotonic() < deadline:
                time.sleep(0.02)
        finally:
            self._fail_all()
            self.cleanup.finish()
            shutil.rmtree(self._batches, ignore_errors=True)
            super().shutdown()

    def emit(self, event: Event) -> None:
        try:
            if self._on_event:
                self._on_event(event)
        except Exception:  # a display that fails must not take the jobs with it
            logging.getLogger(__name__).exception("on_event failed")

    def _refuse(self, error: LaunchError) -> None:
        with self._lock:
            self._refusal = self._refusal or error

    def _fail_all(self) -> None:
        for future in list(self.unfinished):
            self._settle(future, future.set_exception, self._refusal)

    def _settle(self, future: Future[Any], how: Callable[[Any], None], value: Any) -> None:
        with suppress(InvalidStateError):  # the run was stopped meanwhile
            how(value)
        self.unfinished.discard(future)

    def _serve(self) -> None:
        try:
            while not self._refusal:
                self._changed.wait(_GATHERING if self._short else 0.5)
                self._changed.clear()
                if self._short and time.monotonic() - self._gathered > _GATHERING:
                    self._form_batches()
                for pool in self._pools.values() if not self._refusal else ():
                    pool.advance()
        except Exception as error:
            known = isinstance(error, LaunchError)
            self._refuse(LaunchError(str(error) if known else f"the launcher failed: {error!r}"))
            self._fail_all()

    def _queue(self, call: _Call, may_share: bool = False) -> None:
        if may_share and batches.suits(call.job):
            with self._lock:
                self._short.append(call)
            self._gathered = time.monotonic()
            self._changed.set()
        else:
            self._add(call.job, partial(self._attempt, call))

    def _add(self, job: Job, start: Callable[..., None], members: Sequence[Job] = ()) -> None:
        shape, claim = self.capacity.shapes[job.kind], self.capacity.claim(job)
        width = sum(share.width(shape.node) for share in claim.shares)
        self._pools[shape.name].add(Task(job, claim, width, start, members))

    def _attempt(self, call: _Call, run: Callable[[], Outcome]) -> None:
        try:
            self._settle(call.future, call.future.set_result, call.function(run=run))
        except Exception as error:
            self._settle(call.future, call.future.set_exception, error)

    def _form_batches(self) -> None:
        with self._lock:
            short, self._short = self._short, []
        for kind in KINDS:
            calls = {call.job: call for call in short if call.job.kind == kind}
            slots = max(self.capacity.cores(kind) // self.capacity.threads(kind), 1)
            for jobs in batches.grouped(list(calls), slots, self.capacity.seconds(kind)):
                if len(jobs) == 1:
                    self._queue(calls[jobs[0]])
                    continue
                plan = self._batches / f"{next(self._batch_numbers)}.json"
                start = partial(self._run_batch, plan, [calls[job] for job in jobs])
                self._add(batches.batch_job(jobs, plan), start, jobs)

    def _run_batch(self, plan: Path, calls: list[_Call], run: Callable[[], Outcome]) -> None:
        outcome = Outcome("failed")
        with suppress(LaunchError):  # each job then meets the same error by itself
            outcome = run()
        seconds = batches.receipt(plan)
        for call in calls:
            if call.job.name in seconds:
                done = replace(outcome, ending="done", seconds=seconds[call.job.name])
                self._attempt(call, lambda: done)  # noqa: B023 (called at once)
            else:
                self._queue(call, may_share=bool(seconds) and outcome.ending == "interrupted")

    def _new_block(self, shape: BlockShape) -> Block:
        if self._pilots:
            return PilotBlock(self.capacity.site, shape, self.cleanup, self._notice)
        block = ResidentBlock(self._run_resident, self._allocation)
        block.open(
            shape.nodes, self.capacity.measured + shape.seconds - time.monotonic(), last=True
        )
        return block

    def _notice(self, text: str) -> None:
        self._changed.set()
        if text:
            self.emit(Event("notice", None, text))

    def _run_resident(self, step: Step, kind: Kind) -> Outcome:
        if self._hosts:
            named = [host for host in self._hosts if host.label == kind]
            try:
                return random.choice(named or self._hosts).submit(run_step, {}, step).result()
            except Exception as error:
                return Outcome(
                    "interrupted", f"Parsl lost the task: {' '.join(str(error).split())}"
                )
        outcome, job = run_step(step), self._allocation
        if outcome.ending != "done" and job and not commands.job_info(job).has_nodes:
            return replace(outcome, ending="interrupted", cause=f"SLURM ended job {job}")
        return outcome
