"""Jobs that wait, and the choice of which start next."""

import bisect
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from launch.job import Job
from launch.process.step import Outcome
from launch.scheduling.packing import Booking, Reservation, place, reserve
from launch.sizes import Claim, Hardware

# How many jobs of each width are passed over in one go, which keeps a long queue linear.
_DEPTH = 32


@dataclass(eq=False)
class Task:
    """One attempt at a job."""

    job: Job
    claim: Claim
    width: int
    """The sum of `Hardware.width` over its nodes."""
    start: Callable[[Callable[[], Outcome]], None]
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

    def book(self, task: Task, booking: Booking) -> None:
        self.running[task] = booking
        for node, share in booking.shares.items():
            self.free[node] -= share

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
        return bool(self._by_width)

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

    def _remove(self, task: Task) -> None:
        self._by_width[task.width].remove(task)
        if not self._by_width[task.width]:
            del self._by_width[task.width]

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
                    self._remove(task)
                    started.append((task, block))
                    break
            else:
                reserved = reserved or _reserve(task, suitable)
        return started


def _book(task: Task, block: Occupancy, reservation: Reservation | None, now: float) -> bool:
    end = now + (task.job.seconds or math.inf)
    shares = place(
        task.claim, reservation.leaves(block.free, now, end) if reservation else block.free
    )
    if shares is None:
        return False
    block.book(task, Booking(shares, end))
    if reservation:
        reservation.note(block.running[task])
    return True


def _reserve(task: Task, blocks: Sequence[Occupancy]) -> dict[Occupancy, Reservation]:
    options = [
        (block, reservation)
        for block in blocks
        if (reservation := reserve(task.claim, block.free, block.running.values()))
    ]
    if not options:
        return {}
    block, reservation = min(options, key=lambda option: option[1].start)
    # A promise never moves later, or a stream of underestimated jobs could put it off for ever.
    task.promised = reservation.start = min(task.promised, reservation.start)
    return {block: reservation}
