"""What Parsl's worker does on the first node of a block.

A block has one worker, which watches all of its steps in threads. A worker for each step would
put hundreds of Python processes on that one node.
"""

import logging
import queue
import threading
from contextlib import suppress

from launch.process.step import Outcome, Step, run_step

_finished: queue.SimpleQueue[tuple[str, Outcome]] = queue.SimpleQueue()


def _run(step: Step) -> None:
    _finished.put((step.owner, run_step(step)))


def exchange(steps: list[Step], patience: float) -> dict[str, Outcome]:
    """Start steps, and return by owner those that have ended, waiting up to `patience` for one."""
    logging.getLogger("parsl").setLevel(logging.WARNING)  # or each call adds to the worker's log
    for step in steps:
        threading.Thread(target=_run, args=(step,), daemon=True).start()
    outcomes = []
    with suppress(queue.Empty):
        outcomes.append(_finished.get(timeout=patience))
        while True:
            outcomes.append(_finished.get_nowait())
    return dict(outcomes)
