"""Densities of small rings, which stand in for training rows that are no longer at hand."""

from __future__ import annotations

import math
from contextlib import suppress

import numpy as np
from scipy.sparse.linalg import eigsh

from solvers.operators.fermions import FermionSector
from solvers.runtime.errors import QuenchedError
from solvers.systems import Fermions, System
from training.domain.domain import Sample, parity
from training.tasks.density import fermions

_MOST_STATES, _ROWS = 4000, 150
"""These take about a second."""
_MOST_SITES = 62


def solved_densities(system: System) -> Sample:
    ring = _small_ring(fermions(system))
    sectors = [FermionSector(ring, number) for number in ring.sectors]
    densities = []
    for potential in ring.draw(0, 0, _ROWS)["potential"]:
        found = []
        for number, sector in zip(ring.sectors, sectors, strict=True):
            start = np.random.default_rng(0).standard_normal(sector.dimension)
            energy, state = eigsh(sector.hamiltonian(potential), 1, which="SA", v0=start, tol=1e-6)
            found.append((energy[0] - ring.interaction * number, sector.density(state[:, 0])))
        densities.append(min(found, key=lambda pair: pair[0])[1])
    return Sample({"density": np.array(densities)}, ring)


def _small_ring(ring: Fermions) -> Fermions:
    """The largest ring of the same kind that is quickly solved."""
    for sites in range(min(ring.sites, _MOST_SITES), 2, -1):
        with suppress(QuenchedError):
            small = ring.resized(sites)
            if (
                parity(small) == parity(ring)
                and 1 < math.comb(sites, small.sectors[0]) <= _MOST_STATES
            ):
                return small
    raise QuenchedError("its rings are too large to solve again")
