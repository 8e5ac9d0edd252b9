"""Running instances to their end, with checkpoints on the way."""

from __future__ import annotations

import itertools
import time
from functools import partial

import numpy as np

from solvers.method import Status
from solvers.qmc.graph import Graph
from solvers.qmc.run import Run
from solvers.qmc.settings import LARGEST_COUPLING, GaveUp, Settings
from solvers.runtime.checkpoint import CHECKPOINT_SECONDS, Checkpoint
from solvers.runtime.mpi import Comm, on_root
from solvers.runtime.progress import heartbeat
from solvers.runtime.signals import Interrupted, stop_requested
from solvers.systems.terms import Hamiltonian

_STEPS_PER_CHECK = 8


def solve_instance(
    hamiltonian: Hamiltonian,
    settings: Settings,
    seeds: np.random.SeedSequence,
    checkpoint: Checkpoint,
    comm: Comm,
) -> dict[str, float]:
    """The labels of one instance with a uniform field, or `GaveUp`. Collective."""
    field = float(hamiltonian.fields[0])
    couplings = hamiltonian.couplings / field
    if (largest := np.abs(couplings).max(initial=0)) > LARGEST_COUPLING:
        raise GaveUp(
            f"it has a coupling of {largest:.3g} times the field, and qmc takes at most "
            f"{LARGEST_COUPLING:g}: use another method"
        )
    graph = Graph.of(hamiltonian.sites, hamiltonian.bonds, couplings)
    run = Run(settings, graph, comm, np.random.default_rng(seeds))
    if saved := on_root(comm, checkpoint.load):
        run.restore(saved)

    saved_at = time.monotonic()
    for step in itertools.count(1):
        run.step()
        if run.result:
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
    assert run.result
    return {
        "status": Status.DONE,
        "energy": run.result.energy * field,
        "energy_error": run.result.error * field,
        "autocorrelation_time": run.result.autocorrelation_time / field,
        "local_energy_variance": run.result.variance * field**2,
        "population_bias": run.result.population_bias * field,
        "walkers": len(run.population),
    }
