"""Which stored rows come from a solver that is now known to have been faulty."""

from __future__ import annotations

import glob
import sys
from pathlib import Path

import numpy as np

from solvers.datasets.blocks import blocks
from solvers.datasets.columns import Status
from solvers.datasets.header import REVISION
from solvers.datasets.reader import Dataset
from solvers.systems import LatticeSystem

ORIGINAL = ".before-mend"
"""Ends the name of the copy that a mend keeps, so that ``*.h5`` does not match it."""

SUSPECT_METHODS = ("dmrg", "qmc")
_STRONG_PULL = 8
"""A spin's Σ|J| over the field. The error bars of qmc failed from about 10 upwards."""


def suspect_rows(dataset: Dataset) -> np.ndarray:
    """The rows that 0.1.0 may have got wrong, unless they have been checked since."""
    header, system = dataset.header, dataset.system
    if header.revision >= REVISION or header.method not in SUSPECT_METHODS:
        return np.empty(0, int)
    suspect = dataset.status() != Status.PENDING
    if header.method == "qmc":
        assert isinstance(system, LatticeSystem)
        for rows in blocks(dataset.samples, header.row_bytes):
            with np.errstate(all="ignore"):  # a pending row holds arbitrary bytes
                terms = system.hamiltonian(dataset.inputs(rows))
                pull = np.zeros_like(terms.fields)
                for ends in terms.bonds.T:
                    np.add.at(pull.T, ends, abs(terms.couplings.T))
                suspect[rows] &= (pull > _STRONG_PULL * terms.fields).any(1)
    return np.flatnonzero(suspect)


def suspicion(dataset: Dataset) -> str | None:
    """What to tell a user who goes on with a dataset that has such rows."""
    if not (count := len(suspect_rows(dataset))):
        return None
    return (
        f"warning: {dataset.path} holds rows from the {dataset.header.method} of quenched 0.1.0, "
        f"and up to {count} may be wrong. `quenched check {dataset.path} --mend` solves them again"
    )


def warn(dataset: Dataset) -> None:
    if message := suspicion(dataset):
        print(message, file=sys.stderr)


def originals(path: Path) -> list[Path]:
    """The copies that mends have kept of a dataset."""
    return sorted(path.parent.glob(f"{glob.escape(path.name)}{ORIGINAL}*"))
