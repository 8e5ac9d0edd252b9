"""Signals to the driver, turned into the exception that Ctrl-C raises."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Signalled(KeyboardInterrupt):
    """The driver was told to stop by the signal `signum`."""

    def __init__(self, signum: int) -> None:
        super().__init__(signal.Signals(signum).name)
        self.signum = signum


def _interrupt(signum: int, frame: object) -> None:
    raise Signalled(signum)


@contextmanager
def signals_as_interrupts() -> Iterator[None]:
    """Signals that the user handles or ignores, as `nohup` does HUP, are left alone."""
    taken = []
    if threading.current_thread() is threading.main_thread():
        stops = (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1)
        taken = [signum for signum in stops if signal.getsignal(signum) == signal.SIG_DFL]
    for signum in taken:
        signal.signal(signum, _interrupt)
    try:
        yield
    finally:
        for signum in taken:
            signal.signal(signum, signal.SIG_DFL)
