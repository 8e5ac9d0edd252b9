"""Running one instance to its end, with checkpoints on the way."""

from __future__ import annotations

import itertools
import json
import time
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from solvers.method import Batch
from solvers.qmc.method import Qmc
from solvers.qmc.ring import Ring
from solvers.qmc.run import Run
from solvers.runtime.errors import QuenchedError
from solvers.runtime.files import replacing
from solvers.runtime.mpi import Comm, on_root
from solvers.runtime.progress import heartbeat
from solvers.runtime.signals import Interrupted, stop_requested

CHECKPOINT_SECONDS = 60.0
_FORMAT_VERSION = 1
_STEPS_PER_CHECK = 8
_LARGEST_COUPLING = 1e3


def solve_instance(method: Qmc, batch: Batch, index: int, comm: Comm) -> dict[str, float]:
    """The labels of the batch's instance `index`. Collective."""
    system, seeds, path = method.system, batch.seed_sequence(index), batch.checkpoint(index)
    couplings = system.bond_couplings(batch.inputs)[index]
    if (largest := abs(couplings).max() / system.field) > _LARGEST_COUPLING:
        raise QuenchedError(
            f"row {batch.rows[index]} has a coupling of {largest:.3g} times the field, "
            f"and qmc takes at most {_LARGEST_COUPLING:g}"
        )
    run = Run(
        method, Ring.of(system.bonds, couplings, system.field), comm, np.random.default_rng(seeds)
    )
    settings = method.model_dump(mode="json", exclude=set(method.limits))
    identity = json.dumps([_FORMAT_VERSION, settings, seeds.entropy])
    if path and (saved := on_root(comm, lambda: _read(path, identity))):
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
        if path and (stop or due):
            _write(comm, path, {"identity": identity, **run.snapshot()})
            saved_at = time.monotonic()
        if stop:
            raise Interrupted
    return run.labels or {}


def _write(comm: Comm, path: Path, arrays: dict[str, Any]) -> None:
    def write() -> None:
        with replacing(path) as temporary:
            np.savez(temporary, **arrays)

    on_root(comm, write)


def _read(path: Path, identity: str) -> dict[str, np.ndarray] | None:
    """A checkpoint that is damaged, or of another calculation, only costs a fresh start."""
    try:
        with path.open("rb") as file, np.load(file) as archive:
            return dict(archive) if archive["identity"] == identity else None
    except (FileNotFoundError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
        return None
