"""Running one instance to its end, with checkpoints on the way."""

from __future__ import annotations

import itertools
import time
from functools import partial

import numpy as np

from solvers.method import Batch
from solvers.qmc.method import Qmc
from solvers.qmc.ring import Ring
from solvers.qmc.run import Run
from solvers.runtime.checkpoint import CHECKPOINT_SECONDS
from solvers.runtime.errors import QuenchedError
from solvers.runtime.mpi import Comm, on_root
from solvers.runtime.progress import heartbeat
from solvers.runtime.signals import Interrupted, stop_requested

_STEPS_PER_CHECK = 8
_LARGEST_COUPLING = 1e3


def solve_instance(method: Qmc, batch: Batch, index: int, comm: Comm) -> dict[str, float]:
    """The labels of the batch's instance `index`. Collective."""
    system, seeds = method.system, batch.seed_sequence(index)
    couplings = system.bond_couplings(batch.inputs)[index]
    if (largest := abs(couplings).max() / system.field) > _LARGEST_COUPLING:
        raise QuenchedError(
            f"row {batch.rows[index]} has a coupling of {largest:.3g} times the field, "
            f"and qmc takes at most {_LARGEST_COUPLING:g}"
        )
    run = Run(
        method, Ring.of(system.bonds, couplings, system.field), comm, np.random.default_rng(seeds)
    )
    checkpoint = batch.checkpoint(index, method)
    if saved := on_root(comm, checkpoint.load):
        run.restore(saved)

    saved_at = time.monotonic()
    for step in itertools.count(1):
        run.step()
        if run.labels:
            break
        if step % _STEPS_PER_CHECK:
            continue
        heartbeat()
        due = time.monotonic() - saved_at > CHECKPOINT_SECONDS
        stop, due = map(any, zip(*comm.allgather((stop_requested(), due)), strict=True))
        if checkpoint.path and (stop or due):
            on_root(comm, partial(checkpoint.save, run.snapshot()))
            saved_at = time.monotonic()
        if stop:
            raise Interrupted
    return run.labels or {}
