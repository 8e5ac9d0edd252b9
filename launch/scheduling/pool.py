"""Blocks, which are nodes that are ours for a time, and the pool that puts jobs into them."""

import copy
import itertools
import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from launch.job import Event, Job, JobStopped, LaunchError
from launch.process.cleanup import Cleanup
from launch.process.command_line import step_for
from launch.process.guardian import GRACE
from launch.process.step import Outcome, Step
from launch.scheduling import batches
from launch.scheduling.packing import Occupancy, Queue, Start, Task
from launch.sizes import BlockShape, Claim, Hardware
from site_configs import KINDS, Kind, Site

_GATHERING = 0.1  # seconds for which short jobs wait for another to share a process with
_TOO_SMALL = "SLURM gave it less time or fewer nodes than the site's walltime and nodes_per_block"
_numbers = itertools.count()


class Block:
    """Its pool watches `occupancy`, which is set while it takes steps, and `ended`.

    That says why none of its steps runs any more. After a LaunchError, no later block would work.
    """

    submitted = False
    """Whether it is a SLURM job of its own, which runs the set-up lines and can be replaced."""

    def __init__(self, run: Callable[[Step, Kind], Outcome], slurm_job: str | None = None) -> None:
        self.run, self.slurm_job = run, slurm_job
        self.occupancy: Occupancy | None = None
        self.ended: Exception | None = None
        self.opened = self.used = self.closing = self.unwanted = False
        self.busy_at = time.monotonic()

    def open(self, nodes: Sequence[tuple[str, Hardware]], seconds: float) -> None:
        now, (hosts, sizes), self.opened = time.monotonic(), zip(*nodes, strict=True), True
        free = dict(enumerate(sizes))
        self.occupancy = Occupancy(hosts, free, now, now + seconds, last=not self.submitted)

    def close(self) -> None:
        """Begin to give the nodes back."""
        advice = "run the same command in a new one to go on"
        self.ended = LaunchError(f"the allocation's time is up: {advice}")

    def join(self) -> None:
        """Wait, for a bounded time, until a closed block is gone."""
        deadline = time.monotonic() + GRACE + 5
        while self.occupancy and self.occupancy.running and time.monotonic() < deadline:
            time.sleep(0.02)


class Pool:
    """The blocks of one shape. Its own thread acts when `changed` is set, and twice a second."""

    def __init__(
        self,
        site: Site,
        shape: BlockShape,
        cleanup: Cleanup,
        new_block: Callable[["Pool"], Block],
        emit: Callable[[Event], None],
    ) -> None:
        self.site, self.shape, self.cleanup = site, shape, cleanup
        self._new_block, self._emit = new_block, emit
        self._lock, self.changed, self._queue = threading.RLock(), threading.Event(), Queue()
        self._blocks: list[Block] = []
        self._short: list[Task] = []
        self._error: LaunchError | None = None
        self._gathered, self._false_starts, self._most_blocks = 0.0, 0, shape.resources.max_blocks
        threading.Thread(target=self._serve, daemon=True).start()

    def add(self, job: Job, claim: Claim, start: Start, may_share: bool = False) -> None:
        task = Task(job, claim, sum(share.width(self.shape.node) for share in claim.shares), start)
        with self._lock:
            if may_share and batches.suits(job):
                self._short.append(task)
                self._gathered = time.monotonic()
            else:
                self._queue.add(task)
        self.changed.set()
        if self.cleanup.stopping:
            start(partial(_fail, JobStopped("the run was stopped")))

    def notice(self, text: str) -> None:
        self._emit(Event("notice", None, text))
        self.changed.set()

    def close(self) -> list[Block]:
        """Give all blocks back, and return them to be waited for."""
        with self._lock:
            for block in self._blocks:
                block.close()
            return self._blocks

    def _serve(self) -> None:
        while not self.cleanup.stopping:
            with self._lock:
                self.changed.clear()
                try:
                    self._advance(time.monotonic())
                except Exception as error:
                    self._error = LaunchError(f"cannot start jobs: {error}")
                refused = self._queue.drain() if self._error else []
            for task in refused:
                task.start(partial(_fail, self._error))
            self.changed.wait(_GATHERING if self._short else 0.5)

    def _advance(self, now: float) -> None:
        """Start what fits, give back blocks that are of no use, and ask for more."""
        if self._short and now - self._gathered > _GATHERING:
            self._form_batches()
        for block in [block for block in self._blocks if block.ended]:
            self._forget(block)
        live = [block for block in self._blocks if not block.closing]
        usable = {place: block for block in live if (place := block.occupancy)}
        for task, place in self._queue.schedule(list(usable), now):
            task.gpus = place.free_gpus(task, self.shape.node.gpus)
            usable[place].used = True
            run = partial(self._run, task, usable[place], place)
            threading.Thread(target=task.start, args=[run], daemon=True).start()
        busy = [block for place, block in usable.items() if place.running]
        for block in live:
            if block in busy or self._queue or not block.submitted:
                block.busy_at = now
            too_late = self._queue and block in usable.values() and block not in busy
            if too_late or now - block.busy_at > self.site.idle_time:
                block.closing, block.unwanted = True, not too_late
                block.close()
        wanted = math.ceil(self._queue.cores / self.shape.cores) - sum(not b.opened for b in live)
        for _ in range(min(wanted, self._most_blocks - len(self._blocks))):
            if not (self._error or self.cleanup.stopping):
                self._blocks.append(self._new_block(self))
                self.changed.set()

    def _forget(self, block: Block) -> None:
        self._blocks.remove(block)
        error = block.ended if isinstance(block.ended, LaunchError) else None
        if block.used:
            self._false_starts = 0
        elif not (error or block.unwanted):
            self._false_starts += 1
            cause = _TOO_SMALL if block.closing else block.ended
            self.notice(f"a block did not start: {cause}")
            if (count := self._false_starts) > self.site.restarts:
                error = LaunchError(f"{count} blocks in a row did not start: {cause}")
        if error and self._blocks:
            # Such as a limit on the user's jobs: the blocks that we have can do the work.
            self._most_blocks = len(self._blocks)
            if any(other.slurm_job for other in self._blocks):
                self.notice(f"going on with fewer blocks: {error}")
        elif error:
            self._error = error

    def _run(self, task: Task, block: Block, place: Occupancy) -> Outcome:
        hosts = tuple(place.hosts[node] for node in place.running[task].shares)
        owner = f"{self.cleanup.owner}{block.slurm_job or 'here'}/{next(_numbers)}/"
        try:
            for job in task.members or [task.job]:
                self._emit(Event("started", job, ",".join(filter(None, hosts))))
            step = step_for(self.site, task.job, task.claim, hosts, task.gpus, block.submitted)
            step.owner, step.run_file = owner, self.cleanup.run_file
            step.seconds, step.margin = place.closes - time.monotonic(), self.shape.margin
            outcome = block.run(step, task.job.kind)
        finally:
            with self._lock:
                place.release(task)
            self.changed.set()
        if outcome.ending != "done" and self.cleanup.stopping:
            raise JobStopped(f"{task.job.name} was stopped before it finished")
        return replace(outcome, nodes=hosts)

    def _form_batches(self) -> None:
        short, self._short = self._short, []
        for kind in KINDS:
            tasks = [task for task in short if task.job.kind == kind]
            cores = self.shape.cores * self.shape.resources.max_blocks
            slots = max(cores // self.site.resources(kind).threads_per_rank, 1)
            for group in batches.grouped(tasks, slots, self.shape.seconds):
                task = max(group, key=lambda task: task.job.memory)
                if len(group) > 1:
                    jobs = [member.job for member in group]
                    plan = self.cleanup.scratch / f"{next(_numbers)}.json"
                    start = partial(self._run_batch, plan, group)
                    task = replace(task, job=batches.job(jobs, plan), start=start, members=jobs)
                self._queue.add(task)

    def _run_batch(self, plan: Path, group: list[Task], run: Callable[[], Outcome]) -> None:
        outcome = Outcome("failed")
        with suppress(LaunchError, OSError):  # each job then meets the same error by itself
            batches.write_plan([task.job for task in group], plan)
            outcome = run()
        seconds = batches.receipt(plan)
        again = bool(seconds) and outcome.ending == "interrupted"
        for task in group:
            if task.job.name in seconds:
                task.start(partial(Outcome, "done", "", 0, seconds[task.job.name], outcome.nodes))
            else:
                self.add(task.job, task.claim, task.start, may_share=again)


def _fail(error: LaunchError | None) -> Outcome:
    raise copy.copy(error or LaunchError())  # or each task would lengthen one traceback
