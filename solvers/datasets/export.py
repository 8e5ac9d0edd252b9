"""Writing plain arrays, such as predictions, as an HDF5 file."""

from __future__ import annotations

import io
from pathlib import Path

import h5py

from solvers.systems import Arrays


def write_arrays(path: Path, arrays: Arrays) -> None:
    """HDF5 writes only to memory: a file that it fails to close crashes the process at its exit."""
    image = io.BytesIO()
    with h5py.File(image, "w") as file:
        file.update(arrays)
    path.write_bytes(image.getbuffer())
