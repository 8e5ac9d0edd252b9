"""Handing a campaign's stages to Parsl, and keeping their records as it runs them."""

import os
import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from parsl.dataflow.errors import DependencyError, PropagatedException

from campaign.display import Display
from campaign.engine.tasks import stage_task
from campaign.stages.base import Setting, Stage
from campaign.store import reuse
from campaign.store.directory import Record
from launch import Job, JobFailed, JobStopped, LaunchError, Result
from launch.launcher import Launcher
from solvers.runtime.errors import QuenchedError


def run_stages(
    stages: Sequence[Stage], setting: Setting, launcher: Launcher, display: Display
) -> None:
    """Return when every stage has finished or failed, or needs one that failed."""
    chains = _chain_costs(stages)
    futures: dict[Stage, Future[None]] = {}
    left, faults, over = set(stages), list[BaseException](), threading.Event()

    def ended(run: "_StageRun", future: Future[None]) -> None:
        try:
            run.note_failure(future)
        except Exception as fault:
            faults.append(fault)
        left.discard(run.stage)
        if faults or not left:
            over.set()

    # The head of the longest chain goes first, so that the cores run dry together.
    for stage in sorted(stages, key=lambda stage: -chains[stage]):
        run = _StageRun(stage, setting, display, chains[stage])
        needs = [futures[need] for need in stage.needs if need in futures]
        futures[stage] = stage_task(launcher, stage.name, needs, run.begin, run.end, run.job_ended)
        futures[stage].add_done_callback(partial(ended, run))
    while left and not over.wait(0.2):
        display.refresh()
    for fault in faults:
        raise KeyboardInterrupt if isinstance(fault, JobStopped) else fault


def _chain_costs(stages: Sequence[Stage]) -> dict[Stage, float]:
    """Core-seconds along the longest chain of stages that starts at each."""
    costs: dict[Stage, float] = defaultdict(float)
    for stage in reversed(stages):
        costs[stage] += stage.core_seconds()
        for need in stage.needs:
            costs[need] = max(costs[need], costs[stage])
    return costs


class _StageRun:
    """What happens before, during and after a stage's jobs. Parsl calls it from its threads."""

    def __init__(self, stage: Stage, setting: Setting, display: Display, priority: float) -> None:
        self.stage, self._setting, self._display, self._priority = stage, setting, display, priority
        self._directory, self._sources = setting.directory, stage.source_digests()
        self._record = Record(stage.identity, stage.paths, stage.family)
        self._lock = threading.Lock()

    def begin(self, *_: None) -> list[list[Any]]:
        stage = self.stage
        self._directory.save(stage.name, self._record)
        stage.prepare(self._directory, self._display.say)
        fields: dict[str, Any] = {"priority": self._priority, "batchable": stage.batchable}
        phases = [[replace(job, **fields) for job in jobs] for jobs in stage.phases(self._setting)]
        self._display.expect(stage, [job for jobs in phases for job in jobs])
        return phases or [stage.own_tasks(self._directory)]

    def job_ended(self, job: Job, future: Future[Any]) -> None:
        self._display.job_ended(job)
        # At once, while the stage's other shards go on, as their rows will be kept.
        if isinstance(error := future.exception(), JobFailed):
            self._fail(error.cause, error.log)

    def end(self, results: dict[Job, Result]) -> None:
        stage, record, directory = self.stage, self._record, self._directory
        directory.revalidate(stage.outputs)
        stage.conclude(directory)
        # A result made from an edited file must not pass for that of the file as it was.
        for source, content in stage.source_digests().items():
            if content != self._sources[source]:
                place = reuse.set_aside(directory, stage.name, stage.paths, "stale")
                raise QuenchedError(
                    f"{source} changed during the run: run again (this result is kept in {place})"
                )
        record.stamps = directory.stamps(stage.outputs)
        for job, result in results.items():
            record.core_seconds += result.seconds * job.ranks
            record.ranks = max(record.ranks, job.ranks)
            record.nodes = max(record.nodes, len(result.nodes))
        record.state = "finished"
        directory.save(stage.name, record)
        stage.clean(directory)
        self._display.finished(stage, record)

    def note_failure(self, future: Future[None]) -> None:
        """Raises what is no fault of this stage: a bug, or a site that is out of order."""
        error = future.exception()
        if error is None or isinstance(error, DependencyError):
            self._display.drop(self.stage)
            return
        cause = error.__cause__ if isinstance(error, PropagatedException) else error
        if isinstance(cause, JobFailed):
            self._fail(cause.cause, cause.log)
        elif isinstance(cause, QuenchedError | OSError):
            self._fail(str(cause))
        elif self.stage.kind == "app" and not isinstance(cause, LaunchError):
            self._fail(f"{type(cause).__name__}: {cause}")
        else:
            raise cause or error

    def _fail(self, cause: str, log: Path | None = None) -> None:
        """Note the first failure."""
        stage, record, root = self.stage, self._record, self._directory.root
        with self._lock:
            if record.state != "failed":
                record.state, record.cause = "failed", cause
                log = log or root / stage.log
                record.log = os.path.relpath(log, root) if log.exists() else None
                self._display.failed(stage, record)
                self._directory.save(stage.name, record)
