"""Oracles for exact diagonalisation that share no code with it."""

from functools import reduce

import numpy as np
from scipy import sparse

from solvers import solve
from solvers.method import Status
from tests.support.hopping import brute_force


def solve_shared(comm, system, **settings):
    """Labels by `ed`, with every instance spread over all ranks."""
    return solve(system, method="ed", comm=comm, ranks_per_instance=comm.size, **settings)


def fermion_matrix(system, particles, potential):
    """H from Jordan-Wigner strings on the whole Fock space, cut to a sector, and its n_i."""
    sites = system.sites
    lower, parity, one = np.eye(2, k=1), np.diag([1.0, -1.0]), np.eye(2)

    def annihilator(site):
        factors = [one] * (sites - 1 - site) + [lower] + [parity] * site
        return reduce(lambda a, b: sparse.kron(a, b, "csr"), map(sparse.csr_array, factors))

    c = [annihilator(site) for site in range(sites)]
    n = [each.T @ each for each in c]
    matrix = sum(
        -system.hopping * (c[i - 1].T @ c[i] + c[i].T @ c[i - 1])
        + system.interaction * n[i - 1] @ n[i]
        + potential[i] * n[i]
        for i in range(sites)
    )
    filled = np.array([each.diagonal() for each in n]).T
    sector = np.flatnonzero(filled.sum(axis=1) == particles)
    return matrix.tocsr()[sector][:, sector].toarray(), filled[sector]


def fermion_spectrum(system, particles, potential):
    """All levels, the ground state, and its ⟨n_i n_j⟩."""
    matrix, filled = fermion_matrix(system, particles, potential)
    levels, states = np.linalg.eigh(matrix)
    return levels, states[:, 0], (filled.T * states[:, 0] ** 2) @ filled


def check_hopping(comm, system, labels, row=0):
    """Every label lies within its error of the truth."""
    inputs = {name: labels[name][row] for name in system.input_names}
    exact = comm.bcast(None if comm.rank else brute_force(system, inputs))
    names = exact.keys() & labels.keys()
    stateless = {"energy", "gap", "particles"}
    if labels["status"][row] == Status.DEGENERATE:
        assert exact["gap"] < 1e-6
        assert all(np.isnan(labels[name][row]).all() for name in names - stateless)
        names &= stateless
    for name in names:
        error = labels[f"{name}_error"][row] if f"{name}_error" in labels else 1e-7
        slack = 1e-12 if name in stateless else 1e-13 / exact["gap"]
        assert (abs(labels[name][row] - exact[name]) <= error + slack).all(), name
