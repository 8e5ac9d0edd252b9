"""The labels of a ground state of fixed charge, each with the error that its angle allows."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np

from solvers.ed.hopping.sector import Request, State
from solvers.method import Method
from solvers.operators.entropy import entropy_angle, entropy_error
from solvers.operators.fermions import basis, leading_sign
from solvers.systems import ChargedSystem, Heisenberg

_SUM_ROUNDING = 64 * sys.float_info.epsilon
"""What the sums over a state add to its angle."""


class Labeller:
    """An expectation value is off by at most the angle times the width of its spectrum."""

    def __init__(self, method: Method, system: ChargedSystem, pair_of_bond: np.ndarray) -> None:
        self._system, self._pair_of_bond = system, pair_of_bond
        self._wanted = wanted = {*method.measured, *["wavefunction"] * method.wavefunction}
        self._widths = {"z_magnetisation": 2.0, "zz_correlations": 2.0, "bond_correlations": 2.0}
        self._anisotropy = system.anisotropy if isinstance(system, Heisenberg) else None
        if self._anisotropy is not None:  # the levels are Δ and −Δ ± 2
            self._widths["bond_correlations"] = max(4.0, 2 + 2 * abs(self._anisotropy))
        tolerance = method.measurement_tolerance
        angles = [tolerance / width for name, width in self._widths.items() if name in wanted]
        angles = [max(angle - 2 * _SUM_ROUNDING, angle / 2) for angle in angles]
        if "entanglement" in wanted:
            angles.append(entropy_angle(tolerance, system.sites // 2))
        if system.fermionic or method.wavefunction:
            angles.append(method.tolerance if system.fermionic else tolerance)
        self.request = Request(
            angle=min(angles, default=None),
            gap_error=tolerance / 2 if "gap" in wanted else None,
            tolerance=None if system.fermionic else method.tolerance,
            pairs=system.fermionic or not wanted.isdisjoint(self._widths),
            hops="bond_correlations" in wanted,
            whole=not wanted.isdisjoint({"entanglement", "wavefunction"}),
        )

    def labels(self, state: State, particles: int, angle: float) -> dict[str, Any]:
        found: dict[str, Any] = {}
        if state.pairs is not None:
            pairs = (state.pairs + state.pairs.T) / 2  # symmetric to the last bit
            found = self._spins(pairs) if self._anisotropy is not None else {}
            found |= {"density_correlations": pairs, "density": pairs.diagonal()}
        if state.hops is not None:
            bonds = state.hops[self._pair_of_bond]
            if self._anisotropy is not None:
                along = found["zz_correlations"][*self._system.bonds.T]
                bonds = 2 * bonds + self._anisotropy * along
            found["bond_correlations"] = bonds
        for name, width in self._widths.items():
            found[f"{name}_error"] = width * (angle + _SUM_ROUNDING)
        if state.whole is not None and "wavefunction" in self._wanted:
            found["wavefunction"] = leading_sign(state.whole) * state.whole
        if state.whole is not None and "entanglement" in self._wanted:
            found["entanglement"] = _entropy(state.whole, self._system.sites, particles)
            found["entanglement_error"] = entropy_error(
                angle, self._system.sites // 2, len(state.whole)
            )
        return found

    @staticmethod
    def _spins(pairs: np.ndarray) -> dict[str, Any]:
        """Z = 1 − 2n."""
        z = 1 - 2 * pairs.diagonal()
        return {"z_magnetisation": z, "zz_correlations": np.add.outer(z, z) - 1 + 4 * pairs}


def _entropy(state: np.ndarray, sites: int, particles: int) -> float:
    """Of the lower half of the sites, whose density matrix has a block for each particle number."""
    cut = sites // 2
    held = np.bitwise_count(basis(sites, particles) & (1 << cut) - 1)
    total = 0.0
    for count in range(held.min(), held.max() + 1):
        block = state[held == count].reshape(-1, math.comb(cut, count))
        block = block if len(block) < block.shape[1] else block.T
        weights = np.linalg.eigvalsh(block @ block.T)
        total -= float(weights[weights > 0] @ np.log(weights[weights > 0]))
    return max(total, 0.0)
