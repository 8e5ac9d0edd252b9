"""What a run is asked for, and the range in which it can be asked."""

from __future__ import annotations

from typing import NamedTuple

MOST_SITES = 512
SMALLEST_TOLERANCE = 2e-7
"""The rates are in single precision, whose rounding takes up to half of this."""
LARGEST_COUPLING = 1e5
"""In units of Γ. Beyond it single precision cannot pick a stiff spin's flip among soft ones."""


class Settings(NamedTuple):
    """The options of `Qmc` that a run reads."""

    tolerance: float
    guide: str
    max_walkers: int
    max_flips: float


class GaveUp(Exception):
    """An instance gets no label. The message gives the cause, and what would help."""
