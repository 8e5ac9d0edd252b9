"""QuSpin's matrices of the single bonds, merged once and weighted anew for each instance.

Heisenberg spins are solved with the spin flip, and ARPACK starts from the previous ground state.
"""

import json
import sys
import time

import numpy as np
from quspin.basis import spin_basis_general, spinless_fermion_basis_general
from scipy import sparse
from scipy.sparse.linalg import eigsh

_SUBSPACE = 14
"""ARPACK's quickest here."""


class Pattern:
    """H = Σ_b weight_b·(the two terms of bond b) + a diagonal, in one CSR matrix."""

    def __init__(self, basis, terms):
        size = basis.Ns
        everywhere = np.arange(size, dtype=np.int32)
        parts = [(everywhere, everywhere, np.full(size, -1, np.int16))]
        for bond, term in enumerate(terms):
            for name, sites in term:
                values, rows, columns = basis.Op(name, sites, 1.0, np.float64)
                kept = values != 0
                codes = (2 * bond + (values[kept] < 0)).astype(np.int16)
                parts.append((rows[kept].astype(np.int32), columns[kept].astype(np.int32), codes))
        rows, columns, codes = map(np.concatenate, zip(*parts, strict=True))
        order = rows.argsort(kind="stable")
        starts = np.r_[0, np.bincount(rows).cumsum()].astype(np.int32)
        self._codes, self._start = codes[order], None
        self._matrix = sparse.csr_array((np.zeros(len(order)), columns[order], starts))
        shifts = np.arange(basis.N, dtype=basis.states.dtype)[::-1]
        self.filled = (basis.states >> shifts[:, None] & 1).astype(np.int8)

    def lowest(self, weights, diagonal, tolerance):
        matrix = self._matrix
        np.take(np.outer(weights, [1, -1]).ravel(), self._codes, out=matrix.data, mode="wrap")
        matrix.data[matrix.indptr[:-1]] = diagonal
        levels, states = eigsh(matrix, 1, which="SA", v0=self._start, tol=tolerance, ncv=_SUBSPACE)
        self._start = states[:, 0]
        return levels[0], self._start


def heisenberg(sites, bonds):
    """A balanced antiferromagnet has a singlet ground state of known parity, with ⟨σσ⟩ = 3⟨ZZ⟩."""
    flip = (-1 - np.arange(sites), sites // 2 % 2)
    basis = spin_basis_general(sites, Nup=sites // 2, pauli=0, flip=flip)
    pattern = Pattern(basis, [[("+-", bond), ("-+", bond)] for bond in bonds])
    aligned = np.array([1 - 2 * (pattern.filled[i] ^ pattern.filled[j]) for i, j in bonds])

    def solve(row, tolerance):
        couplings = np.array(row["couplings"])
        diagonal = np.einsum("b,bs->s", couplings, aligned)
        _, state = pattern.lowest(2 * couplings, diagonal, tolerance)
        return 3 * np.einsum("bs,s->b", aligned, state**2)

    return solve


def fermions(sites, bonds, interaction):
    basis = spinless_fermion_basis_general(sites, Nf=sites // 2)
    pattern = Pattern(basis, [[("+-", bond), ("+-", bond[::-1])] for bond in bonds])
    filled = pattern.filled.astype(float)
    pairing = interaction * sum(filled[i] * filled[j] for i, j in bonds)

    def solve(row, tolerance):
        diagonal = pairing + row["potential"] @ filled
        weighted = filled * pattern.lowest(-np.array(row["hoppings"]), diagonal, tolerance)[1]
        return weighted @ weighted.T

    return solve


def main(kind, system, rows, exact, allowed, tolerances):
    """The seconds per instance and the error, at the first tolerance that is accurate enough.

    The first row only gives the start vector.
    """
    solve = {"heisenberg": heisenberg, "fermions": fermions}[kind](**system)
    for tolerance in tolerances:
        solve(rows[0], 1e-3)
        start = time.process_time()
        found = [solve(row, tolerance) for row in rows[1:]]
        seconds = (time.process_time() - start) / len(found)
        if (error := np.abs(np.array(found) - exact[1:]).max()) <= allowed:
            break
    return seconds, error, tolerance


if __name__ == "__main__":
    print(json.dumps(main(**json.load(sys.stdin))))
