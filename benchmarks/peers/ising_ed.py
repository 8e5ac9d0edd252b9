"""QuSpin's stored field term in the flip-even sector, under a bare Lanczos recurrence."""

import json
import sys
import time

import numpy as np
from quspin.basis import spin_basis_general
from quspin.operators import hamiltonian
from scipy.linalg import eigvalsh_tridiagonal
from scipy.linalg.blas import daxpy


def lowest_level(field_term, diagonal, settled):
    """Stops when a step changes the energy by less than `settled`, relatively."""
    current = np.exp(-0.3 * (diagonal - diagonal.min()))
    current /= np.linalg.norm(current)
    previous, alphas, betas, levels = None, [], [], [np.inf]
    while True:
        following = field_term @ current
        following += diagonal * current
        alphas.append(current @ following)
        levels.append(eigvalsh_tridiagonal(alphas, betas, "i", (0, 0))[0] if betas else alphas[0])
        if abs(levels[-1] - levels[-2]) < settled * abs(levels[-1]):
            return levels[-1]
        daxpy(current, following, a=-alphas[-1])
        if betas:
            daxpy(previous, following, a=-betas[-1])
        betas.append(np.linalg.norm(following))
        following *= 1 / betas[-1]
        previous, current = current, following


def main(sites, field, bonds, couplings, settled):
    basis = spin_basis_general(sites, pauli=1, flip=(-1 - np.arange(sites), 0))
    terms = [["x", [[-field, site] for site in range(sites)]]]
    checks = {"check_symm": False, "check_herm": False, "check_pcon": False}
    field_term = hamiltonian(terms, [], basis=basis, dtype=np.float64, **checks).static
    spins = [
        1 - 2 * (basis.states >> sites - 1 - site & 1).astype(np.int8) for site in range(sites)
    ]
    alignments = np.array([spins[i] * spins[j] for i, j in bonds])
    start = time.process_time()
    energies = [
        lowest_level(field_term, np.einsum("b,bs->s", -row, alignments), settled)
        for row in np.array(couplings)
    ]
    return {"seconds": (time.process_time() - start) / len(energies), "energies": energies}


if __name__ == "__main__":
    print(json.dumps(main(**json.load(sys.stdin))))
