"""The terms of an instance's Hamiltonian."""

import math

import numpy as np

from solvers.dmrg.order import bond_matrix
from solvers.dmrg.terms import NO_CHARGE, PARITY, Factor, Local, Terms
from solvers.systems.charged import Particles

_LEAST_UNIT = 1e-4
"""Of the strongest coupling. It gives a scale to an instance with no quantum term."""

_OUTLIER = 3.0


def _pairs(matrix: np.ndarray, first: Local, second: Local) -> list[tuple[float, Factor, Factor]]:
    ends = np.argwhere(np.triu(matrix)).tolist()
    return [(float(matrix[i, j]), (i, first), (j, second)) for i, j in ends]


def _unit(quantum: np.ndarray, classical: np.ndarray) -> float:
    typical = math.sqrt(np.mean(quantum**2)) if quantum.size else 0.0
    return max(typical, _LEAST_UNIT * np.abs(classical).max()) or 1.0


def particle_terms(particles: Particles, bonds: np.ndarray, number: int, fermionic: bool) -> Terms:
    """Hard-core bosons. Fermions add Jordan-Wigner strings, which follow the order of the chain."""
    sites = len(particles.potential)
    hoppings = bond_matrix(sites, bonds, particles.hoppings)
    interactions = bond_matrix(sites, bonds, particles.interactions)
    unit = _unit(hoppings[hoppings != 0], interactions)
    pairs = _pairs(-hoppings / unit, Local.RAISE, Local.LOWER)
    pairs += _pairs(-hoppings / unit, Local.LOWER, Local.RAISE)
    pairs += _pairs(interactions / unit, Local.POLARISATION, Local.POLARISATION)
    potential = particles.potential + interactions.sum(axis=1) / 2
    # Measured from the Fermi level, an offset leaves the blocks' energies small.
    level = float(np.sort(potential)[max(number - 1, 0)])
    parts = [particles.constant, level * number, *(potential - level) / 2, -interactions.sum() / 8]
    singles = {Local.POLARISATION: (potential - level) / unit}
    return Terms(singles, pairs, number, sites + 2, unit, math.fsum(parts), fermionic)


def ising_terms(couplings: np.ndarray, fields: np.ndarray, z_fields: np.ndarray) -> Terms:
    """From the matrix of couplings. Without a z field, the even sector in the eigenbasis of X.

    There Z is the flip and X = −2·(n − 1/2). With a z field, X is the flip and Z = 2·(n − 1/2).
    """
    # A field far above its neighbours and its own couplings just holds its spin, and sets no scale.
    usual = np.maximum(np.abs(couplings).sum(axis=1), np.median(fields))
    unit = _unit(np.minimum(fields, _OUTLIER * usual), couplings)
    if not z_fields.any():
        pairs = _pairs(-couplings / unit, Local.FLIP, Local.FLIP)
        return Terms({Local.POLARISATION: 2 * fields / unit}, pairs, 0, PARITY, unit)
    pairs = _pairs(-4 * couplings / unit, Local.POLARISATION, Local.POLARISATION)
    singles = {Local.POLARISATION: -2 * z_fields / unit, Local.FLIP: -fields / unit}
    return Terms(singles, pairs, 0, NO_CHARGE, unit)
