"""Jobs that wait, and the choice of which start next."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from launch.job import Job, Result
from launch.packing import Booking, Claim, Reservation, Room, place, reserve

# How many jobs of each width are passed over in one go, which keeps a long queue linear.
_DEPTH = 32


@dataclass(eq=False)
class Task:
    """A job and its history."""

    job: Job
    claim: Claim
    width: int
    """The sum of `Room.width` over its nodes."""
    future: Future[Result] = field(default_factory=Future)
    attempts: int = 0
    failures: int = 0
    fruitless: int = 0
    """Interruptions since it last made progress."""
    progress: bytes = b""
    seconds: float = 0
    promised: float = math.inf
    """The earliest start that a reservation has foreseen for it."""


@dataclass(eq=False)
class Floor:
    """Who is where in one open block."""

    hosts: list[str]
    free: dict[int, Room]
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
        for node, room in booking.rooms.items():
            self.free[node] -= room

    def release(self, task: Task) -> None:
        for node, room in self.running.pop(task).rooms.items():
            self.free[node] += room


class Queue:
    """Widest first, so that narrow jobs fill the gaps at the end; equal widths in order."""

    def __init__(self) -> None:
        self._by_width: dict[int, deque[Task]] = {}

    def __bool__(self) -> bool:
        return bool(self._by_width)

    @property
    def cores(self) -> int:
        return sum(width * len(tasks) for width, tasks in self._by_width.items())

    def add(self, task: Task, first: bool = False) -> None:
        task.promised = math.inf
        tasks = self._by_width.setdefault(task.width, deque())
        tasks.insert(0 if first else len(tasks), task)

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

    def schedule(self, floors: Sequence[Floor], now: float) -> list[tuple[Task, Floor]]:
        """Book every job that can start now. The first that cannot gets a reservation."""
        started = []
        reserved: dict[Floor, Reservation] = {}
        for task in self._candidates():
            if not any(room.cores for floor in floors for room in floor.free.values()):
                break
            suitable = [floor for floor in floors if floor.accepts(task, now)]
            for floor in suitable:
                if _book(task, floor, reserved.get(floor), now):
                    self._remove(task)
                    started.append((task, floor))
                    break
            else:
                reserved = reserved or _reserve(task, suitable)
        return started


def _book(task: Task, floor: Floor, reservation: Reservation | None, now: float) -> bool:
    end = now + (task.job.seconds or math.inf)
    rooms = place(
        task.claim, reservation.leaves(floor.free, now, end) if reservation else floor.free
    )
    if rooms is None:
        return False
    floor.book(task, Booking(rooms, end))
    if reservation:
        reservation.note(floor.running[task])
    return True


def _reserve(task: Task, floors: Sequence[Floor]) -> dict[Floor, Reservation]:
    options = [
        (floor, reservation)
        for floor in floors
        if (reservation := reserve(task.claim, floor.free, floor.running.values()))
    ]
    if not options:
        return {}
    floor, reservation = min(options, key=lambda option: option[1].start)
    # A promise never moves later, or a stream of underestimated jobs could put it off for ever.
    task.promised = reservation.start = min(task.promised, reservation.start)
    return {floor: reservation}
