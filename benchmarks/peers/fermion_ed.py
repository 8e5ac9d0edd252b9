"""QuSpin's clean matrix with its diagonal overwritten, and ARPACK from the clean ground state."""

import json
import sys
import time

import numpy as np
from quspin.basis import spinless_fermion_basis_1d
from quspin.operators import hamiltonian
from scipy.sparse.linalg import eigsh


def main(sites, interaction, potentials, tolerances):
    """For each of ARPACK's tolerances, the seconds per instance and the correlations."""
    basis = spinless_fermion_basis_1d(sites, Nf=sites // 2)
    bonds = [(site, (site + 1) % sites) for site in range(sites)]
    terms = [
        ["+-", [[-1.0, *pair] for bond in bonds for pair in (bond, bond[::-1])]],
        ["nn", [[interaction, *bond] for bond in bonds]],
    ]
    checks = {"check_symm": False, "check_herm": False, "check_pcon": False}
    matrix = hamiltonian(terms, [], basis=basis, dtype=np.float64, **checks).tocsr()
    clean_diagonal = matrix.diagonal()
    warm = eigsh(matrix, 1, which="SA", v0=np.ones(basis.Ns), tol=1e-4)[1][:, 0]
    matrix.setdiag(1.0)
    entries = matrix.tocoo()
    on_diagonal = np.flatnonzero(entries.row == entries.col)
    filled = (basis.states[:, None].astype(int) >> np.arange(sites)[::-1] & 1).astype(float)

    def correlations(potential, tolerance):
        matrix.data[on_diagonal] = clean_diagonal + filled @ potential
        weighted = filled * eigsh(matrix, 1, which="SA", v0=warm, tol=tolerance)[1]
        return weighted.T @ weighted

    runs = []
    for tolerance in tolerances:
        start = time.process_time()
        found = [correlations(potential, tolerance) for potential in np.array(potentials)]
        seconds = (time.process_time() - start) / len(found)
        runs.append({"seconds": seconds, "correlations": np.array(found).tolist()})
    return runs


if __name__ == "__main__":
    print(json.dumps(main(**json.load(sys.stdin))))
