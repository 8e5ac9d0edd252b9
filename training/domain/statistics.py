"""Two tests of whether rows of numbers come from the distribution of some reference rows.

They know no physics and no geometry. A row has a value for each site or bond, in an order that
keeps most neighbours close, and may be of any length.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import rel_entr

Findings = Iterator[tuple[int, str]]
"""The rows that fail a test, each with the reason."""

_RANGE_RISK = 3e-5
"""The chance that an ordinary row of any length reaches beyond the extrapolated range."""
_LEAST_RARITY = 1.5
"""However large the reference, its extremes are themselves a matter of chance."""
_TAIL_PEAKS = 16
"""The highest peaks that show how a tail falls off. Fewer are noisy, more are not in the tail."""
_ROUNDING = 1e-3
"""The share of the range within which two values count as the same."""
_WIDE_GAP = 0.15
"""The share of the range from which an empty stretch may be a hole in the distribution."""

_TAILS = (1 / 1024, 1 / 128, 1 / 32, 1 / 8, 1 / 4, 3 / 8)
_LEVELS = (*_TAILS, 1 / 2, *(1 - level for level in _TAILS))
_SURPRISE = 14.5
"""−ln of Chernoff's bound beyond which a row fails. All tests together then refuse a few
ordinary rows in 10⁵, as `benchmarks.trust.predictions` measures."""
_NEAR = 0.83
"""No reference row comes nearer to that limit than this share of it."""
_MOST_EVIDENCE = 1000
"""No window counts as more independent values than this, so that the verdict on a very long row
does not hang on a difference too faint to show in a training row."""
_RARE = 1 / 16
_WELL_COUNTED = 30
"""With fewer values beyond it, a threshold takes the worst variances of the others."""
_BLOCK = 8
"""The values whose comparisons with a threshold pack into one byte."""


@dataclass(frozen=True)
class Support:
    """The values that occur: a range whose tails grow with the length of a row, less its holes."""

    middle: float
    extremes: tuple[float, float]
    tails: tuple[float, float]
    """Hill's index of the lower and the upper tail, which is near zero at a sharp edge."""
    holes: list[tuple[float, float]]
    count: int

    @classmethod
    def fit(cls, values: np.ndarray) -> Self:
        ordered = np.sort(values, axis=None)
        middle = float(ordered[len(ordered) // 2])
        # One peak for each row, since the values of a row need not be independent.
        parts = min(values.shape[1], math.ceil(2 * _TAIL_PEAKS / len(values)))
        pieces = np.array_split(values - middle, parts, axis=1)
        low, high = (
            _tail_index(np.concatenate([(sign * piece).max(1) for piece in pieces]))
            for sign in (-1, 1)
        )
        extremes = float(ordered[0]), float(ordered[-1])
        return cls(middle, extremes, (low, high), _holes(ordered), values.size)

    def limits(self, length: int) -> tuple[float, float]:
        """What a row of `length` values stays within, by Weissman's extrapolation of the tails."""
        rarity = max(_LEAST_RARITY, math.log(length / self.count / _RANGE_RISK))
        low, high = (
            self.middle + (extreme - self.middle) * math.exp(min(tail * rarity, 50))
            for extreme, tail in zip(self.extremes, self.tails, strict=True)
        )
        slack = _ROUNDING * (np.ptp(self.extremes) or _ROUNDING * abs(self.middle))
        return low - slack, high + slack

    def outside(self, values: np.ndarray) -> Findings:
        low, high = self.limits(values.shape[1])
        seen = "from {:.3g} to {:.3g}".format(*np.round(self.extremes, 3 - self._digits()) + 0.0)
        strange = ~((values >= low) & (values <= high))
        for start, stop in self.holes:
            strange |= (values > start) & (values < stop)
            seen += f", and none between {start:.3g} and {stop:.3g}"
        for row in np.flatnonzero(strange.any(1)).tolist():
            found = values[row, strange[row]]
            worst = found[np.abs(found - self.middle).argmax()]
            yield row, f"include {worst:.4g}, but the model saw values {seen}"

    def _digits(self) -> int:
        return math.ceil(math.log10(np.ptp(self.extremes) or 1))


@dataclass(frozen=True)
class Shares:
    """The share of the values above each of some thresholds, tested in windows of every length.

    A window of n independent values has the share q instead of p with a chance below
    exp(−n KL(q ‖ p)). Here 1/n = clustering/length + persistence, from the reference's variances.
    """

    thresholds: list[float]
    shares: list[float]
    clustering: list[float]
    """How many values in a row count as one."""
    persistence: list[float]
    """The variance that no length averages away, over p(1 − p): rows may differ as a whole."""

    @classmethod
    def fit(cls, values: np.ndarray, overlap: int = 1) -> Self:
        """Each input enters `overlap` values, so that rare ones come in runs however iid it is."""
        thresholds = _thresholds(np.sort(values, axis=None))
        above = values[..., None] > thresholds
        counts = above.sum((0, 1))
        # Three events is the usual bound on the rate of something that was never seen.
        rarest = min(0.5, 3 / values.size)
        shares = np.clip(counts / values.size, rarest, 1 - rarest)
        unit = shares * (1 - shares)
        clustering = np.ones(len(thresholds))
        for length, sums in _window_counts(values, thresholds):
            variance = np.mean((sums - length * shares) ** 2, axis=(0, 1))
            clustering = np.maximum(clustering, variance / (length * unit))
        persistence = _distant_covariance(above, shares) / unit
        counted = np.minimum(counts, values.size - counts) >= _WELL_COUNTED
        clustering[~counted] = clustering[counted].max(initial=1)
        persistence[~counted] = persistence[counted].max(initial=0)
        clustering[unit < _RARE] = clustering[unit < _RARE].clip(overlap)
        persistence += clustering / values.size + 1 / _MOST_EVIDENCE
        fitted = cls(*(part.tolist() for part in (thresholds, shares, clustering, persistence)))
        # Variances miss a few unusual rows among the reference, which the model saw all the same.
        return fitted.widened(np.maximum(1, fitted._surprise(values)[0].max(0) / _NEAR))

    def widened(self, factor: float | np.ndarray) -> Self:
        """The test that needs `factor` times the surprise."""
        return replace(
            self,
            clustering=np.multiply(self.clustering, factor).tolist(),
            persistence=np.multiply(self.persistence, factor).tolist(),
        )

    def outside(self, values: np.ndarray) -> Findings:
        surprise, found, lengths = self._surprise(values)
        for row in np.flatnonzero(surprise.max(1) > 1).tolist():
            at = surprise[row].argmax()
            where = f" in a stretch of {lengths[row, at]}" * int(lengths[row, at] < len(values[0]))
            yield (
                row,
                f"are above {self.thresholds[at]:.3g} in {found[row, at]:.0%} of the cases{where}, "
                f"but in {self.shares[at]:.1%} of those that the model saw",
            )

    def _surprise(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By row and threshold, the worst window's surprise over its limit, share and length.

        Surprises that are far from their limit may be left at zero.
        """
        shares, shape = np.array(self.shares), (len(values), len(self.shares))
        worst, found, lengths = np.zeros(shape), np.zeros(shape), np.zeros(shape, int)
        for length, sums in _window_counts(values, np.array(self.thresholds)):
            independent = 1 / (np.divide(self.clustering, length) + self.persistence)
            weight = independent / (_SURPRISE + math.log(values.shape[1] / length))
            for extreme in (np.min, np.max):
                if (weight * _divergence(extreme(sums, (0, 1)) / length, shares)).max() < _NEAR:
                    continue
                share = extreme(sums, 1) / length
                surprise = weight * _divergence(share, shares)
                worse = surprise > worst
                worst[worse], found[worse], lengths[worse] = surprise[worse], share[worse], length
        return worst, found, lengths


def _divergence(found: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return rel_entr(found, expected) + rel_entr(1 - found, 1 - expected)


def _tail_index(peaks: np.ndarray) -> float:
    """Hill's estimate from the highest `peaks`: the tail falls off as x^(−1/index)."""
    peaks = np.sort(peaks[peaks > 0])
    top = np.log(peaks[-min(_TAIL_PEAKS, (len(peaks) + 1) // 2) - 1 :])
    return float(np.mean(top[1:] - top[0])) if len(top) > 1 else 0.0


def _holes(ordered: np.ndarray) -> list[tuple[float, float]]:
    """Wide empty stretches with a sharp edge on both sides, as in diluted or binary couplings."""
    extent, edge, holes = ordered[-1] - ordered[0], _TAIL_PEAKS, []
    for at in np.flatnonzero(np.diff(ordered) > _WIDE_GAP * extent):
        if edge <= at < len(ordered) - edge - 1:
            start, stop = ordered[at : at + 2]
            start += 2 * (start - ordered[at - edge]) + _ROUNDING * extent
            stop -= 2 * (ordered[at + 1 + edge] - stop) + _ROUNDING * extent
            if stop - start > _WIDE_GAP * extent:
                holes.append((float(start), float(stop)))
    return holes


def _thresholds(ordered: np.ndarray) -> np.ndarray:
    """Quantiles, each moved to halfway to the next value, since one value may be frequent."""
    rounding = 1e-6 * max(abs(ordered[0]), abs(ordered[-1])) or 1e-12
    quantiles = ordered[(np.array(_LEVELS) * len(ordered)).astype(int)]
    # The ends have thresholds too, which are all that a constant has.
    padded = np.concatenate([[ordered[0] - 4 * rounding], ordered, [ordered[-1] + 4 * rounding]])
    after = np.searchsorted(padded, quantiles + rounding, "right")
    before = np.searchsorted(padded, quantiles - rounding)
    cuts = np.unique(np.concatenate([after, before[after - before > len(ordered) * _TAILS[0]]]))
    return (padded[cuts - 1] + padded[cuts]) / 2


def _window_counts(values: np.ndarray, thresholds: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each length, with the values above the thresholds in its windows: (rows, window, threshold).

    The lengths double up to the whole row, and the windows of one length overlap by half.
    """
    width = values.shape[1]
    padded = np.pad(values, ((0, 0), (0, -width % _BLOCK)), constant_values=-np.inf)
    blocks = np.array([np.bitwise_count(np.packbits(padded > limit)) for limit in thresholds])
    blocks = blocks.reshape(len(thresholds), len(values), -1)
    totals = np.zeros((*blocks.shape[:2], blocks.shape[2] + 1), np.int32)
    np.cumsum(blocks, axis=2, out=totals[..., 1:])
    yield width, totals[..., -1:].transpose(1, 2, 0)
    span, whole = 1, width // _BLOCK
    while span * _BLOCK < width:
        step = max(1, span // 2)
        sums = totals[..., span : whole + 1 : step] - totals[..., : whole + 1 - span : step]
        yield span * _BLOCK, sums.transpose(1, 2, 0)
        span *= 2


def _distant_covariance(above: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Between the shares of opposite quarters of a row, plus its standard error."""
    quarters = [part.mean(1) - shares for part in np.array_split(above, min(4, len(above[0])), 1)]
    products = np.concatenate([a * b for a, b in zip(quarters, quarters[2:], strict=False)])
    return (products.mean(0) + products.std(0) / math.sqrt(len(products))).clip(0)
