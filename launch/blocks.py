"""A block: nodes that are ours for a time, and a way to start steps on them."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING, Protocol

from launch.configs import DRIVER
from launch.guardian import GRACE
from launch.job import LaunchError
from launch.packing import Room
from launch.step import Outcome, Step, run_step
from site_configs import Kind

if TYPE_CHECKING:
    from parsl import DataFlowKernel


class Listener(Protocol):
    """Where a block reports. It may do so from any thread."""

    def opened(self, block: "Block", nodes: Sequence[tuple[str, Room]], seconds: float) -> None:
        """The block takes steps from now on, for this long."""

    def finished(self, block: "Block", number: int, outcome: Outcome) -> None: ...

    def ended(self, block: "Block", cause: str, error: LaunchError | None = None) -> None:
        """None of the block's steps runs any more. With an error, no later block would work."""

    def notice(self, text: str) -> None: ...


class Block(ABC):
    set_up = False
    """Whether steps inherit the effect of the site's set-up lines."""
    slurm_job: str | None = None

    @abstractmethod
    def start(self, number: int, step: Step, kind: Kind) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Begin to give the nodes back."""

    @abstractmethod
    def join(self) -> bool:
        """Wait, for a bounded time, until a closed block is gone, and say if it is."""


class ResidentBlock(Block):
    """Nodes that we have already. Each step is a Parsl task that lasts as long as it does."""

    def __init__(
        self,
        listener: Listener,
        kernel: "DataFlowKernel",
        nodes: Sequence[tuple[str, Room]],
        seconds: float = math.inf,
        slurm_job: str | None = None,
    ) -> None:
        self._listener = listener
        self._kernel = kernel
        self._tasks: dict[int, Future[Outcome]] = {}
        self._apps: dict[Kind, Callable[[Step], Future[Outcome]]] = {}
        self.slurm_job = slurm_job
        listener.opened(self, nodes, seconds)

    def _app(self, kind: Kind) -> Callable[[Step], Future[Outcome]]:
        import parsl

        if kind not in self._apps:
            labels = [label for label in (kind, DRIVER) if label in self._kernel.executors]
            self._apps[kind] = parsl.python_app(
                run_step, data_flow_kernel=self._kernel, executors=labels[:1] or "all"
            )
        return self._apps[kind]

    def start(self, number: int, step: Step, kind: Kind) -> None:
        started = time.monotonic()

        def report(task: Future[Outcome]) -> None:
            if error := task.exception():
                cause = f"Parsl lost the task: {' '.join(str(error).split())}"
                outcome = Outcome("interrupted", cause, None, time.monotonic() - started)
            else:
                outcome = task.result()
            del self._tasks[number]
            self._listener.finished(self, number, outcome)

        task = self._tasks[number] = self._app(kind)(step)
        task.add_done_callback(report)

    def close(self) -> None:
        if not self._tasks:
            self._listener.ended(self, "the allocation's time is up")

    def join(self) -> bool:
        return not wait(list(self._tasks.values()), timeout=GRACE + 5).not_done
