"""The Luttinger parameter K of a half-filled clean ring, from its correlations. Free of torch.

The connected correlator of the metal is C₁/d² + C₂ (−1)^l / d^(2K), with the chord distance
d = (N/π) sin(πl/N). At U = 2t the second term has a further factor √ln(cd).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from solvers.runtime.errors import QuenchedError
from training.baselines import by_distance, connected
from training.networks.pair_features import chords

_K_RANGE = (-0.25, 2.0)
"""Charge order has K = 0, so the range reaches a little below it."""


class LuttingerFit(NamedTuple):
    parameter: float
    """K."""
    smooth: float
    """C₁, which bosonisation puts at −K/(2π²)."""
    staggered: float
    """C₂."""
    residual: float
    """The RMS misfit over the RMS correlation. Above a few percent the form does not hold."""


def bethe_parameter(interaction: float, hopping: float = 1.0) -> float:
    """The exact K of the infinite chain, for −2t < U ≤ 2t.

    >>> bethe_parameter(0.0), round(bethe_parameter(1.0), 12), bethe_parameter(2.0)
    (1.0, 0.75, 0.5)
    """
    if not -2 * hopping < interaction <= 2 * hopping:
        raise QuenchedError(f"the ring is no Luttinger liquid at U = {interaction}, t = {hopping}")
    return math.pi / (2 * math.acos(-interaction / (2 * hopping)))


def connected_profile(correlations: np.ndarray) -> np.ndarray:
    """The connected part of one (N, N) matrix ⟨n_i n_j⟩, averaged over the ring, at l = 1 … N/2."""
    matrix = np.asarray(correlations, np.float64)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not np.isfinite(matrix).all():
        raise QuenchedError(f"correlations must be one finite N × N matrix, not {matrix.shape}")
    if len(matrix) % 2 or abs(matrix.trace() - len(matrix) / 2) > 0.25:
        raise QuenchedError(
            f"the fit is for half filling, not {matrix.trace():g} particles on {len(matrix)} sites"
        )
    return by_distance(connected(matrix)).mean(0)[1 : len(matrix) // 2 + 1]


def fit_luttinger(
    correlations: np.ndarray, shortest: int = 3, logarithm: float | None = None
) -> LuttingerFit:
    """Fit ⟨n_i n_j⟩ over the distances from `shortest` to N/2. `logarithm` is the c of √ln(cd)."""
    fit = _fitter(correlations, shortest)
    if logarithm is not None and not logarithm >= 1:
        raise QuenchedError(f"the c of the logarithm must be at least 1, not {logarithm}")
    return fit(_minimum(lambda k: fit(k, logarithm).residual, *_K_RANGE), logarithm)


def fit_logarithm(correlations: np.ndarray, shortest: int = 3) -> float:
    """The c of √ln(cd) that fits the critical ring best, with K held at its exact ½."""
    fit = _fitter(correlations, shortest)
    return math.exp(_minimum(lambda log: fit(0.5, math.exp(log)).residual, 0.0, 12.0))


def opposite_amplitude(correlations: np.ndarray) -> float:
    """The staggered part of the correlation between opposite sites, which scales as N^(−2K)."""
    profile = connected_profile(correlations)
    return float((-1) ** len(profile) * (profile[-1] - profile[-2]) / 2)


def scaling_parameter(rings: Sequence[np.ndarray], logarithm: float | None = None) -> float:
    """K by finite-size scaling: from how `opposite_amplitude` falls over rings of several sizes."""
    diameters = np.array([len(ring) / np.pi for ring in rings])
    amplitudes = np.array([opposite_amplitude(ring) for ring in rings])
    if len(set(diameters)) < 2 or amplitudes.min() <= 0:
        raise QuenchedError("finite-size scaling needs staggered correlations at two sizes or more")
    amplitudes /= _correction(diameters, logarithm)
    return float(-np.polyfit(np.log(diameters), np.log(amplitudes), 1)[0] / 2)


def _fitter(
    correlations: np.ndarray, shortest: int
) -> Callable[[float, float | None], LuttingerFit]:
    """The best C₁ and C₂ for a given K and c, which is a linear problem."""
    profile = connected_profile(correlations)
    if not 1 <= shortest <= len(profile) - 3:
        raise QuenchedError(
            f"the fit needs four distances, and {shortest} to {len(profile)} are not that"
        )
    distance = np.arange(shortest, len(profile) + 1)
    chord = chords(2 * len(profile), distance)
    # Weighting by d keeps the near sites, where the form holds least, from deciding the fit.
    wanted = chord * profile[shortest - 1 :]

    def fit(parameter: float, logarithm: float | None) -> LuttingerFit:
        wave = (-1.0) ** distance * chord ** (1 - 2 * parameter) * _correction(chord, logarithm)
        terms = np.column_stack([1 / chord, wave])
        smooth, staggered = amplitudes = np.linalg.lstsq(terms, wanted)[0]
        misfit = np.linalg.norm(terms @ amplitudes - wanted) / (np.linalg.norm(wanted) or 1.0)
        return LuttingerFit(parameter, float(smooth), float(staggered), float(misfit))

    return fit


def _correction(chord: np.ndarray, logarithm: float | None) -> np.ndarray | float:
    return 1.0 if logarithm is None else np.sqrt(np.log(logarithm * chord))


def _minimum(misfit: Callable[[float], float], low: float, high: float) -> float:
    options = {"xatol": 1e-10}
    return float(minimize_scalar(lambda x: misfit(x) ** 2, bounds=(low, high), options=options).x)
