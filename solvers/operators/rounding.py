"""The limits that rounding sets on a ground state, whatever the method."""

import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class Precision:
    kinetic: float
    """The sum of the hoppings or transverse fields."""

    def rounding(self, energy: float) -> float:
        """The change in H, on states near `energy`, that double precision cannot rule out."""
        return 2 * sys.float_info.epsilon * (abs(energy) + self.kinetic)

    def degenerate_gap(self, energy: float) -> float:
        """The gap below which rounding would turn the state by about the default tolerance."""
        return 1e-8 * self.kinetic + 4 * self.rounding(energy)
