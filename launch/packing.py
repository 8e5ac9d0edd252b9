"""The arithmetic of fitting jobs onto nodes."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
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

    def __and__(self, other: "Room") -> "Room":
        """What both have."""
        cores, memory = min(self.cores, other.cores), min(self.memory, other.memory)
        return Room(cores, memory, min(self.gpus, other.gpus))

    def width(self, node: "Room") -> int:
        """The cores of `node` that this takes, or keeps from use by its memory or GPUs."""
        share = max(self.memory / node.memory, self.gpus / node.gpus if node.gpus else 0)
        return max(self.cores, math.ceil(share * node.cores))


@dataclass(frozen=True)
class Claim:
    """A job's layout: its ranks and their room on each of its nodes, the larger shares first."""

    ranks: tuple[int, ...]
    rooms: tuple[Room, ...]
    threads: int = 1


@dataclass(frozen=True)
class Booking:
    """What a running job holds, by index of node, and when it should end (inf if unknown)."""

    rooms: dict[int, Room]
    end: float


def place(claim: Claim, free: Mapping[int, Room]) -> dict[int, Room] | None:
    """The fullest nodes that hold the claim, which keeps empty nodes for wide jobs."""
    fullest = sorted(free, key=lambda node: free[node].cores)
    chosen: dict[int, Room] = {}
    for room, count in Counter(claim.rooms).items():
        fitting = [node for node in fullest if node not in chosen and free[node].holds(room)]
        if len(fitting) < count:
            return None
        chosen |= dict.fromkeys(sorted(fitting[:count]), room)
    return chosen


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

    def leaves(self, free: Mapping[int, Room], now: float, end: float) -> Mapping[int, Room]:
        """The part of `free` that is open to a job which should run until `end`."""
        if now >= self.start:
            return {node: room for node, room in free.items() if node not in self.spare}
        if self._ends_in_time(end):
            return free
        return {node: room & self.spare.get(node, room) for node, room in free.items()}

    def note(self, booking: Booking) -> None:
        if not self._ends_in_time(booking.end):
            for node in self.spare.keys() & booking.rooms.keys():
                self.spare[node] -= booking.rooms[node]


def reserve(
    claim: Claim, free: Mapping[int, Room], running: Iterable[Booking]
) -> Reservation | None:
    """Where and when the claim will first fit, as the `running` jobs (oldest first) end."""
    future = dict(free)
    for booking in sorted(running, key=lambda booking: booking.end):
        for node, room in booking.rooms.items():
            future[node] += room
        if rooms := place(claim, future):
            return Reservation(booking.end, {node: future[node] - rooms[node] for node in rooms})
    return None
