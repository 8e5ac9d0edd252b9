"""Telling a text table's titles, header and rows apart.

A line is left out only if it is prose. One that could be a row or a header is taken as such, so
that it is either understood or refused.
"""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from solvers.runtime.errors import QuenchedError
from solvers.runtime.tables import names
from solvers.runtime.tables.lines import (
    Line,
    is_integer,
    number,
    numbers,
    read_lines,
    separator_of,
    split,
)

_WORD = re.compile(r"\W*[^\W\d]|\d{1,4}([-/.])\d\d?\1\d{2,4}\b|\d+\w* .*[a-z]{3}")
"""How a title's cell can start: with a letter, a date, or a count of something."""
_NO_VALUE = re.compile(r"<?(n/?a|nan|inf|null|none|nil|missing|failed|err(or)?)\W*|#\S+", re.I)
_PROSE = re.compile(
    r"(^|\s)(of|for|the|per|with|and|from|in|at|by|on|to|are|is|\d+)\s|=|:(\s|$)|\s\d+$"
)
_UNIT = re.compile(r"\s[(\[][^\W\d][^()\[\]]*[)\]]")
_FAILURE = re.compile(r"(error|failed|failure)\s*[:!]", re.I)
_HEADER_LEAD = re.compile(r"\s*(columns?|cols|header|format)\s*[:=]", re.I)
_LONE_NUMBER = re.compile(r"\s*[-+−]?\d+,\d+([eE][-+]?\d+)?\s*")


@dataclass(frozen=True)
class Grid:
    """All of a table's columns, with NaN for each cell that is no number."""

    where: str
    names: list[str]
    """As they are written, or empty without a header."""
    caption: str
    """The plain name of the input, if a title or a comment is just that."""
    values: np.ndarray
    rows: list[Line]
    separator: str | None
    margin: int
    """The empty columns to the left of a table that starts inside a spreadsheet."""

    def text(self, column: int) -> list[str]:
        return [split(row, self.separator)[self.margin + column] for row in self.rows]

    def finite(self, columns: list[int] | None = None) -> np.ndarray:
        """These columns, or all, which must hold finite numbers."""
        values = self.values if columns is None else self.values[:, columns]
        for row, place in np.argwhere(~np.isfinite(values))[:1]:
            column = self.margin + (place if columns is None else columns[place])
            raise QuenchedError(
                f"{self.where}, row {self.rows[row].number}, column {column + 1}: "
                f"{split(self.rows[row], self.separator)[column]!r} is not a finite number"
            )
        return values


def read_grid(path: Path, single: bool = False, integers: bool = False) -> Grid:
    """Read a table.

    With `single`, one column is likely, so ``-1,5`` is one number. With `integers`, a first row
    of 0, 1, 2, ... is data, and not the header that pandas gives a bare array.
    """
    where, lines = str(path), read_lines(path)
    if not (body := [line for line in lines if not line.comment]):
        raise QuenchedError(f"{where} holds no numbers")
    wordless = [line for line in body[:99] if not re.search(r"[^\W\d]{2}", line.text)] or body[-1:]
    typical = wordless[len(wordless) // 2]
    separator = separator_of(typical.text)
    if single and all(_LONE_NUMBER.fullmatch(line.text) for line in body if "," in line.text):
        separator = separator_of(typical.text.replace(",", "."))
    width = len(split(typical, separator))
    start = next((i for i, it in enumerate(body) if _is_row(split(it, separator), width)), None)
    if start is None:
        raise QuenchedError(f"{where} holds no row of numbers")
    first, *rows = body[start:]
    if rows and _numbers_the_columns(where, first, rows, separator, integers):
        header = split(first, separator)
    else:
        rows = [first, *rows]
        header = _header(where, [it for it in lines if it.number < first.number], separator, width)
    grid = grid_of(where, header, rows, separator)
    return replace(grid, caption=_caption(where, lines, rows, separator, width))


def grid_of(where: str, header: list[str], rows: list[Line], separator: str | None) -> Grid:
    margin = _margin(rows, separator)
    values = _values(where, rows, separator, margin)
    header = header[margin:] if not any(header[:margin]) else header
    if header and len(header) == values.shape[1] - 1 and header[0]:
        header = ["", *header]  # R and pandas can leave the index without a header cell
    if header and len(header) != values.shape[1]:
        raise QuenchedError(
            f"{where}, row {rows[0].number}: {values.shape[1]} columns "
            f"under a header of {len(header)}, which ends with {header[-1]!r}"
        )
    return Grid(where, header, "", values, rows, separator, margin)


def _is_row(cells: list[str], width: int) -> bool:
    """Whether a line near the top is a row of data, be it one with gaps or slips."""
    filled = [cell for cell in cells if cell]
    found = [cell for cell in filled if number(cell) is not None]
    if not any(_WORD.match(cell) and not _NO_VALUE.fullmatch(cell) for cell in filled):
        return True
    if _FAILURE.match(filled[0]):
        return True
    if 2 * len(found) == len(filled):
        return filled[0] in found or (len(cells) == width and not all(map(is_integer, found)))
    return 2 * len(found) > len(filled)


def _numbers_the_columns(
    where: str, first: Line, rows: list[Line], separator: str | None, integers: bool
) -> bool:
    """Whether the first row is 0, 1, 2, ... or 1, 2, 3, ..., perhaps beside known names."""
    cells = split(first, separator)
    count = [cell for cell in cells if number(cell) is not None]
    others = [cell for cell in cells if cell not in count]
    starts = (0, 1) if len(count) > 1 else (0,)
    if not any(count == [str(it + step) for step in range(len(count))] for it in starts):
        return False
    if others or not count:
        known = all(it == "" or (it[0].isalpha() and _is_name(it)) for it in others)
        return bool(count) and known and not any(map(_NO_VALUE.fullmatch, others))
    if not integers and all(is_integer(cell) for row in rows for cell in split(row, separator)):
        raise QuenchedError(
            f"{where}, row {first.number} could be column numbers or an instance: "
            "name the columns, or write the instance with decimal points"
        )
    return not integers


def _is_name(cell: str) -> bool:
    """Whether a cell is more likely a column's name than a word of a title."""
    name = names.plain(cell)
    return number(cell) is None and (len(name) <= 2 or names.is_known(name))


def _is_series(cells: list[str]) -> bool:
    """Whether most cells are symbols such as ``Ja``, or share a stem as ``J0`` and ``J1`` do."""
    plain = [names.plain(cell) for cell in cells if number(cell) is None]
    stems = Counter(parts[0] for name in plain if (parts := names.numbered(name)))
    symbols = sum(len(name) <= 2 and name.isalpha() for name in plain)
    return 2 * (symbols + sum(count for count in stems.values() if count > 1)) > len(cells) > 1


def _as_header(line: Line, separator: str | None, width: int) -> tuple[list[str], bool]:
    """The line's cells if it can be a header, and whether it surely is one."""
    line = line._replace(text=_HEADER_LEAD.sub("", line.text))
    cells = split(line, separator)
    spaced = separator is None or len(cells) == 1
    if spaced and width > 1:  # numpy writes a header as it is given, whatever the delimiter
        line = line._replace(text=_UNIT.sub("", line.text).replace(",", " "))
        cells = split(line, None)
    filled, fits = [cell for cell in cells if cell], len(cells) == width
    # A line that names another quantity at its edge is kept, or that column would be misread.
    telling = any(names.is_quantity(names.plain(cell)) for cell in (*filled[:1], *filled[-1:]))
    if "..." in cells and not telling:
        return [], False
    prose = _PROSE.search(line.text)
    if _is_series(filled) and not (spaced and prose):
        sure = fits or (len(cells) > 2 and (telling or not line.comment))
        return (cells if sure else []), sure
    if not filled or (prose and (spaced or "=" in line.text or not telling)):
        return [], False
    if all(map(_is_name, filled)) and len(cells) in (width, width - 1):
        return cells, True
    words = all(re.fullmatch(r"[^\W\d][^\s,]*", cell) for cell in filled)
    sentence = len(filled) > 2 and re.match(r"[A-Z][a-z].* [a-z]+$", line.text.strip())
    if sentence or (spaced and (line.comment or not words or (separator and width > 1))):
        return (cells if fits and telling and (words or not spaced) else []), False
    return (cells if fits or (not spaced and words and len(filled) > 2) else []), False


def _header(where: str, head: list[Line], separator: str | None, width: int) -> list[str]:
    """The line that is surest to be the header: no comment if it can be helped, and the last."""
    found = [
        (sure and not line.comment, sure or not line.comment, line, cells)
        for line in head
        for cells, sure in [_as_header(line, separator, width)]
        if cells
    ]
    if not found:
        return []
    *_, last, header = max(found)
    for sure, _, line, cells in found:
        if sure and len(cells) > 1 and cells != header:
            raise QuenchedError(
                f"{where}, rows {line.number} and {last.number} could both be the header: "
                "keep one, or start the other with #"
            )
    for line in head:
        # pandas can give the index's name a line of its own.
        stray = not (line.comment or last.comment or names.is_index(names.plain(line.text)))
        if stray and line.number > last.number:
            raise QuenchedError(
                f"{where}, row {line.number}: {line.text.strip()!r} stands below the header, "
                "but is no row of numbers"
            )
    return header


def _caption(
    where: str, lines: list[Line], rows: list[Line], separator: str | None, width: int
) -> str:
    """The input that a line above the rows names. Among the rows, such a line is refused."""
    caption, head = "", set()
    for line in lines:
        if line.number < rows[0].number:
            head.add(line.text)
            name = names.plain(line.text).removeprefix("name_")
            if names.inputs_meant(name) and len(name.split("_")) <= 2 and name != "n":
                caption = name
        elif line.comment and line.number < rows[-1].number and line.text not in head:
            if _names_an_array(line.text) or (width > 2 and _as_header(line, separator, width)[1]):
                raise QuenchedError(
                    f"{where}, row {line.number}: {line.text.strip()!r} seems to start a second "
                    "array. Put the arrays side by side under one header, or in an .npz or .mat"
                )
    return caption


def _names_an_array(comment: str) -> bool:
    """Whether a comment is a bare symbol, Octave's "name:", or is about another input."""
    words = names.plain(comment).split("_")
    if re.match(r"\s*(name:|[^\W\d]['′\w]?:?\s*$)", comment):
        return True
    if {"next", "nearest"} <= set(words):
        return True
    # "ring 3, field 1" is a remark on one row, and "field 2" sets the rows that follow apart.
    about = words[:1] if re.search(r"\d", comment) else [it for it in words if len(it) > 1]
    return any(it != "n" and names.inputs_meant(it) and names.is_quantity(it) for it in about)


def _margin(rows: list[Line], separator: str | None) -> int:
    if len(rows) == 1 or split(rows[0], separator)[0]:
        return 0
    return min(next((i for i, cell in enumerate(split(it, separator)) if cell), 0) for it in rows)


def _values(where: str, rows: list[Line], separator: str | None, margin: int) -> np.ndarray:
    with suppress(ValueError):  # numpy reads plain numbers, and only other spellings go on
        return np.loadtxt((row.text for row in rows), delimiter=separator, comments=None, ndmin=2)
    width = len(split(rows[0], separator))
    values = np.empty((len(rows), width - margin))
    marks: dict[str, int] = {}
    for place, row in enumerate(rows):
        if len(cells := split(row, separator)) != width:
            raise QuenchedError(
                f"{where}, row {row.number}, column {min(len(cells), width) + 1}: this row has "
                f"{len(cells)} columns and row {rows[0].number} has {width}"
            )
        values[place] = numbers(cells[margin:])
        text = "".join(np.compress(np.isfinite(values[place]), cells[margin:]))
        marks = {mark: row.number for mark in ".," if mark in text} | marks
    if len(marks) == 2:
        raise QuenchedError(
            f"{where} has decimal points (row {marks['.']}) and commas inside numbers "
            f"(row {marks[',']}): use one decimal mark and no thousands separator"
        )
    return values
