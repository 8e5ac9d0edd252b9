"""From a population's energy series to an unbiased energy and its standard error."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from solvers.qmc.graph import Graph

ROUNDING = 1e-7
"""The error from single-precision rates, as a share of the kinetic energy."""
_STIFF_ROUNDING = 4e-7
"""The same, in addition, for a stiff spin: its rate is the exponential of a large number."""
_DOUBLE_ROUNDING = 1e-15
_BURN_IN_FRACTIONS = (1 / 32, 1 / 8, 1 / 4, 1 / 2)
_DRIFT_ERRORS = 3.0


class Estimate(NamedTuple):
    energy: float
    """With `bias` taken off."""
    error: float
    bias: float
    """Of the plain mean, from the finite population."""
    time: float
    """The imaginary time that was averaged."""
    independent: float
    """The number of independent generations that this is worth."""
    equilibrated: bool


def long_run_variance(series: np.ndarray) -> float:
    """n times the variance of the mean of n terms, by Geyer's initial monotone sequence."""
    count = len(series)
    spectrum = np.abs(np.fft.rfft(series - series.mean(), 2 * count)) ** 2
    covariances = np.fft.irfft(spectrum)[: count - count % 2] / count
    pairs = np.minimum.accumulate(covariances[::2] + covariances[1::2])
    pairs = pairs[pairs > 0]
    # Taking off the series' own mean lowers every covariance by the mean's variance.
    window = min(4 * len(pairs) - 1, count // 2)
    return max(2 * pairs.sum() - covariances[0], covariances[0] / 2) / (1 - window / count)


def population_bias(variance: float, duration: float) -> float:
    """By how much the mean of the growth estimator exceeds the ground-state energy.

    The product of the generations' mean weights, exp(−duration Σ e), is an unbiased estimate of
    exp(−E₀ τ) at any population (Hetherington's weights). Its second cumulant therefore gives
    E₀ = ⟨e⟩ − duration × long-run variance / 2, with a remainder of order 1/walkers².
    """
    return variance * duration / 2


def rounding_error(graph: Graph, flip_rate: float, energy: float) -> float:
    """The error that no length of run removes. A walker's `flip_rate` is its kinetic energy."""
    stiff_rate = graph.least_flip_rates[graph.stiff].sum()
    return ROUNDING * flip_rate + _STIFF_ROUNDING * stiff_rate + _DOUBLE_ROUNDING * abs(energy)


def estimate(series: np.ndarray, duration: float) -> Estimate:
    """Analyse the growth estimator of successive generations, each `duration` long.

    The start is cut off until the first eighth and the first half of what remains both agree with
    the rest. The yardstick is the later half less its trend, which a drift does not inflate.
    """
    later = series[len(series) // 2 :]
    clock = np.linspace(-1, 1, len(later))
    noise = long_run_variance(later - clock * (clock @ (later - later.mean())) / (clock @ clock))
    for fraction in _BURN_IN_FRACTIONS:
        kept = series[int(len(series) * fraction) :]
        equilibrated = all(_agree(kept, len(kept) // part, noise) for part in (8, 2))
        if equilibrated:
            break
    variance = long_run_variance(kept)
    bias = population_bias(variance, duration)
    return Estimate(
        energy=kept.mean() - bias,
        error=np.sqrt(variance / len(kept)),
        bias=bias,
        time=len(kept) * duration,
        independent=len(kept) * kept.var() / variance if variance else len(kept),
        equilibrated=equilibrated,
    )


def _agree(series: np.ndarray, split: int, variance: float) -> bool:
    early, late = series[:split], series[split:]
    error = np.sqrt(variance * (1 / len(early) + 1 / len(late)))
    return abs(early.mean() - late.mean()) <= _DRIFT_ERRORS * error + 1e-12 * abs(late.mean())
