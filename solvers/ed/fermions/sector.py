"""The ground state of one particle number by iteration."""

from __future__ import annotations

import math

import numpy as np

from solvers.ed.fermions.ground_state import GroundState, excitation_costs
from solvers.ed.iteration.eigensolver import Eigensolver
from solvers.ed.iteration.levels import Levels, Problem
from solvers.ed.iteration.start import boltzmann, inverse_temperature, noise
from solvers.ed.settings import Ed
from solvers.method import Status
from solvers.operators.fermion_tiles import FermionOperator
from solvers.operators.rounding import degenerate_gap, rounding
from solvers.operators.share import Share
from solvers.runtime.mpi import Comm
from solvers.systems import Fermions


class IterativeSector:
    """No ⟨n_i n_j⟩ is off by more than the angle by which the state is."""

    def __init__(self, method: Ed, system: Fermions, particles: int, comm: Comm) -> None:
        self._method, self._system, self._particles = method, system, particles
        sites = system.sites
        self._operator = FermionOperator(system, particles)
        self._share = Share(self._operator, comm)
        # The gap falls as 1/N while the kinetic energy, which scales it, grows as N.
        self._solver = Eigensolver(self._share, method, bottom=min(17 / sites**2, 0.12))
        self._levels = Levels(self._solver)
        self._first_wave = self._density_wave(1)
        self._phase = None
        if particles % 2 == 0:
            # The boundary sign is half a flux quantum, which a standing wave in Σ i·n_i absorbs.
            self._phase = np.cos(self._one_body(np.pi / sites * np.arange(sites)) + 1)

    def solve(self, potential: np.ndarray) -> GroundState:
        system, share, solver, levels = self._system, self._share, self._solver, self._levels
        filled, empty, constant = excitation_costs(potential, self._particles)
        self._operator.diagonal(
            filled, empty, system.interaction, share.first, share.last, solver.diagonal
        )
        offset = solver.load()
        constant += offset
        barrier = max(abs(system.interaction), (filled + empty).mean())
        problem = Problem(
            beta=inverse_temperature(barrier, system.hopping),
            modulation=lambda seed: self._first_wave if seed == 1 else self._density_wave(seed),
            # Only with an even particle number can symmetry force a degeneracy.
            unseen=1e-3 if self._particles % 2 else 1e-5,
            rounding=rounding(system, solver.floor + offset),
            degenerate=degenerate_gap(system, solver.floor + offset),
        )
        boltzmann(solver.diagonal, solver.floor, problem.beta, levels.state)
        if self._phase is not None:
            # Symmetry must not make the start orthogonal to the ground state.
            noise(share.low, 0, solver.workspace)
            levels.state *= self._phase + 0.01 * solver.workspace
        tolerance = self._method.tolerance
        # A loose tolerance must not blur the difference between a small gap and none.
        usual = min(tolerance, 1e-7) * 0.2 * system.hopping / system.sites
        level = levels.lowest(problem, usual, tolerance)
        energy = level.energy + constant
        error = level.error + problem.rounding + rounding(system, constant)
        if level.status != Status.DONE:
            return GroundState(level.status, energy, error)
        correlations = self._operator.correlations(levels.state, share.first, share.last)
        wavefunction = None
        if self._method.wavefunction and (whole := share.gather(levels.state)) is not None:
            wavefunction = whole[self._operator.ascending]
        return GroundState(level.status, energy, error, share.total(correlations), wavefunction)

    def _one_body(self, values: np.ndarray) -> np.ndarray:
        """Σ values_i n_i on this rank's states, in single precision."""
        share = self._share
        out = self._solver.workspace
        self._operator.diagonal(values, 0 * values, 0.0, share.first, share.last, out)
        return out.astype(np.float32)

    def _density_wave(self, seed: int) -> np.ndarray:
        sites = self._system.sites
        values = np.random.default_rng(seed).normal(size=sites)
        return self._one_body((values - values.mean()) * 2 / math.sqrt(sites))
