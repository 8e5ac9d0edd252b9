"""Finding out which rows of an output file are still to be solved."""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np

from solvers.datasets import hashing
from solvers.datasets.blocks import RowSet, blocks, runs
from solvers.datasets.columns import Status
from solvers.datasets.header import Header
from solvers.datasets.instances import Instances
from solvers.datasets.merging import rebuild, refuse_mixing
from solvers.datasets.reader import Dataset
from solvers.datasets.suspects import warn
from solvers.runtime.errors import QuenchedError
from solvers.runtime.mpi import Comm, on_root, together


def pending_rows(path: Path, header: Header, instances: Instances, comm: Comm) -> RowSet:
    """Create or enlarge the dataset as needed, and return the instances that it lacks."""
    if on_root(comm, lambda: _prepare(path, header, instances)):
        return RowSet([header.rows])
    with together(comm):
        dataset = Dataset(path)
    with dataset:
        damaged = dataset.damaged(comm)
        return on_root(comm, lambda: _lacking(dataset, damaged))


def _lacking(dataset: Dataset, damaged: np.ndarray) -> RowSet:
    warn(dataset)
    if len(damaged):
        print(
            f"{dataset.path}: {len(damaged)} rows are corrupt and will be redone", file=sys.stderr
        )
    pending = dataset.status() == Status.PENDING
    pending[damaged] = True
    rows = dataset.header.first_row + np.flatnonzero(pending)
    return RowSet(stretch for _, stretch in runs(rows))


def _prepare(path: Path, header: Header, instances: Instances) -> bool:
    """Make the file fit `header`. Returns whether it is new."""
    if not path.exists():
        rebuild(path, header, [])
        return True
    with Dataset(path) as dataset:
        stored = dataset.header
        refuse_mixing(dataset, header)
        if stored.first_row < header.first_row or stored.rows.stop > header.rows.stop:
            raise QuenchedError(
                f"{path} holds rows {stored.first_row}:{stored.rows.stop}, more than the "
                f"{header.first_row}:{header.rows.stop} asked for, and is left as it is"
            )
        if not header.drawn:
            _refuse_other_inputs(dataset, instances)
    if stored.rows != header.rows or stored.limits != header.limits:
        rebuild(path, header, [path])
    return False


def _refuse_other_inputs(dataset: Dataset, instances: Instances) -> None:
    solved = dataset.status() != Status.PENDING
    solved[dataset.damaged()] = False
    first = dataset.header.first_row
    for rows in blocks(dataset.samples, dataset.header.row_bytes):
        given = hashing.fingerprints(instances.inputs(slice(first + rows.start, first + rows.stop)))
        if len(other := np.flatnonzero(solved[rows] & (given != dataset.fingerprints(rows)))):
            raise QuenchedError(
                f"{dataset.path} was made from other inputs and is left as it is: "
                f"row {first + rows.start + other[0]} differs"
            )
