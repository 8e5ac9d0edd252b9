"""Fitting the jobs that wait onto nodes, with reservations for those that do not fit yet."""

import bisect
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from launch.job import Job
from launch.process.step import Outcome
from launch.sizes import Claim, Hardware

# How many jobs of each width are passed over in one go, which keeps a long queue linear.
_DEPTH = 32

Start = Callable[[Callable[[], Outcome]], None]


@dataclass(frozen=True)
class Booking:
    """What a running job holds, by index of node, and when it should end (inf if unknown)."""

    shares: dict[int, Hardware]
    end: float


def place(claim: Claim, free: Mapping[int, Hardware]) -> dict[int, Hardware] | None:
    """The fullest nodes that hold the claim, which keeps empty nodes for wide jobs."""
    fullest = sorted(free, key=lambda node: free[node].cores)
    chosen: dict[int, Hardware] = {}
    for share, count in Counter(claim.shares).items():
        fitting = [node for node in fullest if node not in chosen and free[node].holds(share)]
        if len(fitting) < count:
            return None
        chosen |= dict.fromkeys(sorted(fitting[:count]), share)
    return chosen


@dataclass
class Reservation:
    """Nodes kept for a job that waits for room, so that smaller ones cannot starve it.

    Other jobs may still use them if they should end by `start`, or fit into the room that the
    waiting job will leave `spare`. Once `start` has passed the estimates were wrong, and the
    nodes are closed to all others.
    """

    start: float
    spare: dict[int, Hardware]

    def ends_in_time(self, end: float) -> bool:
        return end <= self.start < math.inf

    def leaves(
        self, free: Mapping[int, Hardware], now: float, end: float
    ) -> Mapping[int, Hardware]:
        """The part of `free` that is open to a job which should run until `end`."""
        if now >= self.start:
            return {node: share for node, share in free.items() if node not in self.spare}
        if self.ends_in_time(end):
            return free
        return {node: share & self.spare.get(node, share) for node, share in free.items()}


@dataclass(eq=False)
class Task:
    """One attempt at a job."""

    job: Job
    claim: Claim
    width: int
    """The sum of `Hardware.width` over its nodes."""
    start: Start
    """Called in a thread of its own, with a function that runs the job where it was placed."""
    members: Sequence[Job] = ()
    """The jobs that it stands for, if it is a batch."""
    gpus: Sequence[int] = ()
    promised: float = math.inf
    """The earliest start that a reservation has foreseen for it."""


@dataclass(eq=False)
class Occupancy:
    """Who is where in one open block."""

    hosts: Sequence[str]
    free: dict[int, Hardware]
    opened: float
    closes: float
    last: bool = False
    """No block follows this one."""
    running: dict[Task, Booking] = field(default_factory=dict)

    def accepts(self, task: Task, now: float) -> bool:
        """In the second half of its time, a block leaves jobs that would not end to the next."""
        needed = 0 if self.last else min(task.job.seconds, (self.closes - self.opened) / 2)
        return now + needed < self.closes

    def free_gpus(self, task: Task, count: int) -> list[int]:
        """Of `count` on each node, those that the task can have on all of its nodes."""
        nodes = self.running[task].shares.keys()
        neighbours = (other for other, held in self.running.items() if nodes & held.shares.keys())
        taken = {gpu for other in neighbours for gpu in other.gpus} if count else set()
        return [gpu for gpu in range(count) if gpu not in taken][: task.claim.shares[0].gpus]

    def release(self, task: Task) -> None:
        for node, share in self.running.pop(task).shares.items():
            self.free[node] += share


class Queue:
    """Widest first, so that narrow jobs fill the gaps at the end; then by priority and age."""

    def __init__(self) -> None:
        self._by_width: dict[int, list[Task]] = {}

    def __bool__(self) -> bool:
        return any(self._by_width.values())

    @property
    def cores(self) -> int:
        return sum(width * len(tasks) for width, tasks in self._by_width.items())

    def add(self, task: Task) -> None:
        tasks = self._by_width.setdefault(task.width, [])
        bisect.insort(tasks, task, key=lambda task: -task.job.priority)

    def drain(self) -> list[Task]:
        tasks = [task for tasks in self._by_width.values() for task in tasks]
        self._by_width.clear()
        return tasks

    def _candidates(self) -> Iterator[Task]:
        for width in sorted(self._by_width, reverse=True):
            tasks, passed = self._by_width[width], 0
            while passed < min(len(tasks), _DEPTH):
                waiting = len(tasks)
                yield tasks[passed]
                passed += len(tasks) == waiting  # one that started has left the queue

    def schedule(self, blocks: Sequence[Occupancy], now: float) -> list[tuple[Task, Occupancy]]:
        """Book every job that can start now. The first that cannot gets a reservation."""
        started = []
        reserved: dict[Occupancy, Reservation] = {}
        for task in self._candidates():
            if not any(share.cores for block in blocks for share in block.free.values()):
                break
            suitable = [block for block in blocks if block.accepts(task, now)]
            for block in suitable:
                if _book(task, block, reserved.get(block), now):
                    self._by_width[task.width].remove(task)
                    started.append((task, block))
                    break
            else:
                reserved = reserved or _reserve(task, suitable)
        return started


def _book(task: Task, block: Occupancy, reservation: Reservation | None, now: float) -> bool:
    end = now + (task.job.seconds or math.inf)
    free = reservation.leaves(block.free, now, end) if reservation else block.free
    shares = place(task.claim, free)
    if shares is None:
        return False
    block.running[task] = Booking(shares, end)
    for node, share in shares.items():
        block.free[node] -= share
        if reservation and node in reservation.spare and not reservation.ends_in_time(end):
            reservation.spare[node] -= share
    return True


def _reserve(task: Task, blocks: Sequence[Occupancy]) -> dict[Occupancy, Reservation]:
    """Where and when the task will first fit, as the running jobs end."""
    free = {block: dict(block.free) for block in blocks}
    running = [(booking, block) for block in blocks for booking in block.running.values()]
    for booking, block in sorted(running, key=lambda pair: pair[0].end):
        for node, share in booking.shares.items():
            free[block][node] += share
        if shares := place(task.claim, free[block]):
            # A promise never moves later, or underestimated jobs could put it off for ever.
            task.promised = min(task.promised, booking.end)
            spare = {node: free[block][node] - shares[node] for node in shares}
            return {block: Reservation(task.promised, spare)}
    return {}
