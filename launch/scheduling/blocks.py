"""A block: nodes that are ours for a time, and a way to run steps on them."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import TypeVar

from launch.job import LaunchError
from launch.process.step import Outcome, Step
from launch.scheduling.waiting import Occupancy
from launch.sizes import Hardware
from site_configs import Kind

T = TypeVar("T")


def in_thread(function: Callable[[], T]) -> Future[T]:
    """In a daemon thread, which unlike those of a pool cannot keep Python from exiting."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Block:
    """Its pool watches `occupancy` and `ended`, which the block may set from any thread."""

    set_up = False
    """Whether steps inherit the effect of the site's set-up lines."""
    slurm_job: str | None = None
    occupancy: Occupancy | None = None
    """Set while the block takes steps."""
    opened = False
    ended: Exception | None = None
    """Why none of its steps runs any more. After a LaunchError, no later block would work."""

    def open(
        self, nodes: Sequence[tuple[str, Hardware]], seconds: float, last: bool = False
    ) -> None:
        now, (hosts, hardware) = time.monotonic(), zip(*nodes, strict=True)
        self.opened = True
        self.occupancy = Occupancy(hosts, dict(enumerate(hardware)), now, now + seconds, last)

    def run(self, step: Step, kind: Kind) -> Outcome:
        """Return when the step has ended."""
        raise NotImplementedError

    def close(self) -> None:
        """Begin to give the nodes back."""

    def join(self) -> None:
        """Wait, for a bounded time, until a closed block is gone."""


class ResidentBlock(Block):
    """The nodes that we have already: this machine, or the allocation that we run in."""

    def __init__(self, run: Callable[[Step, Kind], Outcome], slurm_job: str | None) -> None:
        self._run, self.slurm_job = run, slurm_job

    def run(self, step: Step, kind: Kind) -> Outcome:
        return self._run(step, kind)

    def close(self) -> None:
        self.ended = LaunchError(
            "the allocation's time is up: run the same command in a new one to go on"
        )
