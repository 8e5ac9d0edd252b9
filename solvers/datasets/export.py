"""Writing plain arrays, such as predictions, as an HDF5 file."""

from __future__ import annotations

from pathlib import Path

import h5py

from solvers.systems import Arrays


def write_arrays(path: Path, arrays: Arrays) -> None:
    with h5py.File(path, "w") as file:
        file.update(arrays)
