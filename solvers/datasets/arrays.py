"""Named arrays in users' .npz, .npy, MATLAB and HDF5 files."""

from __future__ import annotations

import os
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from solvers.datasets.blocks import blocks
from solvers.datasets.hdf5 import keep_open
from solvers.datasets.header import FORMAT
from solvers.datasets.tables import Table, table_of
from solvers.runtime.errors import QuenchedError
from solvers.runtime.tables import names
from solvers.runtime.tables.grid import grid_of, read_grid
from solvers.runtime.tables.lines import split, text_lines

_HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf", ".jld2")
_COLUMN_MAJOR = (b"MATLAB", b"HDF5-based Julia")
"""How the HDF5 files start whose arrays lie on the disk with their axes reversed."""


class Named(dict[str, Any]):
    """All arrays of one source, under names in lower case."""

    def __init__(self, where: str, arrays: Iterable[tuple[str, Any]] = ()) -> None:
        self.where = where
        self.index: dict[str, np.ndarray] = {}
        """The arrays that number or name the instances. That of pandas may have the name ""."""
        self._row_keys: dict[str, tuple[str, np.ndarray]] = {}
        self.written: dict[str, str] = {}
        """The names as the source spells them."""
        self.bonds: Any = None
        """The bonds that the source says its arrays belong to."""
        self.is_dataset = self.is_table = False
        for name, values in arrays:
            self.add(name, values)

    def add(self, name: str, values: Any) -> None:
        if (key := str(name).lower()) in self:
            raise QuenchedError(f"{self.where} holds {key} twice")
        self[key] = self._without_axes(key, values)
        self.written.setdefault(key, str(name))

    def _without_axes(self, name: str, values: Any) -> Any:
        """pandas, xarray and HDF5 can name an array's axes and number its rows."""
        where, axes = f"{self.where}: {name}", getattr(values, "dims", ())
        axes = [names.plain(str(getattr(axis, "label", axis))) for axis in axes]
        if len(axes) > 1 and (names.is_place(axes[0]) or (axes[-1] and names.is_index(axes[-1]))):
            raise QuenchedError(
                f"{where} has the axes {', '.join(axes)}, but instances come first: transpose it"
            )
        if hasattr(values, "to_csv"):
            rows = values.index
        else:
            rows = (
                values.indexes.get(values.dims[0]) if axes and hasattr(values, "indexes") else None
            )
        if rows is not None:
            self._row_keys[name] = names.plain(str(rows.name or "")), np.asarray(rows)
        if hasattr(values, "to_csv") and values.ndim == 2:
            table = _frame(values.reset_index(drop=True), where)
            if table.columns or len(table.series) != 1:
                raise QuenchedError(
                    f"{where} must have one series of numbered columns, and no other"
                )
            return next(iter(table.series.values()))
        return values

    def listing(self) -> str:
        return ", ".join(self.written.get(name, name) for name in self) or "nothing"

    def take_index(self, count: int) -> None:
        """Move the arrays that tell `count` instances apart to `index`. A lone seed is a note."""
        own = [(name, *it) for name, it in self._row_keys.items() if len(it[1]) == count > 1]
        for name, index, keys in own:
            if not np.array_equal(keys, own[0][2]):
                raise QuenchedError(f"{self.where}: {own[0][0]} and {name} differ in their index")
            self.index[index] = keys.astype(float if keys.dtype.kind in "iuf" else str)
        for name in [name for name in self if names.is_index(name) and not names.is_place(name)]:
            keys = np.asarray(self[name][:] if getattr(self[name], "shape", ()) else self[name])
            keys = keys.ravel() if keys.shape == (count, 1) else keys
            whole = keys.dtype.kind in "iuf" and not (keys % 1).any()
            if keys.shape == (count,) and (whole or keys.dtype.kind in "OSU"):
                if len(np.unique(keys)) < count:
                    raise QuenchedError(f"{self.where}: {name} repeats a value, so it is no index")
                self.index[name] = keys.astype(float if whole else str)
                del self[name]
            elif whole and keys.size == 1:
                del self[name]


def named(source: Any, where: str, width: int | None = None) -> Named | Table:
    """All that a file, a dict, a data frame or one array holds. `width` is as for a table."""
    if isinstance(source, str | os.PathLike):
        arrays = _read_arrays(Path(source))
        return table_of(read_grid(Path(source), width == 1), width) if arrays is None else arrays
    # The names and the index of pandas count like a file's. One series of inputs is one instance.
    if hasattr(source, "to_csv") and (source.ndim == 2 or width == 1):
        return _frame(source, where)
    return Named(
        where, source.items() if isinstance(source, Mapping) else [(names.UNNAMED, source)]
    )


def _frame(frame: Any, where: str) -> Table:
    """A data frame or a series of pandas, whose header is known and so needs no finding."""
    if frame.ndim == 2 and frame.columns.dtype.kind == "f" and (np.diff(frame.columns) > 0).all():
        frame = frame.set_axis(range(frame.shape[1]), axis=1)  # the positions of a grid
    header, *rows = text_lines(frame.to_csv(na_rep="NaN").splitlines())
    if not rows:
        raise QuenchedError(f"{where} holds no rows")
    return table_of(grid_of(where, split(header, ","), rows, ","))


def is_dataset(path: Path) -> bool:
    arrays = _read_arrays(path) if path.suffix.lower() in _HDF5_SUFFIXES else None
    return arrays is not None and arrays.is_dataset


def _read_arrays(path: Path) -> Named | None:
    """The arrays of a file, or None for a text table. HDF5 and .npy arrays stay on the disk."""
    suffix, found = path.suffix.lower(), Named(str(path))
    if suffix not in (".npz", ".npy", ".mat", *_HDF5_SUFFIXES):
        return None
    try:
        with path.open("rb") as stream:
            start = stream.read(16)
        if suffix in _HDF5_SUFFIXES or (suffix == ".mat" and h5py.is_hdf5(path)):
            file, _ = keep_open(path, found)
            found.is_dataset = file.attrs.get("format") == FORMAT
            arrays = _hdf5_arrays(file, start.startswith(_COLUMN_MAJOR))
        elif suffix != ".mat":
            loaded = np.load(path, mmap_mode="r", allow_pickle=False)
            single = isinstance(loaded, np.ndarray)
            arrays = [(names.UNNAMED, loaded)] if single else _zipped_arrays(loaded)
        elif start.startswith(b"MATLAB"):
            arrays = _matlab_arrays(path)
        else:
            return None  # Octave, and MATLAB's save -ascii, write text under this suffix
        for name, values in arrays:
            found.add(name, values)
    except OSError as error:
        raise QuenchedError(f"cannot read {path}: {error.strerror or error}") from None
    except (EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error):
        raise QuenchedError(
            f"{path} is empty, truncated, or not a {path.suffix} file of plain numbers"
        ) from None
    return found


def _zipped_arrays(archive: Any) -> Iterable[tuple[str, Any]]:
    with archive:
        for name in archive:
            try:
                yield name, archive[name]
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                yield name, np.array(None)  # never unpickled, but refused under its name


def _hdf5_arrays(file: h5py.File, column_major: bool) -> Iterable[tuple[str, Any]]:
    """Those at the top and in the groups ``inputs`` and ``labels``. Another group is a name."""
    for name, item in file.items():
        if name in ("inputs", "labels") and isinstance(item, h5py.Group):
            yield from _hdf5_arrays(item, column_major)
        elif isinstance(item, h5py.Dataset) and (column_major or "MATLAB_class" in item.attrs):
            is_text = item.attrs.get("MATLAB_class") == b"char"
            yield name, np.array("text") if is_text else _as_saved(_Transposed(item))
        elif name not in ("#refs#", "#subsystem#", "_types"):  # the writers' own records
            yield name, item


def _matlab_arrays(path: Path) -> Iterable[tuple[str, Any]]:
    from scipy.io import matlab

    try:
        arrays: Mapping[str, Any] = matlab.loadmat(path)
    except (matlab.MatReadError, IndexError, NotImplementedError, TypeError) as error:
        raise ValueError from error
    return [(name, _as_saved(it)) for name, it in arrays.items() if not name.startswith("__")]


def _as_saved(values: Any) -> Any:
    """MATLAB gives a vector two axes, and a row and a column mean the same to its users."""
    is_vector = len(values.shape) == 2 and 1 in values.shape
    return np.ravel(values[:]) if is_vector else values


class _Transposed:
    """An HDF5 array with its axes reversed, read a slice of rows at a time."""

    def __init__(self, data: h5py.Dataset) -> None:
        self._data = data
        self.shape, self.dtype = data.shape[::-1], data.dtype
        self.ndim, self.size = data.ndim, data.size

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self._data[..., rows].T


def numeric(values: Any, where: str) -> Any:
    """`values` as something with a shape and real numbers, all of them finite."""
    if isinstance(values, h5py.Group):
        raise QuenchedError(f"{where} must be an array, not a group or a structure")
    if np.ma.is_masked(values):
        values = values.astype(float).filled(np.nan)
    if not isinstance(values, h5py.Dataset | _Transposed):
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
