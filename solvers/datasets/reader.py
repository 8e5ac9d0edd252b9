"""Reading a dataset, finished or not."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np

from solvers.datasets import hashing
from solvers.datasets.blocks import blocks
from solvers.datasets.columns import Column, Status, possible_columns
from solvers.datasets.hdf5 import keep_open
from solvers.datasets.header import FORMAT, FORMAT_VERSION, Header
from solvers.runtime.errors import QuenchedError
from solvers.runtime.mpi import Comm, Serial, together
from solvers.runtime.progress import heartbeat
from solvers.systems import Arrays
from solvers.systems.observables import OBSERVABLES

Rows: TypeAlias = slice | np.ndarray
ALL = slice(None)


class Dataset:
    """A dataset on disk. Rows are read on demand, and counted from the file's first.

    ``dataset["energy"]`` reads a whole input or label, or ``status``.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        file, self.close = keep_open(self.path, self)
        try:
            self.header = self._read_header(file)
        except (KeyError, OSError, RuntimeError, TypeError, ValueError) as error:
            raise QuenchedError(f"{self.path} is corrupt: {error}") from None
        self.system = self.header.system
        self.samples = self.header.samples
        self._verified = False

    def _read_header(self, file: Any) -> Header:
        if file.attrs.get("format") != FORMAT:
            raise QuenchedError(
                f"{self.path} is not a quenched dataset (`quenched import` makes one from arrays)"
            )
        if (found := file.attrs["format_version"]) > FORMAT_VERSION:
            raise QuenchedError(
                f"{self.path} has format version {found}, and this release reads up to "
                f"{FORMAT_VERSION}: upgrade quenched"
            )
        labels = dict(file["labels"])
        columns = {
            name: Column(data.shape[1:], data.dtype.str[1:]) for name, data in labels.items()
        }
        header = Header.from_attributes(dict(file.attrs), columns, len(file["status"]))
        self._arrays = {
            **{name: file["inputs"][name] for name in header.system.input_names},
            **labels,
            **{name: file[name] for name in ("status", "fingerprint", "checksum")},
        }
        if any(len(data) != header.samples for data in self._arrays.values()):
            raise ValueError("its arrays differ in length")
        return header

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getitem__(self, name: str) -> np.ndarray:
        return self.label(name)

    def __fspath__(self) -> str:
        return str(self.path)

    def label(self, name: str, rows: Rows = ALL) -> np.ndarray:
        """One label for a slice of rows, or for row numbers in any order."""
        if name not in self._arrays:
            flags = {
                "wavefunction": "--wavefunction",
                **{it: f"--observe {it}" for it in OBSERVABLES},
            }
            hint = f": solve it with {flags[name]}" if name in flags else ""
            raise QuenchedError(f"{self.path} has no {name} labels{hint}")
        if isinstance(rows, slice):
            return self._arrays[name][rows]
        wanted, order = np.unique(rows, return_inverse=True)
        if len(wanted) and wanted[-1] - wanted[0] < 4 * len(wanted):
            return self._arrays[name][wanted[0] : wanted[-1] + 1][rows - wanted[0]]
        return self._arrays[name][wanted][order]

    def inputs(self, rows: Rows = ALL) -> Arrays:
        return {name: self.label(name, rows) for name in self.system.input_names}

    def labels(self, rows: Rows = ALL) -> Arrays:
        return {name: self.label(name, rows) for name in self.header.columns}

    def status(self, rows: Rows = ALL) -> np.ndarray:
        return self.label("status", rows).view(np.uint8)

    def fingerprints(self, rows: Rows = ALL) -> np.ndarray:
        """A uint64 per solved instance, equal wherever the inputs are equal."""
        return self.label("fingerprint", rows)

    def counts(self) -> dict[Status, int]:
        tally = np.bincount(self.status(), minlength=len(Status))
        return {status: int(tally[status]) for status in Status}

    def unresolved_gaps(self) -> int:
        """How many rows have a gap below its own error, and so no ``log_gap``."""
        return int((self["gap_resolved"] == 0).sum()) if "gap_resolved" in self._arrays else 0

    @property
    def finished(self) -> bool:
        """Whether every row has at least its energy."""
        return bool(np.isin(self.status(), (Status.DONE, Status.DEGENERATE)).all())

    def damaged(self, comm: Comm = None) -> np.ndarray:
        """The rows that claim a result but fail their checksum. Ranks share the reading."""
        comm = comm or Serial()
        found = [np.empty(0, int)]
        with together(comm):
            for rows in blocks(self.samples, self.header.row_bytes)[comm.rank :: comm.size]:
                status = self.status(rows)
                if status.any():
                    instances = hashing.fingerprints(self.inputs(rows))
                    expected = hashing.checksums(instances, self.labels(rows), status)
                    wrong = expected != self.label("checksum", rows)
                    wrong |= instances != self.fingerprints(rows)
                    found.append(rows.start + np.flatnonzero(wrong & (status != Status.PENDING)))
                    heartbeat()
        return np.sort(comm.allreduce(np.concatenate(found), op=np.append))

    def require(self, *labels: str, comm: Comm = None) -> None:
        """Refuse a dataset in which any row lacks one of `labels` or is damaged.

        Using only the rows that are there would leave out the hard instances and bias the result.
        """
        for name in labels:
            self.label(name, slice(0, 0))
        counts = self.counts()
        problems = {
            Status.PENDING: "are not solved yet: finish it with the same `quenched solve`",
            Status.NOT_CONVERGED: "did not converge: solve it again with higher limits",
        }
        known = possible_columns(self.system)
        if undefined := sorted(name for name in labels if name in known and known[name].of_state):
            problems[Status.DEGENERATE] = f"are degenerate, so they have no {undefined[0]}"
        for status, problem in problems.items():
            if counts[status]:
                raise QuenchedError(
                    f"{self.path}: {counts[status]} of {self.samples} rows {problem}"
                )
        if "log_gap" in labels and (unresolved := self.unresolved_gaps()):
            raise QuenchedError(
                f"{self.path}: {unresolved} of {self.samples} rows have a gap below its own error, "
                "and so no log_gap: solve it with a smaller --observable-tolerance"
            )
        if not self._verified and len(damaged := self.damaged(comm)):
            raise QuenchedError(
                f"{self.path} is corrupt: {len(damaged)} rows fail their checksum, the first is "
                f"row {damaged[0]}. The `quenched solve` that made it redoes just those rows"
            )
        self._verified = True
