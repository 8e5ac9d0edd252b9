"""A fermion ground state, and the limits that rounding sets on it."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass

import numpy as np

from solvers.method import Status
from solvers.systems import Fermions


@dataclass(frozen=True)
class GroundState:
    """The result for one particle number. Only a state that is done has the last two fields."""

    status: Status
    energy: float
    energy_error: float
    correlations: np.ndarray | None = None
    wavefunction: np.ndarray | None = None


def excitation_costs(potential: np.ndarray, particles: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Split Σ v_i n_i into Σ filled_i n_i + Σ empty_i (1 − n_i) + constant, with no negative cost.

    Low states then have small diagonal elements, which deep wells and offsets cannot round away.
    """
    ordered = np.sort(potential)
    relative = potential - ordered[max(particles - 1, 0)]
    return np.maximum(relative, 0), np.maximum(-relative, 0), math.fsum(ordered[:particles])


def rounding(system: Fermions, energy: float) -> float:
    """The change in H, on states near `energy`, that double precision cannot rule out."""
    return 2 * sys.float_info.epsilon * (abs(energy) + system.hopping * system.sites)


def degenerate_gap(system: Fermions, energy: float) -> float:
    """The gap below which rounding would turn the ground state by about the default tolerance."""
    return 1e-8 * system.hopping * system.sites + 4 * rounding(system, energy)
