"""The arithmetic of fitting jobs onto nodes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Room:
    """Cores, bytes of memory and GPUs of one node: all, the free ones, or those a job takes."""

    cores: int
    memory: int
    gpus: int = 0

    def holds(self, other: "Room") -> bool:
        return self.cores >= other.cores and self.memory >= other.memory and self.gpus >= other.gpus

    def __add__(self, other: "Room") -> "Room":
        return Room(self.cores + other.cores, self.memory + other.memory, self.gpus + other.gpus)

    def __sub__(self, other: "Room") -> "Room":
        return Room(self.cores - other.cores, self.memory - other.memory, self.gpus - other.gpus)

    def share_of(self, whole: "Room") -> float:
        """The fraction of `whole` that this takes of its scarcest resource."""
        gpus = self.gpus / whole.gpus if whole.gpus else 0
        return max(self.cores / whole.cores, self.memory / whole.memory, gpus)


@dataclass(frozen=True)
class Claim:
    """A job's layout: it takes `room` on each of `nodes` nodes, for `ranks_per_node` at most."""

    nodes: int
    ranks_per_node: int
    threads: int
    room: Room


@dataclass(frozen=True)
class Booking:
    """The nodes that a running job holds, by index, and when it should end (inf if unknown)."""

    nodes: tuple[int, ...]
    room: Room
    end: float


def place(
    claim: Claim, free: Sequence[Room], among: Iterable[int] | None = None
) -> tuple[int, ...] | None:
    """The fullest nodes that hold the claim, which keeps empty nodes for wide jobs."""
    indices = range(len(free)) if among is None else among
    fitting = sorted((free[i].cores, i) for i in indices if free[i].holds(claim.room))
    if len(fitting) < claim.nodes:
        return None
    return tuple(sorted(i for _, i in fitting[: claim.nodes]))


@dataclass
class Reservation:
    """Nodes kept for a job that waits for room, so that smaller ones cannot starve it.

    Other jobs may still use them if they should end by `start`, or fit into the room that the
    waiting job will leave `spare`. Once `start` has passed the estimates were wrong, and the
    nodes are closed to all others.
    """

    start: float
    spare: dict[int, Room]

    def _ends_in_time(self, end: float) -> bool:
        return end <= self.start < math.inf

    def admits(self, node: int, room: Room, now: float, end: float) -> bool:
        if node not in self.spare:
            return True
        return now < self.start and (self._ends_in_time(end) or self.spare[node].holds(room))

    def note(self, booking: Booking) -> None:
        if not self._ends_in_time(booking.end):
            for node in self.spare.keys() & booking.nodes:
                self.spare[node] -= booking.room


def reserve(claim: Claim, free: Sequence[Room], running: Iterable[Booking]) -> Reservation | None:
    """Where and when the claim will first fit, as the `running` jobs (oldest first) end."""
    future = list(free)
    for booking in sorted(running, key=lambda booking: booking.end):
        for node in booking.nodes:
            future[node] += booking.room
        if nodes := place(claim, future):
            return Reservation(booking.end, {node: future[node] - claim.room for node in nodes})
    return None
