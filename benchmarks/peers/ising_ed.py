"""QuSpin's stored field term, refilled for each instance, under bare Lanczos or warm ARPACK.

Without z fields it works in the sectors of the global flip, and takes the gap from the odd one.
"""

import json
import sys
import time

import numpy as np
from quspin.basis import spin_basis_general
from quspin.operators import hamiltonian
from scipy.linalg import eigvalsh_tridiagonal
from scipy.linalg.blas import daxpy
from scipy.sparse.linalg import LinearOperator, eigsh


class Sector:
    def __init__(self, sites, bonds, parity):
        symmetry = {} if parity is None else {"flip": (-1 - np.arange(sites), parity)}
        basis = spin_basis_general(sites, pauli=1, **symmetry)
        # Each entry holds its site's number and its sign, so that any fields can be put in.
        terms = [["x", [[site + 1, site] for site in range(sites)]]]
        checks = {"check_symm": False, "check_herm": False, "check_pcon": False}
        self.moves = hamiltonian(terms, [], basis=basis, dtype=np.float64, **checks).static.tocsr()
        self._entries, self._fields = np.rint(self.moves.data).astype(np.intp) + sites, None
        bits = [basis.states >> sites - 1 - site & 1 for site in range(sites)]
        self.spins = 2 * np.array(bits, np.int8) - 1
        self._alignments = np.array([self.spins[i] * self.spins[j] for i, j in bonds])

    def load(self, fields):
        if not np.array_equal(fields, self._fields):
            np.r_[fields[::-1], 0, -fields].take(self._entries, out=self.moves.data, mode="clip")
            self._fields = fields

    def diagonal(self, couplings, z_fields):
        diagonal = np.einsum("b,bs->s", -couplings, self._alignments)
        return diagonal - np.einsum("i,is->s", z_fields, self.spins) if z_fields.any() else diagonal

    def product(self, diagonal, vector):
        image = self.moves @ vector
        image += diagonal * vector
        return image

    def arpack(self, diagonal, start, count, tolerance, vectors):
        matrix = LinearOperator(self.moves.shape, lambda x: self.product(diagonal, x), dtype=float)
        settings = {"v0": start, "tol": tolerance, "ncv": 8 + 4 * count}
        return eigsh(matrix, count, which="SA", return_eigenvectors=vectors, **settings)


def warm_start(diagonal):
    start = np.exp(-0.3 * (diagonal - diagonal.min()))
    return start / np.linalg.norm(start)


def lowest_level(sector, diagonal, settled):
    """Stops when a step changes the energy by less than `settled`, relatively."""
    current, previous, alphas, betas, levels = warm_start(diagonal), None, [], [], [np.inf]
    while True:
        following = sector.product(diagonal, current)
        alphas.append(current @ following)
        levels.append(eigvalsh_tridiagonal(alphas, betas, "i", (0, 0))[0] if betas else alphas[0])
        if abs(levels[-1] - levels[-2]) < settled * abs(levels[-1]):
            return {"energy": levels[-1]}
        daxpy(current, following, a=-alphas[-1])
        if betas:
            daxpy(previous, following, a=-betas[-1])
        betas.append(np.linalg.norm(following))
        following *= 1 / betas[-1]
        previous, current = current, following


def gap_and_correlations(sectors, diagonal, tolerance):
    """An energy converges as the square of a state, so the odd sector stops earlier."""
    first, *odd = sectors
    levels, states = first.arpack(diagonal, warm_start(diagonal), 1 if odd else 2, tolerance, True)
    weighted = first.spins * states[:, 0]
    pairs = weighted @ weighted.T
    if odd:
        start = np.linalg.eigh(pairs)[1][:, -1] @ weighted
        levels = [*levels, *odd[0].arpack(diagonal, start, 1, tolerance**0.6, False)]
    return {"energy": levels[0], "gap": levels[1] - levels[0], "zz_correlations": pairs.tolist()}


def main(sites, bonds, couplings, fields, z_fields, observe, tolerance):
    parities = [None] if np.any(z_fields) else [0, 1] if observe else [0]
    sectors = [Sector(sites, bonds, parity) for parity in parities]
    rows, start = [], time.process_time()
    for coupling, field, z_field in zip(*map(np.array, (couplings, fields, z_fields)), strict=True):
        for sector in sectors:
            sector.load(field)
        diagonal = sectors[0].diagonal(coupling, z_field)
        if observe:
            rows.append(gap_and_correlations(sectors, diagonal, tolerance))
        else:
            rows.append(lowest_level(sectors[0], diagonal, tolerance))
    seconds = (time.process_time() - start) / len(rows)
    return {"seconds": seconds, "labels": {name: [row[name] for row in rows] for name in rows[0]}}


if __name__ == "__main__":
    print(json.dumps(main(**json.load(sys.stdin))))
