"""Times, scores and tables as people read them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any


def duration_text(seconds: float) -> str:
    if seconds < 99.5:
        return f"{seconds:.0f} s" if seconds >= 9.5 else f"{seconds:.1f} s"
    if seconds < 99.5 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 48 * 3600 else f"{seconds / 86400:.3g} days"


def r2_text(r2: float | None) -> str:
    """With enough decimals to show two digits of 1 − R²."""
    if r2 is None or not math.isfinite(r2):
        return "undefined"
    if r2 <= -10:
        return f"{r2:.3g}"
    decimals = 1 - math.floor(math.log10(max(1 - r2, 1e-11)))
    return f"{r2:.{max(decimals, 4)}f}"


def cell_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:.3g}"
    return "" if value is None else str(value)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table whose columns are as wide as their longest cell."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
