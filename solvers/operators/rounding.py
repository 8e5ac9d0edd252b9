"""The limits that rounding sets on a fermion ground state, whatever the method."""

import sys

from solvers.systems import Fermions


def rounding(system: Fermions, energy: float) -> float:
    """The change in H, on states near `energy`, that double precision cannot rule out."""
    return 2 * sys.float_info.epsilon * (abs(energy) + system.hopping * system.sites)


def degenerate_gap(system: Fermions, energy: float) -> float:
    """The gap below which rounding would turn the ground state by about the default tolerance."""
    return 1e-8 * system.hopping * system.sites + 4 * rounding(system, energy)
