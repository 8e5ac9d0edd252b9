"""Walking the graph: a stage's jobs go to the launcher as soon as all that it needs is finished."""

from __future__ import annotations

import queue
import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from campaign.display import Display
from campaign.engine import batch
from campaign.stages.base import Phases, Setting, Stage
from campaign.store import reuse
from campaign.store.directory import Record
from launch import Event, Job, JobFailed, JobStopped, Launcher
from site_configs import Kind
from solvers.runtime.errors import QuenchedError


@dataclass
class _Attempt:
    """A stage whose jobs are out."""

    stage: Stage
    record: Record
    phases: Phases = field(default_factory=list)
    outstanding: int = 0


class Runner:
    """All of its work happens on the calling thread; the launcher's threads only post to it."""

    def __init__(self, setting: Setting, display: Display) -> None:
        self._setting, self._directory, self._display = setting, setting.directory, display
        self._dependents: dict[str, list[Stage]] = defaultdict(list)
        self._missing: dict[str, int] = {}
        self._chain: dict[str, float] = {}
        """Core-seconds along the longest chain of stages that starts at each."""
        self._ready: list[Stage] = []
        self._unsent: list[tuple[_Attempt, Job]] = []
        self._posts: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._batches: dict[Job, list[str]] = {}
        self._batch_folder = self._directory.root / "work" / ".batches"
        self._batch_count = self._out = self._waiting = 0

    def on_event(self, event: Event) -> None:
        self._posts.put(partial(self._show, event))

    def run(
        self, stages: Sequence[Stage], launcher: Launcher, meanwhile: Callable[[], object]
    ) -> None:
        """Return when every stage has finished or failed, or needs one that failed.

        `meanwhile` is called, perhaps repeatedly, while only the last job is running.
        """
        self._launcher = launcher
        self._link(stages)
        self._sources = {stage.name: stage.source_digests() for stage in stages}
        self._waiting = len(stages)
        shutil.rmtree(self._batch_folder, ignore_errors=True)
        while self._ready or self._unsent or self._out:
            self._start_ready()
            self._send()
            if self._out == 1 and not self._waiting:
                meanwhile()
            if self._out and not self._ready:
                with suppress(queue.Empty):
                    self._posts.get(timeout=1.0)()
            while not self._posts.empty():
                self._posts.get()()
            self._display.refresh()
        shutil.rmtree(self._batch_folder, ignore_errors=True)

    def _link(self, stages: Sequence[Stage]) -> None:
        for stage in stages:
            needs = [need for need in stage.needs if need.name in self._missing]
            self._missing[stage.name] = len(needs)
            for need in needs:
                self._dependents[need.name].append(stage)
        for stage in reversed(stages):
            after = (self._chain[later.name] for later in self._dependents[stage.name])
            self._chain[stage.name] = stage.core_seconds() + max(after, default=0)
        self._ready = [stage for stage in stages if not self._missing[stage.name]]

    def _start_ready(self) -> None:
        # The head of the longest chain goes first, so that the cores run dry together.
        ready, self._ready = sorted(self._ready, key=lambda s: -self._chain[s.name]), []
        self._waiting -= len(ready)
        for stage in ready:
            attempt = _Attempt(stage, Record(stage.identity, stage.paths, stage.family))
            self._directory.save(stage.name, attempt.record)
            try:
                stage.prepare(self._directory, self._display.say)
                attempt.phases = stage.phases(self._setting)
            except (QuenchedError, OSError) as error:
                self._fail(attempt, error)
            else:
                self._advance(attempt)

    def _advance(self, attempt: _Attempt) -> None:
        stage, record = attempt.stage, attempt.record
        if attempt.phases:
            jobs = attempt.phases.pop(0)
            attempt.outstanding = len(jobs)
            self._unsent += [(attempt, job) for job in jobs]
            self._display.expect(stage, jobs)
            return
        try:
            stage.conclude(self._directory)
            self._check_sources(stage)
            record.stamps = self._directory.stamps(stage.outputs)
        except (QuenchedError, OSError) as error:
            self._fail(attempt, error)
            return
        record.state = "finished"
        self._directory.save(stage.name, record)
        stage.clean(self._directory)
        self._display.finished(stage, record)
        for later in self._dependents[stage.name]:
            self._missing[later.name] -= 1
            if not self._missing[later.name]:
                self._ready.append(later)

    def _check_sources(self, stage: Stage) -> None:
        """A result made from an edited file must not pass for that of the file as it was."""
        for source, content in stage.source_digests().items():
            if content != self._sources[stage.name][source]:
                place = reuse.set_aside(self._directory, stage.name, stage.paths, "stale")
                raise QuenchedError(
                    f"{source} changed during the run: run again (this result is kept in {place})"
                )

    def _send(self) -> None:
        unsent, self._unsent = self._unsent, []
        short: dict[Kind, dict[Job, _Attempt]] = defaultdict(dict)
        for attempt, job in unsent:
            if attempt.stage.batchable and batch.suits(job):
                short[job.kind][job] = attempt
            else:
                self._submit_alone(attempt, job)
        capacity = self._setting.capacity
        for kind, attempts in short.items():
            slots = max(capacity.cores(kind) // capacity.threads(kind), 1)
            for group in batch.grouped(list(attempts), slots, capacity.seconds(kind)):
                self._submit_batch({job: attempts[job] for job in group})

    def _submit_batch(self, members: dict[Job, _Attempt]) -> None:
        if len(members) == 1:
            ((job, attempt),) = members.items()
            self._submit_alone(attempt, job)
            return
        self._batch_count += 1
        plan = self._batch_folder / f"{self._batch_count}.json"
        job = batch.batch_job(list(members), plan)
        self._batches[job] = [member.name for member in members]
        self._submit(job, partial(self._batch_ended, plan, members))

    def _submit_alone(self, attempt: _Attempt, job: Job) -> None:
        self._submit(job, partial(self._job_ended, attempt, job))

    def _submit(self, job: Job, ended: Callable[[Future[Any]], None]) -> None:
        def collect(future: Future[Any]) -> None:
            self._out -= 1
            if isinstance(future.exception(), JobStopped):
                raise KeyboardInterrupt
            ended(future)

        job.log.parent.mkdir(parents=True, exist_ok=True)
        self._out += 1
        future = self._launcher.submit(job)
        future.add_done_callback(lambda done: self._posts.put(partial(collect, done)))

    def _job_ended(self, attempt: _Attempt, job: Job, future: Future[Any]) -> None:
        error = future.exception()
        if error is None:
            self._succeeded(attempt, job, future.result().seconds, len(future.result().nodes))
        elif isinstance(error, JobFailed):
            self._display.job_ended(attempt.stage, job)
            self._fail(attempt, error.cause, job.log)
        else:
            raise error  # the site itself is out of order, so no other stage can run either

    def _batch_ended(self, plan: Path, members: dict[Job, _Attempt], _: Future[Any]) -> None:
        seconds = batch.receipt(plan)
        for job, attempt in members.items():
            if job.name in seconds:
                self._succeeded(attempt, job, seconds[job.name], 1)
            else:
                self._submit_alone(attempt, job)

    def _succeeded(self, attempt: _Attempt, job: Job, seconds: float, nodes: int) -> None:
        record = attempt.record
        record.core_seconds += seconds * job.ranks
        record.ranks, record.nodes = max(record.ranks, job.ranks), max(record.nodes, nodes)
        self._display.job_ended(attempt.stage, job)
        attempt.outstanding -= 1
        if not attempt.outstanding:
            self._advance(attempt)

    def _fail(self, attempt: _Attempt, cause: object, log: Path | None = None) -> None:
        """Note the first failure. The stage's other shards go on, as their rows will be kept."""
        stage, record, root = attempt.stage, attempt.record, self._directory.root
        if record.state != "failed":
            record.state, record.cause = "failed", str(cause)
            log = log or root / stage.log
            record.log = str(log.relative_to(root)) if log.exists() else None
            self._display.failed(stage, record, self._descendants(stage))
            self._directory.save(stage.name, record)

    def _descendants(self, stage: Stage) -> set[str]:
        found, frontier = set(), [stage]
        while frontier:
            for later in self._dependents[frontier.pop().name]:
                if later.name not in found:
                    found.add(later.name)
                    frontier.append(later)
        return found

    def _show(self, event: Event) -> None:
        if event.job is None:
            self._display.say(event.detail)
            return
        for name in self._batches.get(event.job, [event.job.name]):
            self._display.job_event(name, event.kind, event.detail)
