"""Annealing: a window minimises ⟨H⟩ − T·S, where S is the entanglement entropy at its cut.

Two states that differ on both sides of a cut, such as a particle in either of two distant wells,
add entropy when they are superposed. Each then keeps the weight exp(−E/T), and stays in the bases
until its energy is known well enough to judge it. Plain sweeps would keep only the one that looks
lower at first. The gradient of −T·S is the potential T·ln ρ on the left block.
"""

from functools import cache
from itertools import product

import numpy as np

from solvers.dmrg.blas import gemm, view
from solvers.dmrg.blocks import Basis, offsets
from solvers.dmrg.mpo import IDENTITY, Crossing
from solvers.runtime.kernels import kernel

_STIRRING = 0.3
"""Of the temperature."""


def stirred(crossing: Crossing, modulus: int, temperature: float) -> Crossing:
    """`crossing`, plus every change of the window's two sites that keeps the charge.

    Entropy only amplifies what is there. This seeds what no term leads to, such as an excitation
    passing between sites that follow each other in the chain but have no bond.
    """
    moves = _moves(modulus)
    weights = np.full(len(moves), -_STIRRING * temperature)
    return Crossing(
        np.concatenate([crossing.elements, moves]), np.concatenate([crossing.weights, weights])
    )


@cache
def _moves(modulus: int) -> np.ndarray:
    return np.array(
        [
            (IDENTITY, new, old, IDENTITY, next_new, next_old)
            for new, old, next_new, next_old in product((0, 1), repeat=4)
            if (new, next_new) != (old, next_old)
            and not (new - old + next_new - next_old) % modulus
        ]
    )


@kernel
def with_potential(
    hamiltonian: np.ndarray, basis: Basis, levels: np.ndarray, mean: float
) -> np.ndarray:
    """An enlarged block's `hamiltonian` − `mean` + Σ levels_k |k⟩⟨k|, over `basis`."""
    result, scaled = hamiltonian.copy(), basis.data.copy()
    squares, count = offsets(basis.wide, basis.wide), 0
    for q in range(len(basis.dims)):
        kept, wide, start = basis.dims[q], basis.wide[q], basis.starts[q]
        for i in range(kept):
            for j in range(wide):
                scaled[start + i * wide + j] *= levels[count + i]
        count += kept
        for i in range(wide):
            result[squares[q] + i * (wide + 1)] -= mean
        if kept:
            rows, square = view(basis.data, start, kept, wide, wide), result[squares[q] :]
            weighted = view(scaled, start, kept, wide, wide)
            gemm(1.0, rows.T, weighted, 1.0, view(square, 0, wide, wide, wide))
    return result
