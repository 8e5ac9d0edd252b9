"""A fermion ground state."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from solvers.method import Status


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
