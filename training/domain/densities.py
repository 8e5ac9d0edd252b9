"""The densities of one dataset: how strongly they are modulated, at 2k_F and away from it.

Their distribution changes with the size, since the 2k_F wave grows and breaks into domains, so
only the strength is tested. A smoother density, down to the uniform one, is inside.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import convolve1d
from scipy.special import logit

from solvers.systems import Arrays, System
from training.domain.statistics import Findings

_NOISE = 0.01
"""The r.m.s. error of a measured density that is allowed for."""
_NOISE_PEAK, _NOISE_RMS = 3.5, 1.5
"""How many times that the noise of one row reaches, at its peak and in its r.m.s."""
_EMPTY = 0.02
"""Densities this close to 0 or 1 count as the same."""

# Margins over the strongest modulation seen among n values, as multiples of n^(−1/4), and powers
# of the size by which it grows. They were set on rings of 6 to 158 sites at U = −1 to 4.
_WAVE_MARGIN, _WAVE_GROWTH = 1.1, 0.05
_REST_MARGIN, _REST_GROWTH = 2.0, 0.2
_ROW_MARGIN = 4.0
"""The same for a whole row's wave, over √rows. Many rows leave little room beyond the strongest."""
_WALL_HEIGHT = 3.5
"""A wall between domains of a wave of r.m.s. A is about 1/A wide, so its height goes as A²."""
_WALL_SHARE = 0.3
"""How much less the r.m.s. of a row grows with the size than its peak."""


@dataclass(frozen=True)
class Modulation:
    """The strongest modulation in `count` values from rings of `sites` sites."""

    sites: int
    count: int
    variance: float
    odds: float
    """The largest change in a site's log odds of being occupied."""
    rms_odds: float
    """The largest r.m.s. of that change over a row."""
    rests: list[float]
    """The largest of each of `_rests`."""

    @classmethod
    def fit(cls, inputs: Arrays, system: System) -> Self:
        density = inputs["density"]
        rests = [float(rest.max()) for rest, _, _ in _rests(density)]
        odds, variance = _odds(density), float(density.var(1).mean())
        peaks = float(odds.max()), float(_rms(odds).max())
        return cls(system.width, density.size, variance, *peaks, rests)

    def outside(self, inputs: Arrays, system: System) -> Findings:
        density, rarity = inputs["density"], self.count**-0.25
        growth = max(1, system.width / self.sites)
        odds = _odds(density, _NOISE)
        limit = self.odds * (1 + _WAVE_MARGIN * rarity) * growth**_WAVE_GROWTH
        for row in np.flatnonzero(odds.max(1) > limit).tolist():
            found = density[row, odds[row].argmax()]
            yield row, f"the density reaches {found:.3g}, more extreme than any that the model saw"
        rms = _rms(_odds(density))
        limit = self.rms_odds * (1 + _ROW_MARGIN * math.sqrt(self.sites / self.count))
        noise = _NOISE_RMS * _NOISE / (density[0].mean() * (1 - density[0].mean()) or 1)
        for row in np.flatnonzero(rms > math.hypot(limit * growth**_WAVE_GROWTH, noise)).tolist():
            yield row, "the density is more strongly modulated than any that the model saw"
        walls = _WALL_HEIGHT * self.variance * (1 - 1 / growth) ** 2
        for seen, (rest, noise, share) in zip(self.rests, _rests(density), strict=True):
            limit = seen * (1 + _REST_MARGIN * rarity) * growth ** (_REST_GROWTH * share)
            for row in np.flatnonzero(rest > math.hypot(limit + share * walls, noise)).tolist():
                yield (
                    row,
                    f"the density, without its 2k_F wave, is modulated by {rest[row]:.2g}, but "
                    f"those that the model saw by at most {seen:.2g}",
                )


def _rms(values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(values**2, 1))


def _odds(density: np.ndarray, noise: float = 0) -> np.ndarray:
    filling = density.mean(1, keepdims=True)
    nearer = density - np.clip(density - filling, -noise, noise)
    own, mean = (logit(part.clip(_EMPTY, 1 - _EMPTY)) for part in (nearer, filling))
    return np.abs(own - mean)


def _rests(density: np.ndarray) -> Iterator[tuple[np.ndarray, float, float]]:
    """Each row's peak and r.m.s. after each of two filters, with what noise and a wall add to it.

    Three neighbours cancel a wave of 2k_F. At half filling two do, and let more of the rest pass.
    """
    change = density - density.mean(1, keepdims=True)
    for taps in ([1, -2 * math.cos(2 * math.pi * density[0].mean()), 1], [1, 1]):
        weights = np.array(taps) / np.abs(taps).sum()
        rest = convolve1d(change, weights, mode="wrap")
        noise = _NOISE * float(np.linalg.norm(weights))
        yield np.abs(rest).max(1), _NOISE_PEAK * noise, 1.0
        yield _rms(rest), _NOISE_RMS * noise, _WALL_SHARE
