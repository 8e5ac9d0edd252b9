"""The ground state of rings, as the covariance of their Majorana operators."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from solvers.free_fermion import covariance
from solvers.free_fermion.gaps import log_even_gaps
from solvers.free_fermion.modes import Mode, Modes

_EPSILON = float(np.finfo(float).eps)
_LOG_FAINT, _LOG_FAINTEST = math.log(1e-20), math.log(1e-300)
"""What stands in for a hop of zero: this share of the even gap, as far as a float allows."""
_LOG_NARROW_RANGE = math.log(1e-20)
"""With no hop below this, the rule has few nodes even if the second mode is not known."""


@dataclass(frozen=True)
class State:
    neighbours: np.ndarray
    """⟨X₀⟩, ⟨Z₀Z₁⟩ sign J₀, ⟨X₁⟩, … for each ring."""
    matrix: np.ndarray
    """The orthogonal matrix ⟨iγ_{2i} γ_{2j+1}⟩, if it was asked for."""
    error: np.ndarray
    """Of any entry or minor. It is infinite where the ground state is degenerate."""


def needs_second_mode(hops: np.ndarray, frustrated: np.ndarray, whole: bool, closed: bool) -> bool:
    """Whether `ground_state` needs `Modes` up to the last, and with their vectors."""
    weakest = hops[:, : None if closed else -1].min()
    return whole or bool(frustrated.any()) or weakest < math.exp(_LOG_NARROW_RANGE)


def ground_state(modes: Modes, closed: bool, whole: bool, tolerance: float) -> State:
    """The state within an absolute `tolerance`. Without `whole`, only its `neighbours`, in O(N)."""
    rows, count = modes.hops.shape
    error = np.zeros(rows)
    if modes.vectors.size:
        modes, error = _without_zeros(modes, closed)
        error += _settle_vectors(modes, tolerance / 4)
    # A minor or an entropy can gather the error of every mode.
    gain = count / 2 if whole else 1
    accuracy = max(tolerance / 4 / gain, 4 * _EPSILON)
    spectra, in_range = _spectra(modes, whole, accuracy)
    neighbours, matrix = np.zeros((rows, count)), np.zeros((rows, *[count // 2 * whole] * 2))
    signs = np.empty(rows)
    for add, chosen in ((covariance.in_floats, in_range), (covariance.in_wide_numbers, ~in_range)):
        if chosen.all():
            signs = add(modes.hops, modes.frustrated, spectra, accuracy, neighbours, matrix)
        elif chosen.any():
            parts = neighbours[chosen], matrix[chosen]
            given = modes.hops[chosen], modes.frustrated[chosen], spectra[chosen]
            signs[chosen] = add(*given, accuracy, *parts)
            neighbours[chosen], matrix[chosen] = parts
    if modes.frustrated.any():
        # The lowest mode counts with the sign that keeps the parity even: its own if A > B.
        missing = np.where(modes.ordered, 1 + signs, 1 - signs)[:, None]
        right, left = missing * modes.vectors[:, 0], modes.vectors[:, 1]
        neighbours[:, ::2] += right * left
        neighbours[:, 1::2] -= np.roll(right, -1, axis=1) * left
        if whole:
            matrix += right[:, :, None] * left[:, None, :]
    return State(neighbours, matrix, error + 2 * gain * accuracy + 16 * (count + 32) * _EPSILON)


def _without_zeros(modes: Modes, closed: bool) -> tuple[Modes, np.ndarray]:
    """Put faint hops for zero fields and for a ring's only zero bond, and say what that can change.

    They pick the flip-even one of two equal ground states, and carry the correlation across a bond.
    """
    replaced = modes.hops == 0
    replaced[:, 1::2] &= closed & (replaced[:, 1::2].sum(axis=1, keepdims=True) == 1)
    if not replaced.any():
        return modes, np.zeros(len(replaced))
    modes.refine(lambda found: replaced.any(axis=1) & ~_is_resolved(*log_even_gaps(found)))
    gaps, errors = log_even_gaps(modes)
    faint = np.maximum(np.minimum(gaps, 0) + _LOG_FAINT, _LOG_FAINTEST)
    error = 4 * replaced.sum(axis=1) * np.exp(np.minimum(faint - gaps, 0))
    error[replaced.any(axis=1) & ~_is_resolved(gaps, errors)] = np.inf
    hops = np.where(replaced, np.exp(faint)[:, None], modes.hops)
    return Modes.find(hops, modes.frustrated, Mode.SPLIT, vectors=True), error


def _is_resolved(logs: np.ndarray, log_errors: np.ndarray) -> np.ndarray:
    return logs > log_errors + 1


def _settle_vectors(modes: Modes, tolerance: float) -> np.ndarray:
    """Refine the frustrated rows that need their lowest mode's vectors, and return the errors."""

    def errors(found: Modes) -> np.ndarray:
        logs = found.logs
        apart = logs[:, Mode.MINUS] < logs[:, Mode.SECOND] - math.log(2)
        needed = found.frustrated & (found.ordered | apart)
        with np.errstate(invalid="ignore", over="ignore"):
            mixing = 4 * np.exp(found.log_errors[:, Mode.SPLIT] - logs[:, Mode.SPLIT])
        return np.where(needed, np.where(found.vectors.any(axis=(1, 2)), mixing, np.inf), 0.0)

    modes.refine(lambda found: errors(found) > tolerance)
    return errors(modes)


def _spectra(modes: Modes, whole: bool, accuracy: float) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `covariance`'s argument of that name, and whether floats can serve each."""
    hops, logs = modes.hops, modes.logs
    first, second = logs[:, Mode.PLUS], logs[:, Mode.SECOND]
    if modes.vectors.size:
        weakest = np.log(hops.min(axis=1, where=hops > 0, initial=1.0))
        # The node of a lone mode adds 2σ₁/σ₂ to the sign of the others.
        lone = first < np.minimum(second, 0) + math.log(accuracy / 100)
    else:
        weakest = np.log(hops[:, : None if hops[0, -1] else -1].min(axis=1))
        lone = np.zeros(len(hops), bool)
    # Energies below ω add at most ω/t to the entry of a hop t.
    floor = -np.inf if whole else weakest + math.log(accuracy)
    spectra = np.empty((len(hops), 3))
    spectra[:, 0] = logs[:, Mode.MINUS]
    spectra[:, 1] = np.maximum(np.where(lone, second, first), floor)
    spectra[:, 2] = np.where(lone & (first > floor) & ~modes.frustrated, first, -np.inf)
    spectra[modes.frustrated, 1] = second[modes.frustrated] - math.log(2)
    lowest = np.where(spectra[:, 2] > -np.inf, spectra[:, 2], spectra[:, 1])
    return spectra, np.minimum(lowest, weakest) > covariance.LOG_LOWEST_FLOAT
