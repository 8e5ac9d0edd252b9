"""What Parsl's worker does on the first node of a block.

A block has one worker, which watches all of its steps in threads. A worker for each step would
put hundreds of Python processes on that one node.
"""

import logging
import queue
import threading
from contextlib import suppress

from launch.step import Outcome, Step, run_step

_finished: queue.SimpleQueue[tuple[int, Outcome]] = queue.SimpleQueue()


def _run(number: int, step: Step) -> None:
    try:
        outcome = run_step(step)
    except Exception as error:  # the driver must hear of every step, or it would wait for ever
        outcome = Outcome("failed", f"{type(error).__name__}: {error}")
    _finished.put((number, outcome))


def exchange(steps: dict[int, Step], patience: float) -> dict[int, Outcome]:
    """Start steps, and return those that have ended, after waiting up to `patience` for one."""
    logging.getLogger("parsl").setLevel(logging.WARNING)  # or each call adds to the worker's log
    for number, step in steps.items():
        threading.Thread(target=_run, args=(number, step), daemon=True).start()
    outcomes = []
    with suppress(queue.Empty):
        outcomes.append(_finished.get(timeout=patience))
        while True:
            outcomes.append(_finished.get_nowait())
    return dict(outcomes)
