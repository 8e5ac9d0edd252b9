"""Sorting the columns of a table, with one instance per row, into its index and named arrays."""

from __future__ import annotations

import string
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from solvers.runtime.errors import QuenchedError
from solvers.runtime.tables import names
from solvers.runtime.tables.grid import Grid
from solvers.runtime.tables.lines import is_integer

_ONE_PER_ROW = "a table must hold one instance per row, and one site or bond per column"
_LONG_RAMP = 11
"""Values that rise evenly. Fewer may well be an instance typed by hand."""


@dataclass(frozen=True)
class Table:
    """Every column of a table, in one of three places."""

    where: str
    series: dict[str, np.ndarray]
    """Columns such as J0, J1, ... by their plain stem, in the order of their numbers."""
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    """Single columns, by their names as written."""
    index: dict[str, np.ndarray] = field(default_factory=dict)
    """The columns that number or name the instances, by their plain names."""


def table_of(grid: Grid, width: int | None = None) -> Table:
    """`width`, if known, settles whether a first column of integers is an index."""
    where = grid.where
    if not grid.names:
        skip = int(_starts_with_index(grid, width))
        values = grid.finite(list(range(skip, grid.values.shape[1])))
        _refuse_positions(where, values)
        return Table(
            where, {grid.caption: values}, index={"index": _index(grid, 0)} if skip else {}
        )
    plain = _plain_names(grid.names)
    index, columns = {}, {}
    places: dict[str, dict[int, int]] = defaultdict(dict)
    seen = set()
    for name, written in zip(plain, grid.names, strict=True):
        if name in seen:
            raise QuenchedError(f"{where} has two columns named {written!r}")
        seen.add(name)
        stem = "" if names.is_index(name) else (names.numbered(name) or ("",))[0]
        if names.is_place(name) or (len(stem) > 1 and names.is_index(stem)):
            raise QuenchedError(f"{where} has the column {written!r}, but {_ONE_PER_ROW}")
    for column, name in enumerate(plain):
        counts = not column and names.is_counter(name) and _numbers_rows(grid.values[:, 0])
        if names.is_index(name) or counts:
            index[name] = _index(grid, column)
        # E0 and E1 are two levels, and no series.
        elif (parts := names.numbered(name)) and names.label_meant(parts[0]) != "energy":
            places[parts[0]][column] = parts[1]
        else:
            columns[grid.names[column]] = grid.finite([column])[:, 0]
    series = {}
    for stem, found in places.items():
        if (np.diff(sorted(found.values())) != 1).any():
            raise QuenchedError(f"{where}: the numbers of the {stem!r} columns skip or repeat")
        series[stem or grid.caption] = grid.finite(sorted(found, key=found.__getitem__))
    return Table(where, series, columns, index)


def _plain_names(header: list[str]) -> list[str]:
    """The plain names of a header, with Ja, Jb, Jc, ... as j0, j1, j2, ..."""
    plain = [names.plain(name) for name in header]
    for start, name in enumerate(header):
        if name[-1:] in ("a", "A"):
            letters = string.ascii_lowercase if name[-1] == "a" else string.ascii_uppercase
            run = zip(header[start:], letters, strict=False)
            length = [*(cell == name[:-1] + letter for cell, letter in run), False].index(False)
            if length > 2:
                stem = names.plain(name[:-1])
                plain[start : start + length] = [f"{stem}{step}" for step in range(length)]
    return plain


def _index(grid: Grid, column: int) -> np.ndarray:
    """A column that must tell the instances apart, by whole numbers or by names."""
    where = f"{grid.where}, column {grid.margin + column + 1}"
    if grid.names:
        where += f" ({grid.names[column]!r})" if grid.names[column] else ", which has no name,"
    keys = grid.values[:, column]
    if np.isnan(keys).all():
        keys = np.array(grid.text(column))
        stems = {(names.numbered(names.plain(key)) or (key,))[0] for key in keys[:3]}
        if any(names.is_place(stem) or names.inputs_meant(stem) for stem in stems):
            raise QuenchedError(f"{where} names rows like {str(keys[0])!r}, but {_ONE_PER_ROW}")
    elif (grid.finite([column]) % 1).any():
        raise QuenchedError(
            f"{where} holds fractions, so it is no index: name or remove it. "
            "If the header is a title, start it with #"
        )
    # The nameless index of pandas starts again in each of several frames that were joined.
    if len(np.unique(keys)) < len(keys) and (not grid.names or grid.names[column]):
        raise QuenchedError(f"{where} repeats a value, so it is no index: {_ONE_PER_ROW}")
    return keys


def _starts_with_index(grid: Grid, width: int | None) -> bool:
    """Whether the first column of a table without a header numbers the rows."""
    values = grid.values
    if values.shape[1] in (1, width) or not np.isfinite(values).all():
        return False
    column, rest, fraction = values[:, 0], values[:, 1:], values % 1 > 0
    counting = column[0] in (0, 1) and bool((np.diff(column) == 1).all())
    shuffled = _numbers_rows(column)
    if width is not None:
        return width == rest.shape[1] and shuffled
    stands_out = counting and fraction.any() and all(map(is_integer, grid.text(0)))
    if stands_out and (rest != rest[0]).any():
        return True
    doubts = {
        1: stands_out or (shuffled and len(column) > 1) or _is_apart(column, fraction[:, -1]),
        values.shape[1]: _is_apart(values[:, -1], fraction[:, :-1]),
    }
    for place in filter(doubts.get, doubts):
        raise QuenchedError(
            f"{grid.where}, column {place} could be row numbers or an input: add a header such as "
            "index,x0,x1,... or x0,x1,..., or give the size"
        )
    return False


def _numbers_rows(column: np.ndarray) -> bool:
    """Whether it holds 0, 1, 2, ... or 1, 2, 3, ..., in any order."""
    return column.min() in (0, 1) and bool((np.diff(np.sort(column)) == 1).all())


def _refuse_positions(where: str, values: np.ndarray) -> None:
    """The positions of a grid, written above the potentials, would pass for one of them."""
    if len(values) < 2 or values.shape[1] < _LONG_RAMP:
        return
    first, second = np.diff(values[:2])
    if first.min() > first.max() / 2 > 0 > second.min():  # rounding makes the steps uneven
        raise QuenchedError(
            f"{where}: the first row rises evenly, so it could be positions or an instance. "
            "Remove it, or put a header such as x0,x1,... above it if it is an instance"
        )


def _is_apart(column: np.ndarray, others_are_fractions: np.ndarray) -> bool:
    """Whether a column holds several counts, in a table that is otherwise of fractions."""
    several = np.ptp(column) > 0 and (len(column) > 2 or column.min() > 1)
    counts = several and column.min() >= 0 and not (column % 1).any()
    return bool(counts and others_are_fractions.all())
