"""What is particular to a potential: its arbitrary zero, and on a continuous ring its spectrum."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from solvers.systems import Speckle
from training.domain.statistics import Findings
from training.potentials import band_modes, rough_share, too_rough, without_seam

_ANCHORS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mean": lambda values: values.mean(1),
    "lowest": lambda values: values.min(1),
    "midrange": lambda values: (values.min(1) + values.max(1)) / 2,
}
_SHARP_FLOOR = 0.3
"""Rows have a common floor if their lowest values vary by less than this share of all values."""
_HIGHEST = 1.5
"""Times the usual height. At 1.5 the error of `periodic` triples, and at 2 it is tenfold."""
_CROP_SPREAD = 5.0
"""The mean of a crop of length L has a relative spread of 1/√L, and may be this many too high."""

_BEYOND_BAND = 1e-8
"""The share of the reference's power that may lie above its band."""
_UPPER_SHARES = (0.5, 0.2, 0.05)
"""The shares of the power above the frequencies at which a spectrum is compared."""
_INDEPENDENT = 0.6
"""Of the modes. Those of speckle are products of the field's, and so vary more than Gaussians."""
_SURPRISE = 14.0
_BLUR = 0.15
"""In wavelengths of the band: wide enough to hide noise and a seam's ringing."""
_FEWEST_POINTS = 3
"""Per wavelength of the band. On fewer, the stencil's energy is not that of the continuum."""
_MEASURED = 1e-6
"""A row with this share of its variance beyond the band has noise or a seam."""
_EMPTY_EDGE = (1e-6, 5e-3)
"""The last of M modes of speckle holds 2/M² of its variance, and the last two 6/M². They fall
below these multiples of 1/M² in under one row in 10⁴. Noise of 1% stays below the second."""
_SHARP_FALL = 1e-5
"""Noise, a seam or a kink leaves far more than this share of the rough part beyond two bands."""


@dataclass(frozen=True)
class Level:
    """Where the zero of the potentials lay. Adding c to a row adds c to its `offsets`, exactly."""

    anchor: str
    """Whichever of `_ANCHORS` varied least."""
    value: float
    floor: tuple[float, float, float] | None
    """The least, typical and greatest lowest value, if that was nearly the same in all rows."""
    size: float

    @classmethod
    def fit(cls, values: np.ndarray, size: float) -> Self:
        anchor = min(_ANCHORS, key=lambda name: _ANCHORS[name](values).std())
        lowest, floor = values.min(1), None
        if lowest.std() < _SHARP_FLOOR * values.std():
            least, typical, greatest = np.quantile(lowest, (0, 0.25, 1)).tolist()
            floor = least - (typical - least), typical, greatest + (greatest - typical) / 4
        return cls(anchor, float(np.median(_ANCHORS[anchor](values))), floor, size)

    def offsets(self, values: np.ndarray, measured: np.ndarray | bool, size: float) -> np.ndarray:
        """What to take off each row. That is nothing for an ordinary row with a fixed mean.

        The mean of a crop is by chance, and a short ring may lack deep wells: both go on the floor.
        """
        offsets = _ANCHORS[self.anchor](values) - self.value
        if self.floor is None or self.anchor != "mean":
            return offsets
        least, typical, greatest = self.floor
        lowest = values.min(1)
        astray = measured | (lowest - offsets < least) | (lowest - offsets > greatest)
        return np.where(astray | (size < self.size), lowest - typical, offsets)

    def outside(self, values: np.ndarray, measured: np.ndarray | bool, size: float) -> Findings:
        """Rows that are higher than they should be. Lower ones are like a long row's dim parts."""
        if self.floor and self.anchor == "mean":
            height = (values.mean(1) - values.min(1)) / (self.value - self.floor[1])
            limit = np.maximum(_HIGHEST, measured * (1 + _CROP_SPREAD / math.sqrt(size)))
            for row in np.flatnonzero(height > limit).tolist():
                yield row, f"the potential is {height[row]:.2g} times as high as the model's"


@dataclass(frozen=True)
class Spectrum:
    """The band of the potentials, and the frequencies above which lie `_UPPER_SHARES` of it."""

    band: float
    edges: list[float]
    spacing: float
    cutoff: float = 0.0
    """The frequency at which every row's spectrum ended, as an aperture's does, or else 0."""

    @classmethod
    def fit(cls, potential: np.ndarray, system: Speckle, band: float, spacing: float) -> Self:
        """`band` is the most that the network reads, and `spacing` that of its training rows."""
        power = np.mean(np.abs(np.fft.rfft(potential)[:, 1:]) ** 2, 0)
        above = np.cumsum(power[::-1])[::-1] / (power.sum() or 1)
        last = int(np.count_nonzero(above > _BEYOND_BAND))
        band = min(band, (last + 1) / system.length)
        edges = [int(np.sum(above > share)) / system.length for share in _UPPER_SHARES]
        fitted = cls(float(band), edges, spacing, last / system.length)
        sharp = last and above[last - 1] > _MEASURED
        if sharp and not np.any(fitted._ends_elsewhere(potential, system.length)):
            return fitted
        return replace(fitted, cutoff=0.0)

    def _ends_elsewhere(
        self, potential: np.ndarray, length: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows whose spectrum ends below the cutoff, and those in which it ends above it.

        That shows a grid which is off by a tenth, long before the bulk of the spectrum does.
        """
        power = np.abs(np.fft.rfft(potential)) ** 2
        shares = power / (power[:, 1:].sum(1, keepdims=True) + 1e-300)
        last = math.floor(self.cutoff * length) - 1
        kept = band_modes(length, potential.shape[1], self.band)
        early, late = np.zeros((2, len(power)), bool)
        for first, limit in zip((last, last - 1), _EMPTY_EDGE, strict=True):
            if first > 1:
                early |= shares[:, first : kept + 1].sum(1) < limit / last**2
        if self.cutoff and 3 * kept < power.shape[1]:
            rough = shares[:, kept:].sum(1)
            late = (rough > _MEASURED) & (shares[:, 2 * kept :].sum(1) < _SHARP_FALL * rough)
        return early, late

    def blurred(self, potential: np.ndarray, system: Speckle) -> tuple[np.ndarray, np.ndarray]:
        """Two values per wavelength, whatever the grid, and whether each row is a measured one."""
        modes = np.fft.rfft(potential, norm="forward")
        kept = band_modes(system.length, system.points, self.band)
        samples = max(4, round(2 * self.band * system.length))
        near = modes[:, : 2 * samples]
        waves = 2 * np.pi * np.arange(near.shape[1]) / (system.length * self.band)
        blurred = np.fft.irfft(
            near * np.exp(-((_BLUR * waves) ** 2) / 2), 4 * samples, norm="forward"
        )
        return blurred[:, ::4], rough_share(modes, kept) > _MEASURED

    def outside(
        self, potential: np.ndarray, measured: np.ndarray | bool, system: Speckle
    ) -> Findings:
        remedy = f"Is its length {system.size:.4g}? If not, give --length"
        if system.spacing > max(1 / (_FEWEST_POINTS * self.band), 1.01 * self.spacing):
            reason = f"{system.points} points are too few for the potential's length. {remedy}"
            yield from ((row, reason) for row in range(len(potential)))
        ends = self._ends_elsewhere(potential, system.length)
        for word, found in zip(("smoother", "rougher"), ends, strict=True):
            for row in np.flatnonzero(found).tolist():
                yield row, f"the potential is {word} than those that the model saw. {remedy}"
        closed = potential.copy()
        if len(rows := np.flatnonzero(measured)):
            for row in rows[too_rough(potential[rows], system.length, self.band)].tolist():
                yield row, f"the potential is rougher than those that the model saw. {remedy}"
            closed[rows] = without_seam(potential[rows])[0]
        power = 2 * np.abs(np.fft.rfft(closed, norm="forward")[:, 1:]) ** 2
        variance = np.minimum(potential.var(1), closed.var(1))
        for edge, share in zip(self.edges, _UPPER_SHARES, strict=True):
            first = int(edge * system.length)
            modes = _INDEPENDENT * (math.floor(self.band * system.length) - 2 - first)
            ratio = power[:, max(0, first - 1) :].sum(1) / (share * variance + 1e-300)
            # Chernoff's bound for a sum of exponential variables. A long row varies at will
            # within a factor of two.
            lacking = modes * (ratio - 1 - np.log(ratio + 1e-300)) > _SURPRISE
            for row in np.flatnonzero(lacking & (ratio < 0.5)).tolist():
                yield row, f"the potential is smoother than those that the model saw. {remedy}"
