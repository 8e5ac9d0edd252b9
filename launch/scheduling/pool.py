"""The blocks of one shape with the tasks that wait for them: placing, scaling out and in."""

import copy
import itertools
import math
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from launch.job import QUENCHED, Event, JobStopped, LaunchError
from launch.process import command_line
from launch.process.cleanup import Cleanup
from launch.process.step import Outcome, Step
from launch.scheduling.blocks import Block
from launch.scheduling.waiting import Occupancy, Queue, Task
from launch.sizes import BlockShape
from site_configs import Site

_numbers = itertools.count()


class Pool:
    """`changed` is called, from any thread, when the next `advance` has something to do."""

    def __init__(
        self,
        site: Site,
        shape: BlockShape,
        cleanup: Cleanup,
        new_block: Callable[[BlockShape], Block],
        changed: Callable[[], None],
        emit: Callable[[Event], None],
    ) -> None:
        self._site, self._shape, self._cleanup = site, shape, cleanup
        self._new_block, self._changed, self._emit = new_block, changed, emit
        self._lock, self._queue = threading.Lock(), Queue()
        self.blocks: list[Block] = []
        self._closing: set[Block] = set()
        self._busy_at: dict[Block, float] = {}
        self._error: LaunchError | None = None
        self._false_starts, self._most_blocks = 0, shape.resources.max_blocks

    def add(self, task: Task) -> None:
        with self._lock:
            self._queue.add(task)
        self._changed()

    def advance(self) -> None:
        """Start what fits, and ask for blocks or give them back."""
        now = time.monotonic()
        with self._lock:
            for block in [block for block in self.blocks if block.ended]:
                self._forget(block)
            refused = self._queue.drain() if self._error else []
            usable = (
                (block.occupancy, block) for block in self.blocks if block not in self._closing
            )
            blocks = {occupancy: block for occupancy, block in usable if occupancy}
            started = self._queue.schedule(list(blocks), now)
            for task, occupancy in started:
                task.gpus = occupancy.free_gpus(task, self._shape.node.gpus)
            self._give_back(now)
            self._scale_out()
        for task, occupancy in started:
            run = partial(self._run, task, blocks[occupancy], occupancy)
            threading.Thread(target=task.start, args=[run], daemon=True).start()
        for task in refused:
            task.start(self._refuse)

    def _refuse(self) -> Outcome:
        raise copy.copy(self._error or LaunchError())

    def _forget(self, block: Block) -> None:
        self.blocks.remove(block)
        error = block.ended if isinstance(block.ended, LaunchError) else None
        if block.opened:
            self._false_starts = 0
        elif not error and block not in self._closing:
            self._false_starts += 1
            self._emit(Event("notice", None, f"a block did not start: {block.ended}"))
            if self._false_starts > self._site.restarts:
                count = self._false_starts
                error = LaunchError(f"{count} blocks in a row did not start: {block.ended}")
        if error and self.blocks:
            # Such as a limit on the user's jobs: the blocks that we have can do the work.
            self._most_blocks = len(self.blocks)
            if any(other.slurm_job for other in self.blocks):
                self._emit(Event("notice", None, f"going on with fewer blocks: {error}"))
        elif error:
            self._error = error

    def _scale_out(self) -> None:
        awaited = sum(not block.opened for block in set(self.blocks) - self._closing)
        wanted = math.ceil(self._queue.cores / self._shape.cores) - awaited
        for _ in range(min(wanted, self._most_blocks - len(self.blocks))):
            self.blocks.append(self._new_block(self._shape))
            self._changed()

    def _give_back(self, now: float) -> None:
        """Close the blocks that have idled for long, or have too little time for any task."""
        for block in set(self.blocks) - self._closing:
            occupancy = block.occupancy
            running = bool(occupancy and occupancy.running)
            if running or self._queue or (occupancy and occupancy.last):
                self._busy_at[block] = now
            idle = now - self._busy_at.setdefault(block, now) > self._site.idle_time
            if idle or (occupancy and self._queue and not running):
                self._closing.add(block)
                block.close()

    def _run(self, task: Task, block: Block, occupancy: Occupancy) -> Outcome:
        hosts = tuple(occupancy.hosts[node] for node in occupancy.running[task].shares)
        try:
            for job in task.members or [task.job]:
                self._emit(Event("started", job, ",".join(filter(None, hosts))))
            step = self._step(task, block, hosts, occupancy.closes - time.monotonic())
            outcome = block.run(step, task.job.kind)
        finally:
            with self._lock:
                occupancy.release(task)
            self._changed()
        if outcome.ending != "done" and self._cleanup.stopping:
            raise JobStopped(f"{task.job.name} was stopped before it finished")
        return replace(outcome, nodes=hosts)

    def _step(self, task: Task, block: Block, hosts: tuple[str, ...], seconds: float) -> Step:
        site, job, run_file, number = self._site, task.job, self._cleanup.run_file, next(_numbers)
        ours = tuple(job.argv[: len(QUENCHED)]) == QUENCHED
        return Step(
            argv=command_line.command_line(site, job, task.claim, hosts, task.gpus, block.set_up),
            shown=command_line.by_hand(job),
            env=command_line.environment(site, job, task.claim),
            unset=command_line.unwanted_variables(site),
            cwd=Path(job.cwd or ".").absolute(),
            log=Path(job.log).absolute(),
            progress=Path(job.progress).absolute() if job.progress else None,
            report=run_file.with_suffix(f".{number}.failure") if ours else None,
            owner=f"{self._cleanup.owner}{block.slurm_job or 'here'}/{number}/",
            run_file=run_file,
            stall=job.stall or (site.stall if job.progress else math.inf),
            seconds=seconds,
            margin=self._shape.margin,
            interval=1.0 if block.slurm_job else 0.2,  # go easy on a shared file system
        )
