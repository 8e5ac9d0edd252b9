"""Finding the header, the index column and the numbers of a table with one instance per row."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from solvers.datasets.cells import (
    Line,
    is_integer,
    number,
    numbers,
    read_lines,
    separator_of,
    split,
)
from solvers.runtime.errors import QuenchedError

_NUMBERED = re.compile(r"(.*?)[\s_\[({.-]*(\d+)[\])}]?(\D*)")
_LONE_NUMBER = re.compile(r"\s*[-+−]?\d+,\d+([eE][-+]?\d+)?\s*")
_MISTYPED_NUMBER = re.compile(r"[-+.\d]+\w?[-+.\d]*")
_INDEX_NAMES = {"", "index", "unnamed: 0", "id", "i", "row", "instance", "sample"}


@dataclass(frozen=True)
class Table:
    """The finite numbers of a table, and its column names in lower case if it has a header."""

    path: Path
    values: np.ndarray
    names: list[str]

    def series(self) -> dict[str, np.ndarray]:
        """Columns named like J0, J1, ... by their stem, in the order of their numbers.

        Empty if the names follow no such pattern.
        """
        places: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for column, name in enumerate(self.names):
            if match := _NUMBERED.fullmatch(name):
                places[match[1] + match[3].strip()].append((int(match[2]), column))
        if 2 * sum(map(len, places.values())) <= len(self.names):
            return {}
        for name in self.names:
            if not _NUMBERED.fullmatch(name):
                raise QuenchedError(
                    f"{self.path}: column {name!r} is not one of the numbered inputs"
                )
        series = {}
        for stem, found in places.items():
            sites, columns = zip(*sorted(found), strict=True)
            if (np.diff(sites) != 1).any():
                raise QuenchedError(
                    f"{self.path}: the numbers of the {stem} columns skip or repeat"
                )
            series[stem] = self.values[:, list(columns)]
        return series


def read_table(path: Path, width: int | None = None) -> Table:
    """Read a table. `width`, if known, settles whether a first column of integers is an index."""
    lines = read_lines(path)
    data = [line for line in lines if not line.comment]
    if not data:
        raise QuenchedError(f"{path} holds no numbers")
    # The middle of the file is clear of titles and footers.
    separator = separator_of(data[(len(data) + 1) // 2 if len(data) > 1 else 0].text)
    if width == 1 and all(_LONE_NUMBER.fullmatch(it.text) for it in data if "," in it.text):
        separator = separator_of(data[-1].text.replace(",", "."))
    header, data = _take_header(path, lines, data, separator)
    firsts, values = _read_rows(path, data, separator)
    margin = _margin(data, separator)
    names = [cell.strip().lower() for cell in header[margin:]]
    if len(names) == values.shape[1] - 1 and not any(map(_is_fraction, firsts)):
        names.insert(0, "")  # R and pandas can leave the index without a header cell
    if names and len(names) != values.shape[1]:
        raise QuenchedError(
            f"{path}, row {data[0].number}: {values.shape[1]} columns "
            f"under a header of {len(names)}"
        )
    skip = int(_has_index(path, firsts, values, names, width))
    if not np.isfinite(values[:, skip:]).all():
        row, column = np.argwhere(~np.isfinite(values[:, skip:]))[0]
        column += skip + margin
        cell = split(data[row], separator)[column].strip()
        raise QuenchedError(
            f"{path}, row {data[row].number}, column {column + 1}: {cell!r} is not a finite number"
        )
    return Table(path, values[:, skip:], names[skip:])


def _take_header(
    path: Path, lines: list[Line], data: list[Line], separator: str | None
) -> tuple[list[str], list[Line]]:
    """The header's cells, if there is one, and the lines of numbers below it."""
    width = len(split(data[-1], separator))
    start = 0
    while start < len(data) and _is_text(split(data[start], separator), width):
        start += 1
    if start == len(data):
        raise QuenchedError(f"{path} holds no row of numbers")
    first = split(data[start], separator)
    if start + 1 < len(data) and _counts(first) and (start == 0 or len(first) > 1):
        # pandas numbers the columns of a bare array.
        below = (cell for line in data[start + 1 :] for cell in split(line, separator))
        if all(map(is_integer, below)):
            raise QuenchedError(
                f"{path}, row {data[start].number} could be column numbers or an instance: "
                "name the columns, or write the instance with decimal points"
            )
        return first, data[start + 1 :]
    for line in reversed([line for line in lines if line.number < data[start].number]):
        for cells in split(line, separator), line.text.replace(",", " ").split():
            numbered = sum(bool(_NUMBERED.fullmatch(cell.strip())) for cell in cells)
            is_series = numbered > max(2, len(cells) - 2) and not any(map(_is_fraction, cells))
            is_names = len(cells) == len(first) and not any(map(_is_fraction, cells))
            if (is_series and (is_names or not line.comment)) or (is_names and _are_names(cells)):
                return cells, data[start:]
    return [], data[start:]


def _are_names(cells: list[str]) -> bool:
    """Whether words stand for columns. A title can have as many words as the table has columns."""
    return any(re.search(r"energy|^index$|^e$", cell.strip().lower()) for cell in cells) or (
        not cells[0].strip() and len(cells) > 1 and bool(cells[1].strip())
    )


def _is_text(cells: list[str], width: int) -> bool:
    """Whether a leading line is a title or header. A row of numbers with a typo is neither."""
    filled = [cell for cell in cells if cell.strip()]
    words = sum(number(cell) is None for cell in filled)
    if number(cells[0]) is None and len(cells) > 1 and _counts(cells[1:]):
        return True
    if number(filled[0]) is not None or _MISTYPED_NUMBER.fullmatch(filled[0].strip()):
        return words > len(filled) / 2 > 1
    prose = words > 1 and not any(map(_is_fraction, filled))
    return len(cells) != width or words == len(filled) or prose


def _counts(cells: list[str]) -> bool:
    """Whether the cells are the integers 0, 1, 2, ... or 1, 2, 3, ..."""
    found = [cell.strip() for cell in cells]
    return any(found == [str(first + step) for step in range(len(found))] for first in (0, 1))


def _is_fraction(cell: str) -> bool:
    return number(cell) is not None and not is_integer(cell)


def _margin(data: list[Line], separator: str | None) -> int:
    """The number of empty columns to the left of a table that starts inside a spreadsheet."""
    if len(data) == 1 or split(data[0], separator)[0].strip():
        return 0
    rows = (split(line, separator) for line in data)
    return min(next(i for i, cell in enumerate(cells) if cell.strip()) for cells in rows)


def _read_rows(path: Path, data: list[Line], separator: str | None) -> tuple[list[str], np.ndarray]:
    """The first cell of each row as it is written, and all cells as numbers."""
    margin = _margin(data, separator)
    width = len(split(data[0], separator))
    firsts, values = [], np.empty((len(data), width - margin))
    marks: dict[str, int] = {}
    for row, line in enumerate(data):
        cells = split(line, separator)
        if len(cells) != width:
            raise QuenchedError(
                f"{path}, row {line.number}, column {min(len(cells), width) + 1}: this row has "
                f"{len(cells)} columns and row {data[0].number} has {width}"
            )
        firsts.append(cells[margin].strip())
        values[row] = numbers(cells[margin:])
        text = "".join(cells[margin + 1 :] or cells)
        marks.update({mark: line.number for mark in ".," if mark in text and mark not in marks})
    if len(marks) == 2:
        raise QuenchedError(
            f"{path} has decimal points (row {marks['.']}) and commas inside numbers "
            f"(row {marks[',']}): use one decimal mark and no thousands separator"
        )
    return firsts, values


def _has_index(
    path: Path, firsts: list[str], values: np.ndarray, names: list[str], width: int | None
) -> bool:
    """Whether the first column numbers or names the rows."""
    column, rest = values[:, 0], values[:, 1:]
    whole = bool((column == np.round(column)).all())
    if not rest.size:
        return False
    if names:
        words = all(cell and number(cell) is None for cell in firsts)
        unnumbered = not _NUMBERED.fullmatch(names[0]) and bool(_NUMBERED.fullmatch(names[1]))
        return (whole or words) and (names[0] in _INDEX_NAMES or unnumbered)
    if not whole or len(set(column)) < len(column):
        return False
    counting = column[0] in (0, 1) and bool((np.diff(column) == 1).all())
    stands_out = all(map(is_integer, firsts)) and bool((rest != np.round(rest)).any())
    if width is not None:
        return rest.shape[1] == width and (counting or (stands_out and len(column) > 1))
    if counting and stands_out and (rest != rest[0]).any():
        return True
    if (counting and len(column) > 1) or (stands_out and (counting or len(column) > 2)):
        raise QuenchedError(
            f"{path}, column 1 could be row numbers or the first input: add a header such as "
            "index,x0,x1,... or x0,x1,..., or give the size"
        )
    return False
