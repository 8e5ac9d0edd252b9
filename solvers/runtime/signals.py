"""Stopping at a safe point when the scheduler announces the end of a job."""

from __future__ import annotations

import signal
import threading

from solvers.runtime.errors import QuenchedError

_requested = threading.Event()


class Interrupted(QuenchedError):
    """The job saved its work and stopped early. The same command continues it."""

    exit_code = 75  # EX_TEMPFAIL

    def __init__(self, message: str = "stopped on request; the same command resumes") -> None:
        super().__init__(message)


def listen() -> None:
    """Turn USR1 and TERM into a request to stop. Commands call this; the library never does."""
    for number in (signal.SIGUSR1, signal.SIGTERM):
        signal.signal(number, lambda *_: _requested.set())


def stop_requested() -> bool:
    """Whether this rank was asked to stop. Ranks that share work must agree before they act."""
    return _requested.is_set()
