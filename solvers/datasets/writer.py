"""Writing a dataset so that a kill at any moment leaves a file that opens.

The file is created whole, with contiguous arrays, and renamed into place. After that only raw
rows are written and no metadata changes. A row counts once its status and checksum are there.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from solvers.datasets import hashing
from solvers.datasets.blocks import blocks, runs
from solvers.datasets.columns import Column, Status, blank_rows
from solvers.datasets.header import Header
from solvers.runtime.errors import QuenchedError
from solvers.runtime.files import replacing, sync
from solvers.runtime.memory import describe
from solvers.runtime.mpi import Comm, Serial, aborting
from solvers.systems import Arrays, LatticeSystem

_STATUS_TYPE = h5py.enum_dtype({status.name.lower(): int(status) for status in Status}, "u1")


class Writer:
    """Puts rows into an open dataset. Each rank writes its own, without waiting for the others."""

    def __init__(self, file: h5py.File) -> None:
        self._file = file
        # Asking for the driver is collective under MPI-IO, so it happens here and only here.
        self._buffered = file.driver != "mpio"
        self._inputs, self._labels = dict(file["inputs"]), dict(file["labels"])
        self._marks = {name: file[name] for name in ("fingerprint", "checksum", "status")}

    def write(self, rows: np.ndarray, inputs: Arrays, labels: Arrays, status: np.ndarray) -> None:
        """Store the file's rows `rows`, which must be in increasing order.

        A diagnostic that only another release's method gives is left blank.
        """
        absent = {
            name: Column(data.shape[1:], data.dtype.str)
            for name, data in self._labels.items()
            if name not in labels
        }
        labels = {**blank_rows(absent, len(rows)), **labels} if absent else labels
        labels = {name: np.asarray(labels[name], data.dtype) for name, data in self._labels.items()}
        status = np.asarray(status, np.uint8)
        instances = hashing.fingerprints(inputs)
        marks = {
            "fingerprint": instances,
            "checksum": hashing.checksums(instances, labels, status),
            "status": status,
        }
        stretches = list(runs(rows))
        for arrays, values in (self._inputs, inputs), (self._labels, labels), (self._marks, marks):
            for name, data in arrays.items():
                for here, there in stretches:
                    data[there] = values[name][here]
            # The serial driver buffers small writes. MPI-IO does not, and its flush is collective.
            if self._buffered:
                self._file.flush()

    def mark_revision(self, revision: int) -> None:
        """This changes metadata, so it is only for a draft."""
        self._file.attrs["revision"] = revision


def check_parallel(comm: Comm) -> None:
    if comm.size > 1 and not h5py.get_config().mpi:
        raise QuenchedError(
            f"writing from {comm.size} ranks needs h5py built with MPI: use `make setup`, "
            "see docs/installation.md, or run on one rank"
        )


@contextmanager
def writing(path: Path, comm: Comm) -> Iterator[Writer]:
    """Open an existing dataset on all ranks. An exception in the block aborts a parallel job."""
    access = {"driver": "mpio", "comm": comm} if comm.size > 1 else {"locking": False}
    # Closing is collective, so a failed rank must abort before it gets there.
    with h5py.File(path, "r+", **access) as file, aborting(comm):
        yield Writer(file)
    sync(path)


@contextmanager
def creating(path: Path, header: Header) -> Iterator[Writer]:
    """Make a dataset of pending rows, which replaces `path` once the block has succeeded."""
    with replacing(path) as draft:
        draft.unlink(missing_ok=True)
        needed, free = header.samples * header.row_bytes, shutil.disk_usage(draft.parent).free
        try:
            if needed > free:
                raise OSError(f"the disk is full, with {describe(free)} free")
            _allocate(draft, header)
        except (OSError, RuntimeError) as error:
            raise QuenchedError(f"cannot reserve {describe(needed)} for {path}: {error}") from None
        with writing(draft, Serial()) as writer:
            yield writer


def _allocate(path: Path, header: Header) -> None:
    arrays = {
        "status": ((), _STATUS_TYPE),
        "checksum": ((), "u8"),
        "fingerprint": ((), "u8"),
        **{f"labels/{name}": (it.shape, it.dtype) for name, it in header.columns.items()},
        **{f"inputs/{name}": (shape, "f8") for name, shape in header.system.input_shapes.items()},
    }
    with h5py.File(path, "w", locking=False) as file:
        file.attrs.update(header.attributes())
        if isinstance(header.system, LatticeSystem):
            file["bonds"] = header.system.lattice.compact_bonds()
        for name, (shape, dtype) in arrays.items():
            layout = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            layout.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            file.create_dataset(
                name, (header.samples, *shape), dtype, dcpl=layout, fill_time="never"
            )
    if hasattr(os, "posix_fallocate"):
        with path.open("r+b") as stream:
            os.posix_fallocate(stream.fileno(), 0, path.stat().st_size)
    with h5py.File(path, "r+", locking=False) as file:
        _fill(file["status"], Column(dtype="u1"), Status.PENDING)
        for name, column in header.columns.items():
            _fill(file["labels"][name], column, column.blank)


def _fill(data: h5py.Dataset, column: Column, value: float) -> None:
    for rows in blocks(len(data), column.nbytes):
        data[rows] = np.full((rows.stop - rows.start, *column.shape), value, column.dtype)
