"""The arithmetic of fitting jobs onto nodes."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from launch.sizes import Claim, Hardware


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

    def _ends_in_time(self, end: float) -> bool:
        return end <= self.start < math.inf

    def leaves(
        self, free: Mapping[int, Hardware], now: float, end: float
    ) -> Mapping[int, Hardware]:
        """The part of `free` that is open to a job which should run until `end`."""
        if now >= self.start:
            return {node: share for node, share in free.items() if node not in self.spare}
        if self._ends_in_time(end):
            return free
        return {node: share & self.spare.get(node, share) for node, share in free.items()}

    def note(self, booking: Booking) -> None:
        if not self._ends_in_time(booking.end):
            for node in self.spare.keys() & booking.shares.keys():
                self.spare[node] -= booking.shares[node]


def reserve(
    claim: Claim, free: Mapping[int, Hardware], running: Iterable[Booking]
) -> Reservation | None:
    """Where and when the claim will first fit, as the `running` jobs (oldest first) end."""
    future = dict(free)
    for booking in sorted(running, key=lambda booking: booking.end):
        for node, share in booking.shares.items():
            future[node] += share
        if shares := place(claim, future):
            return Reservation(booking.end, {node: future[node] - shares[node] for node in shares})
    return None
