"""Named arrays in users' .npz, .npy and HDF5 files."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from solvers.datasets.blocks import blocks
from solvers.datasets.hdf5 import keep_open
from solvers.runtime.errors import QuenchedError

UNNAMED = "arr_0"
"""The name of the one array of an .npy file, and numpy's own for a nameless one in an .npz."""

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
ARRAY_SUFFIXES = (".npz", ".npy", *HDF5_SUFFIXES)


class ArrayFile(dict[str, Any]):
    """Those of a file's arrays that have one of `names`, in any letter case, or no name.

    HDF5 and .npy arrays stay on the disk until they are sliced. In HDF5 they may stand at the
    top or in `group`.
    """

    def __init__(self, path: Path, names: Iterable[str], group: str) -> None:
        self.path = path
        wanted = {*names, UNNAMED}
        self.attributes: Mapping[str, Any] = {}
        try:
            stored = self._open(path, group)
            self.all_names = list(stored)
            self.update({name.lower(): stored[name] for name in stored if name.lower() in wanted})
        except OSError as error:
            raise QuenchedError(f"cannot read {path}: {error.strerror or error}") from None
        except (EOFError, ValueError, zipfile.BadZipFile, zlib.error):
            raise QuenchedError(
                f"{path} is empty, truncated, or not a {path.suffix} file of plain numbers"
            ) from None

    def _open(self, path: Path, group: str) -> Mapping[str, Any]:
        if path.suffix.lower() in HDF5_SUFFIXES:
            file, _ = keep_open(path, self)
            self.attributes = file.attrs
            found = {**file, **(file[group] if isinstance(file.get(group), h5py.Group) else {})}
            return {name: data for name, data in found.items() if isinstance(data, h5py.Dataset)}
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        return {UNNAMED: loaded} if isinstance(loaded, np.ndarray) else loaded


def numeric(values: Any, where: str) -> Any:
    """`values` as something with a shape and real numbers, all of them finite."""
    if not isinstance(values, h5py.Dataset):
        try:
            values = np.asarray(values)
        except ValueError:
            raise QuenchedError(f"{where} has rows of different lengths") from None
    if values.dtype.kind not in "fiu":
        raise QuenchedError(f"{where} must hold real numbers, not {values.dtype}")
    if not values.shape or not values.size:
        raise QuenchedError(f"{where} holds no rows: its shape is {values.shape}")
    for rows in blocks(len(values), 8 * values.size // len(values)):
        block = values[rows]
        if not np.isfinite(block).all():
            row, *rest = position = np.argwhere(~np.isfinite(block))[0]
            column = f", column {', '.join(map(str, rest))}" if rest else ""
            raise QuenchedError(
                f"{where}, row {rows.start + row}{column} (counting from 0) "
                f"is {block[tuple(position)]}"
            )
    return values
