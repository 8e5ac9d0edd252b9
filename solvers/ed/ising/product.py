"""Observables of a product of clusters' ground states, and how well they need each state."""

from __future__ import annotations

import sys
from collections.abc import Set
from functools import reduce

import numpy as np

from solvers.ed.ising import measuring
from solvers.ed.ising.clusters import Placement
from solvers.ed.ising.space import Solution, Space
from solvers.operators.entropy import entropy_angle, entropy_error

_SUM_ROUNDING = 32 * sys.float_info.epsilon
"""Of a mean of numbers up to 1."""
_LOOSEST_ANGLE = 1e-2


def needed_angle(
    wanted: Set[str], tolerance: float, place: Placement, places: list[Placement]
) -> float:
    """How far the state of one cluster may be off, for the `wanted` labels to hold `tolerance`.

    An operator of norm 1 moves by twice the angle, and ⟨Z_i⟩⟨Z_j⟩ by that of two clusters.
    """
    factors = min(max(sum(other.biased for other in places), 1), 2)
    angles = [(tolerance / factors - _SUM_ROUNDING) / 2.01, _LOOSEST_ANGLE]
    if "entanglement" in wanted and place.cut:
        share = tolerance / sum(other.cut > 0 for other in places)
        angles.append(entropy_angle(share, place.cut))
    if "wavefunction" in wanted:
        angles.append(tolerance / len(places))
    return min(angles)


class ProductState:
    """Takes the clusters one at a time. Only the first rank's labels are complete."""

    def __init__(self, sites: int, wanted: Set[str]) -> None:
        self._wanted = wanted
        self._x, self._z, self._errors, self._z_errors = np.zeros((4, sites))
        self._pairs: list[tuple[np.ndarray, np.ndarray]] = []
        self._amplitudes: list[tuple[np.ndarray, np.ndarray]] = []
        self._entropy = self._entropy_error = 0.0

    def add(self, space: Space, place: Placement, solution: Solution) -> None:
        """Measure a cluster's state. Collective."""
        wanted, sites, state, angle = (
            self._wanted,
            place.sites,
            solution.state,
            solution.level.angle,
        )
        count = len(sites)
        self._errors[sites] = 2 * angle + _SUM_ROUNDING
        if "x_magnetisation" in wanted:
            self._x[sites] = space.transverse(state)[:count]
        if "zz_correlations" in wanted or ("z_magnetisation" in wanted and place.biased):
            pairs = space.total(measuring.pair_sums(state, space.low, count + place.biased))
            pairs = np.clip(pairs / pairs[-1, -1], -1, 1)
            np.fill_diagonal(pairs, 1.0)
            self._pairs.append((sites, pairs[:count, :count]))
            if place.biased:
                self._z[sites], self._z_errors[sites] = pairs[-1, :count], self._errors[sites]
        entangled = "entanglement" in wanted and place.cut
        if (entangled or "wavefunction" in wanted) and (whole := space.gather(state)) is not None:
            if entangled:
                self._entropy += measuring.entropy(whole, place.cut, place.biased)
                self._entropy_error += entropy_error(angle, place.cut)
            if "wavefunction" in wanted:
                self._amplitudes.append((sites, measuring.amplitudes(whole, place.biased)))

    def labels(self) -> dict[str, object]:
        labels: dict[str, object] = {
            "x_magnetisation": self._x,
            "x_magnetisation_error": self._errors,
            "z_magnetisation": self._z,
            "z_magnetisation_error": self._z_errors,
            "entanglement": self._entropy,
            "entanglement_error": self._entropy_error,
        }
        if "zz_correlations" in self._wanted:
            labels["zz_correlations"], labels["zz_correlations_error"] = self._correlations()
        if sum(len(sites) for sites, _ in self._amplitudes) == len(self._x):
            labels["wavefunction"] = self._wavefunction()
        return labels

    def _correlations(self) -> tuple[np.ndarray, np.ndarray]:
        pairs, errors = np.outer(self._z, self._z), np.add.outer(self._z_errors, self._z_errors)
        for sites, within in self._pairs:
            block = sites[:, None], sites
            pairs[block], errors[block] = within, self._errors[sites[0]]
        return pairs, errors

    def _wavefunction(self) -> np.ndarray:
        """With an axis for each site, the highest bit of the index comes first."""
        product = reduce(np.multiply.outer, [values for _, values in self._amplitudes])
        axes = np.concatenate([sites[::-1] for sites, _ in self._amplitudes])
        return product.reshape((2,) * len(axes)).transpose(axes.argsort()[::-1]).ravel()
