"""The labels of one ring or open chain, with its sites in their order along it."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from solvers.free_fermion.energy import ground_energies
from solvers.free_fermion.gaps import log_even_gaps, log_gaps, rough_log_gaps
from solvers.free_fermion.minors import contiguous_minors
from solvers.free_fermion.modes import Mode, Modes
from solvers.free_fermion.rings import Rings
from solvers.free_fermion.state import ground_state, needs_second_mode
from solvers.systems import Arrays

_EPSILON = float(np.finfo(float).eps)
_GAP_ACCURACY = 1e-9
"""The relative error of a gap beyond which more digits are used."""
_ROUNDINGS = 100
"""On very long rings the limit is this many times their rounding error, which floats can meet."""


@dataclass(frozen=True)
class Chain:
    """Instances of a ring, or of an open chain whose last coupling is zero."""

    couplings: np.ndarray
    fields: np.ndarray
    closed: bool
    inside: np.ndarray
    """The sites whose entanglement with the others is wanted."""

    def labels(self, names: Collection[str], tolerance: float, state_tolerance: float) -> Arrays:
        """The labels in `names` and the energy with ``energy_error``. All else is in its own form:

        ``gap`` and ``even_gap`` have two columns, the logarithms of the gap and of its error.
        ``state_error`` is the error of all labels of the state, infinite where it is degenerate.
        """
        rings = Rings.of(self.couplings, self.fields)
        labels = dict(
            zip(("energy", "energy_error"), ground_energies(rings, tolerance), strict=True)
        )
        if not names:
            return labels
        whole = "zz_correlations" in names or "entanglement" in names
        state = whole or "x_magnetisation" in names or "bond_correlations" in names
        vectors = state and needs_second_mode(rings.hops, rings.frustrated, whole, self.closed)
        last = Mode.SPLIT if vectors or "even_gap" in names else Mode.WIDTH
        modes = Modes.find(rings.hops, rings.frustrated, last, vectors)
        if "gap" in names or "even_gap" in names:
            labels |= _gaps(modes, np.log(rings.scale), names, state_tolerance)
        if state:
            labels |= self._state(modes, names, whole, state_tolerance)
        return labels

    def _state(self, modes: Modes, names: Collection[str], whole: bool, tolerance: float) -> Arrays:
        state = ground_state(modes, self.closed, whole, tolerance)
        signs = np.where(self.couplings < 0, -1.0, 1.0)
        if self.closed and not self.couplings.all():
            # The first zero bond counts with the sign that leaves the ring unfrustrated.
            rows, bonds = np.arange(len(signs)), np.argmax(self.couplings == 0, axis=1)
            signs[rows, bonds] *= np.where(modes.frustrated, 1.0, signs.prod(axis=1))
        labels = {
            "x_magnetisation": state.neighbours[:, ::2],
            "bond_correlations": state.neighbours[:, 1::2] * signs,
            "state_error": state.error,
        }
        if "zz_correlations" in names:
            pairs = np.empty_like(state.matrix)
            contiguous_minors(-state.matrix[:, 1:, :-1], pairs)
            gauge = np.c_[np.ones(len(signs)), np.cumprod(signs[:, :-1], axis=1)]
            if (gauge < 0).any():
                pairs *= gauge[:, :, None]
                pairs *= gauge[:, None, :]
            labels["zz_correlations"] = pairs
        if "entanglement" in names:
            labels["entanglement"] = _entropy(state.matrix[:, self.inside][:, :, ~self.inside])
        return labels


def _gaps(modes: Modes, log_scale: np.ndarray, names: Collection[str], tolerance: float) -> Arrays:
    relative = math.log(max(_GAP_ACCURACY, _ROUNDINGS * modes.hops.shape[1] * _EPSILON))

    def unsettled(found: Modes) -> np.ndarray:
        estimates = [log_even_gaps(found)] if "even_gap" in names else []
        estimates += [rough_log_gaps(found)] if "gap" in names else []
        limit = math.log(tolerance / 2) - log_scale
        return np.any([error > np.minimum(size + relative, limit) for size, error in estimates], 0)

    modes.refine(unsettled)
    gaps = {}
    for name, find in (("gap", log_gaps), ("even_gap", log_even_gaps)):
        if name in names:
            logs, errors = find(modes)
            # A logarithm is itself rounded.
            sizes = np.where(np.isfinite(logs), logs, 0.0)
            rounding = np.log(4 * _EPSILON * (abs(sizes) + abs(log_scale) + 2))
            errors = np.logaddexp(errors, np.where(logs < np.inf, logs + rounding, -np.inf))
            gaps[name] = np.c_[logs + log_scale, errors + log_scale]
    return gaps


def _entropy(links: np.ndarray) -> np.ndarray:
    """From the covariance between two parts. A singular value s makes a mode with ν = √(1 − s²)."""
    from scipy.special import entr

    squares = np.clip(np.linalg.eigvalsh(links @ links.transpose(0, 2, 1)), 0, 1)
    occupations = squares / (2 + 2 * np.sqrt(1 - squares))  # (1 − ν) / 2
    return (entr(occupations) + entr(1 - occupations)).sum(axis=1)
