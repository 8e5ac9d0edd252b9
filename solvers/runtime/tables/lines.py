"""The lines of a text table, their cells, and the spellings of numbers."""

from __future__ import annotations

import bz2
import csv
import gzip
import lzma
import re
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from solvers.runtime.errors import QuenchedError

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_NO_FAULT = r"(?!N/?[ABDV]\b|[^\sa-z#%!]+[!?])"  # a spreadsheet's #N/A, #NV or #REF! is a cell
_COMMENT = re.compile(rf"\s*[#%!]+{_NO_FAULT}")
_REMARK = re.compile(rf"(?<=[\d.])\s+#{_NO_FAULT}.*")
_BLANK = re.compile(r"[\s,;|\"]*|\s*[-=]{4}[-=+\s]*|\s*\|[-:|\s]*---[-:|\s]*")
_SPACED_DECIMAL_COMMAS = re.compile(r"(?!.*(,\s|\s,))(?=.*\d\s+[-+−]?\d)")
# Fortran drops the letter from a three-digit exponent: 1.0-100.
_BARE_EXPONENT = re.compile(r"(\.\d+)([+-]\d{3})$")
_SPELLINGS = str.maketrans({"d": "e", "D": "e", "−": "-", ",": ".", "_": "?"})


class Line(NamedTuple):
    number: int
    text: str
    comment: bool


def text_lines(stream: Iterable[str]) -> list[Line]:
    """The lines that are not blank or rules, with the sign that starts a comment taken off."""
    lines = []
    for place, line in enumerate(stream, 1):
        text = line.rstrip("\n\x1a")
        if mark := _COMMENT.match(text):
            text = text[mark.end() :]
        elif "#" in text:
            text = _REMARK.sub("", text)
        if not _BLANK.fullmatch(text):
            lines.append(Line(place, text, bool(mark)))
    return lines


def read_lines(path: Path) -> list[Line]:
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding="utf-8-sig") as stream:
            return text_lines(stream)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise QuenchedError(f"cannot read {path}: {cause}") from None
    except UnicodeDecodeError:
        raise QuenchedError(
            f"{path} is not UTF-8 text: save it as a UTF-8 CSV, or as .npz, .npy, .mat or .h5"
        ) from None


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
    text = line.text if separator else " ".join(line.text.split())
    try:
        row = next(csv.reader([text], delimiter=separator or " ", skipinitialspace=True))
    except csv.Error:  # a cell of more than 128 kB, which is no number or name
        row = [text[:20] + "..."]
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def number(cell: str) -> float | None:
    """The value of a cell in Python's, Fortran's or a decimal-comma spelling, if it has one."""
    try:
        return float(_BARE_EXPONENT.sub(r"\1e\2", cell.translate(_SPELLINGS)))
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
    return bool(re.fullmatch(r"[-+−]?\d+", cell))
