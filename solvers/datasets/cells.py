"""Splitting a text table into lines and cells, and reading its numbers."""

from __future__ import annotations

import csv
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from solvers.runtime.errors import QuenchedError

_COMMENT = re.compile(r"\s*[#%!]+(?!N/A|[A-Z/0]+[!?])")  # not a spreadsheet's #N/A or #REF!
_BLANK = re.compile(r"[\s,;|\"]*")
_INTEGER = re.compile(r"[+-]?\d+")
_SPACED_DECIMAL_COMMAS = re.compile(r"(?!.*(,\s|\s,))(?=.*\d\s+[-+−]?\d)")
# Fortran drops the letter from a three-digit exponent: 1.0-100.
_BARE_EXPONENT = re.compile(r"(\.\d+)([+-]\d{3})$")
_SPELLINGS = str.maketrans({"d": "e", "D": "e", "−": "-", ",": ".", "_": "?"})


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    comment: bool


def read_lines(path: Path) -> list[Line]:
    """The lines that are not blank, with the sign that starts a comment taken off."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise QuenchedError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise QuenchedError(
            f"{path} is not UTF-8 text: save it as a UTF-8 CSV, or as .npz, .npy or .h5"
        ) from None
    lines = []
    for number, line in enumerate(text.rstrip("\x1a").split("\n"), 1):
        mark = _COMMENT.match(line)
        content = line[mark.end() :] if mark else line.partition(" #")[0]
        if not _BLANK.fullmatch(content):
            lines.append(Line(number, content, bool(mark)))
    return lines


def separator_of(row: str) -> str | None:
    """The character between the cells of a row of numbers, or None for white space."""
    unquoted = re.sub(r'"[^"]*"', "0", row).strip()
    for separator in ";|":
        if separator in unquoted:
            return separator
    if "," in unquoted and not _SPACED_DECIMAL_COMMAS.match(unquoted):
        return ","
    return "\t" if "\t" in unquoted and " " not in unquoted else None


def split(line: Line, separator: str | None) -> list[str]:
    """A line's cells, without the empty ones at its end."""
    if separator is None:
        return line.text.replace('"', " ").split()
    if '"' in line.text:
        cells = next(csv.reader([line.text], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.text.split(separator)
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def number(cell: str) -> float | None:
    """The value of a cell in Python's, Fortran's or a decimal-comma spelling, if it has one."""
    try:
        return float(_BARE_EXPONENT.sub(r"\1e\2", cell.strip().translate(_SPELLINGS)))
    except ValueError:
        return None


def numbers(cells: list[str]) -> np.ndarray:
    """The values of many cells, with NaN for each that is no number."""
    try:
        return np.array("\n".join(cells).translate(_SPELLINGS).split("\n"), float)
    except ValueError:
        return np.array([number(cell) for cell in cells], float)


def is_integer(cell: str) -> bool:
    """Whether the cell is written without a decimal mark or an exponent."""
    return bool(_INTEGER.fullmatch(cell.strip()))
