"""The blocks of one shape with the jobs that wait for them: scaling, retries and requeues."""

import itertools
import math
import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from launch import commands
from launch.blocks import Block, Listener
from launch.capacity import Capacity, Shape
from launch.custody import Custody
from launch.job import FINAL_CODES, Event, JobFailed, LaunchError, Result
from launch.packing import Room
from launch.step import Outcome, Step
from launch.waiting import Floor, Queue, Task

_numbers = itertools.count()


@dataclass
class _Tenancy:
    """Our books on one block. It has no floor while it waits in SLURM's queue."""

    busy_at: float
    floor: Floor | None = None
    closing: bool = False
    steps: dict[int, Task] = field(default_factory=dict)
    gpus: dict[int, set[int]] = field(default_factory=dict)


class Pool:
    """All state belongs to the launcher's thread, which blocks reach through `post`."""

    def __init__(
        self,
        capacity: Capacity,
        shape: Shape,
        custody: Custody,
        new_block: Callable[[Listener, Shape], Block],
        renewable: bool,
        post: Callable[[Callable[[], None]], None],
        emit: Callable[[Event], None],
    ) -> None:
        self._capacity, self._site, self._shape = capacity, capacity.site, shape
        self._custody, self._new_block, self._renewable = custody, new_block, renewable
        self._post, self._emit = post, emit
        self._queue = Queue()
        self._blocks: dict[Block, _Tenancy] = {}
        self._error: LaunchError | None = None
        self._false_starts = 0
        self._most_blocks = shape.resources.max_blocks

    def add(self, task: Task) -> None:
        self._queue.add(task)

    def opened(self, block: Block, nodes: Sequence[tuple[str, Room]], seconds: float) -> None:
        now = time.monotonic()
        hosts, rooms = [host for host, _ in nodes], dict(enumerate(room for _, room in nodes))
        floor = Floor(hosts, rooms, now, now + seconds, last=not self._renewable)
        self._post(partial(self._open, block, floor))

    def finished(self, block: Block, number: int, outcome: Outcome) -> None:
        self._post(partial(self._finish, block, number, outcome))

    def ended(self, block: Block, cause: str, error: LaunchError | None = None) -> None:
        self._post(partial(self._end, block, cause, error))

    def notice(self, text: str) -> None:
        self._post(partial(self._emit, Event("notice", None, text)))

    def _open(self, block: Block, floor: Floor) -> None:
        self._blocks[block].floor = floor
        self._blocks[block].busy_at = floor.opened
        self._false_starts = 0

    def _end(self, block: Block, cause: str, error: LaunchError | None) -> None:
        tenancy = self._blocks[block]
        for number in list(tenancy.steps):
            self._finish(block, number, Outcome("interrupted", cause))
        del self._blocks[block]
        if not self._renewable:
            error = LaunchError(f"{cause}: run the same command in a new one to go on")
        elif not (error or tenancy.floor or tenancy.closing):
            self._false_starts += 1
            self._emit(Event("notice", None, f"a block did not start: {cause}"))
            if self._false_starts > self._site.restarts:
                error = LaunchError(f"{self._false_starts} blocks in a row did not start: {cause}")
        if error and self._blocks:
            # Such as a limit on the user's jobs: the blocks that we have can do the work.
            self._most_blocks = len(self._blocks)
            if any(other.slurm_job for other in self._blocks):
                self._emit(Event("notice", None, f"going on with fewer blocks: {error}"))
        elif error:
            self._error = error

    def _finish(self, block: Block, number: int, outcome: Outcome) -> None:
        tenancy = self._blocks[block]
        assert tenancy.floor
        task = tenancy.steps.pop(number)
        tenancy.gpus.pop(number)
        hosts = tuple(tenancy.floor.hosts[node] for node in tenancy.floor.running[task].rooms)
        tenancy.floor.release(task)
        tenancy.busy_at = time.monotonic()
        task.seconds += outcome.seconds
        if outcome.ending == "done":
            task.future.set_result(Result(task.seconds, task.attempts, hosts))
        elif cause := self._final_cause(task, outcome):
            job = task.job
            task.future.set_exception(JobFailed(job.name, cause, Path(job.log), outcome.code))
        else:
            self._queue.add(task, first=True)
            failed = outcome.ending == "failed"
            self._emit(Event("retrying" if failed else "requeued", task.job, outcome.cause))

    def _final_cause(self, task: Task, outcome: Outcome) -> str | None:
        """Count an attempt that did not succeed, and say why if it was the last."""
        if outcome.ending == "failed":
            task.failures += 1
            retries = self._site.retries if task.job.retries is None else task.job.retries
            return outcome.cause if outcome.code in FINAL_CODES or task.failures > retries else None
        progress = task.progress
        if task.job.progress:
            with suppress(OSError):
                progress = Path(task.job.progress).read_bytes()
        task.fruitless = task.fruitless + 1 if progress == task.progress else 0
        task.progress = progress
        if task.fruitless > self._site.restarts:
            return (
                f"interrupted {task.fruitless} times without progress, last because "
                f"{outcome.cause}: raise walltime or restarts in the site"
            )
        return None

    def advance(self) -> None:
        """Start what fits, and ask for blocks or give them back."""
        now = time.monotonic()
        floors = {t.floor: b for b, t in self._blocks.items() if t.floor and not t.closing}
        for task, floor in self._queue.schedule(list(floors), now):
            self._start(task, floors[floor], floor, now)
        for block, tenancy in self._blocks.items():
            if not tenancy.closing and not tenancy.steps and self._useless(tenancy, now):
                tenancy.closing = True
                block.close()
        if self._error:
            for task in self._queue.drain():
                task.future.set_exception(self._error)
        elif self._queue:
            self._scale_out(now)

    def _useless(self, tenancy: _Tenancy, now: float) -> bool:
        """Whether to give back a block that runs nothing."""
        if self._queue:
            tenancy.busy_at = now
            return tenancy.floor is not None  # it has too little time for any job that waits
        return self._renewable and now - tenancy.busy_at > self._site.idle_time

    def _scale_out(self, now: float) -> None:
        cores = sum(room.cores for _, room in self._shape.nodes)
        coming = sum(not (t.floor or t.closing) for t in self._blocks.values())
        wanted = math.ceil(self._queue.cores / cores) - coming
        for _ in range(min(wanted, self._most_blocks - len(self._blocks))):
            self._blocks[self._new_block(self, self._shape)] = _Tenancy(now)

    def _start(self, task: Task, block: Block, floor: Floor, now: float) -> None:
        job, claim, number = task.job, task.claim, next(_numbers)
        tenancy = self._blocks[block]
        nodes = floor.running[task].rooms
        hosts = [floor.hosts[node] for node in nodes]
        neighbours = [n for n, t in tenancy.steps.items() if {*floor.running[t].rooms} & {*nodes}]
        taken = set().union(*(tenancy.gpus[neighbour] for neighbour in neighbours))
        gpus = sorted(set(range(self._shape.node.gpus)) - taken)[: claim.rooms[0].gpus]
        tenancy.steps[number], tenancy.gpus[number] = task, set(gpus)
        task.attempts += 1
        by_hand = [self._capacity.mpiexec or "mpiexec", "-n", job.ranks] if job.ranks > 1 else []
        step = Step(
            argv=commands.command_line(self._capacity, job, claim, hosts, block.set_up),
            shown=shlex.join(map(str, [*by_hand, *job.argv])),
            env=commands.environment(self._site, job, claim, gpus),
            unset=commands.unwanted_variables(self._site),
            cwd=Path(job.cwd or ".").absolute(),
            log=Path(job.log).absolute(),
            progress=Path(job.progress).absolute() if job.progress else None,
            owner=f"{self._custody.owner}{block.slurm_job or 'here'}/{number}/",
            lease=self._custody.lease,
            stall=job.stall or (self._site.stall if job.progress else math.inf),
            seconds=floor.closes - now,
            margin=self._shape.margin,
            slurm_job=block.slurm_job,
        )
        self._emit(Event("started", job, ",".join(filter(None, hosts))))
        block.start(number, step, job.kind)

    def close(self) -> list[Block]:
        """Give all blocks back, and return them to be waited for."""
        for block in self._blocks:
            block.close()
        return list(self._blocks)
