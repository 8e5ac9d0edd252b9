"""All the descents that one instance takes, kept together in one checkpoint."""

import time

import numpy as np

from solvers.dmrg.descent import Descent, Limits
from solvers.dmrg.mpo import Mpo
from solvers.dmrg.schedules import Schedule
from solvers.dmrg.terms import Terms
from solvers.runtime.checkpoint import CHECKPOINT_SECONDS, Checkpoint
from solvers.runtime.progress import heartbeat
from solvers.runtime.signals import Interrupted, stop_requested


class Descents:
    """A solver decides by its descents alone, so with them restored it goes on where it was."""

    def __init__(self, limits: Limits, checkpoint: Checkpoint) -> None:
        self._limits, self._checkpoint = limits, checkpoint
        self._descents: dict[str, Descent] = {}
        self._saved, self._saved_at = checkpoint.load() or {}, time.monotonic()
        self._saved.pop("identity", None)

    def annealed(self, name: str, terms: Terms, order: np.ndarray, schedule: Schedule) -> Descent:
        """The descent of this name, which is started if it is new."""
        if name not in self._descents:
            keys = [key for key in self._saved if key.startswith(f"{name}: ")]
            saved = {key.partition(": ")[2]: self._saved.pop(key) for key in keys}
            self._descents[name] = Descent(Mpo(terms, order), schedule, self._limits, saved)
        descent = self._descents[name]
        while descent.annealing:
            self.before_sweep()
            descent.anneal()
        return descent

    def before_sweep(self) -> None:
        """Save if that is due, and stop if that was asked for."""
        stop = stop_requested()
        if stop or time.monotonic() - self._saved_at > CHECKPOINT_SECONDS:
            arrays = {
                f"{name}: {key}": values
                for name, descent in self._descents.items()
                for key, values in descent.snapshot().items()
            }
            self._checkpoint.save(self._saved | arrays)
            self._saved_at = time.monotonic()
        if stop:
            raise Interrupted
        heartbeat()
