"""The terms of the two systems, in units of the hopping or the field."""

import math

import numpy as np

from solvers.dmrg.mpo import Local, Terms
from solvers.systems import Fermions, Ising


def ring_bonds(sites: int) -> np.ndarray:
    site = np.arange(sites)
    return np.c_[site, (site + 1) % sites]


def fermion_terms(system: Fermions, potential: np.ndarray, particles: int) -> Terms:
    """Hard-core bosons, which have the fermions' energy and densities (Jordan and Wigner).

    Only the hop across the boundary passes the other particles, and takes their parity as a sign.
    """
    sites, interaction = system.sites, system.interaction / system.hopping
    pairs = []
    for i, j in ring_bonds(sites).tolist():
        hop = 1.0 if j == 0 and particles % 2 == 0 else -1.0
        pairs += [
            (hop, (i, Local.RAISE), (j, Local.LOWER)),
            (hop, (i, Local.LOWER), (j, Local.RAISE)),
            (interaction, (i, Local.POLARISATION), (j, Local.POLARISATION)),
        ]
    # Measured from the Fermi level, an offset leaves the blocks' energies small.
    level = float(np.sort(potential)[max(particles - 1, 0)])
    fields = (potential - level) / system.hopping
    constant = system.interaction * (particles - sites / 4) + level * particles
    constant += math.fsum(potential - level) / 2
    return Terms(fields, pairs, particles, sites + 2, system.hopping, constant)


def ising_terms(system: Ising, couplings: np.ndarray) -> Terms:
    """In the eigenbasis of X, where Z flips a spin and the ground state has even parity."""
    pairs = [
        (-coupling / system.field, (i, Local.FLIP), (j, Local.FLIP))
        for coupling, (i, j) in zip(couplings.tolist(), system.bonds.tolist(), strict=True)
    ]
    return Terms(np.full(system.sites, 2.0), pairs, 0, 2, system.field, 0.0)
