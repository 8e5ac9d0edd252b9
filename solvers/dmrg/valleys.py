"""Where a frustrated Ising chain starts: with the best block for every arrangement of its edge.

At a small field, sweeps cannot leave the valley that they start in. A block's lowest states are no
start there: they are local excitations of one valley, and the rest of the ring may prefer another.
The rest sees only the spins at the block's edge, so keeping low states for each arrangement of
those is dynamic programming, exact at zero field if all arrangements fit.
"""

import numpy as np

from solvers.dmrg.blocks import Basis, Block, empty_block, enlarged, enlarged_hamiltonian, grow
from solvers.dmrg.mpo import Mpo

_LEVELS = 4
_MOST_STATES = 256


def valley_bases(mpo: Mpo) -> list[Basis]:
    """The bases of the blocks that grow from the far end."""
    block, bases = empty_block(2), []
    edge_spins = max(len(step.shifts) for step in mpo.steps[1]) - 1
    most = min(_LEVELS << edge_spins - 1, _MOST_STATES)
    for step in mpo.steps[1][:-1]:
        hamiltonian, size = enlarged_hamiltonian(block, step, 0.0), enlarged(block.dims)[0]
        whole = grow(block, step, hamiltonian, 0.0, _basis(np.eye(size), np.eye(size)))
        bases.append(_lowest_by_edge(whole, most))
        block = grow(block, step, hamiltonian, 0.0, bases[-1])
    return bases


def _lowest_by_edge(block: Block, most: int) -> Basis:
    """Every arrangement's lowest state, then every second lowest, and so on while there is room.

    The open channels are the edge spins Z_k. The products Z_1 Z_k tell arrangements apart within
    a parity, and Z_1 carries the even states to their odd partners.
    """
    size = block.dims[0]

    def matrix(channel: int, parity: int) -> np.ndarray:
        return block.data[block.starts[channel, parity] :][: size * size].reshape(size, size)

    to_odd = matrix(1, 0)
    # One Newton step back to an orthogonal matrix, or rounding would multiply from site to site.
    to_odd = 1.5 * to_odd - 0.5 * to_odd @ (to_odd.T @ to_odd)
    weights = np.random.default_rng(0).random(len(block.shifts))  # no two signed sums coincide
    edge = sum(weights[k] * matrix(k, 0) for k in range(1, len(block.shifts)))
    marks, vectors = np.linalg.eigh(to_odd.T @ edge)
    hamiltonian = (matrix(0, 0) + to_odd.T @ matrix(0, 1) @ to_odd) / 2
    energies, states = [], []
    levels: list[int] = []
    for space in np.split(vectors.T, np.flatnonzero(np.diff(marks) > 1e-9) + 1):
        values, rotation = np.linalg.eigh(space @ hamiltonian @ space.T)
        energies += list(values)
        levels += range(len(values))
        states += list(rotation.T @ space)
    even = np.array(states)[np.lexsort((energies, levels))[:most]]
    return _basis(even, even @ to_odd.T)


def _basis(even: np.ndarray, odd: np.ndarray) -> Basis:
    kept, wide = even.shape
    data = np.concatenate([even.ravel(), odd.ravel()])
    return Basis(np.full(2, kept), np.full(2, wide), np.arange(3) * even.size, data)
