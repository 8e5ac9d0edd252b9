"""The ground state of one particle number by iteration, with the gap that bounds its error."""

from __future__ import annotations

import math

import numpy as np

from solvers.ed.eigensolver import Eigensolver, Estimate
from solvers.ed.ground_state import GroundState, excitation_costs
from solvers.ed.method import FermionEd
from solvers.ed.start import boltzmann, inverse_temperature, noise
from solvers.method import Status
from solvers.operators.fermion_tiles import FermionOperator
from solvers.operators.rounding import degenerate_gap, rounding
from solvers.operators.share import Share
from solvers.runtime.mpi import Comm

_LARGEST_CLUSTER = 8
_MOST_PASSES = 5
_REACHABLE = 8
"""The least residual asked of the eigensolver, in units of `rounding`."""


class _Stalled(Exception):
    """The iteration missed a residual that the tolerance needs."""


class IterativeSector:
    """A residual r turns the state by at most r/gap, which bounds the error of any ⟨n_i n_j⟩.

    So every instance gets a second solve, orthogonal to the first, that finds the gap.
    """

    def __init__(self, method: FermionEd, particles: int, comm: Comm) -> None:
        self._method, self._particles = method, particles
        sites = method.system.sites
        self._operator = FermionOperator(method.system, particles)
        self._share = share = Share(self._operator, comm)
        # The gap falls as 1/N while the kinetic energy, which scales it, grows as N.
        self._solver = Eigensolver(share, method, bottom=min(17 / sites**2, 0.12))
        self._ground, self._next = np.empty(share.size), np.empty(share.size)
        self._modulation = self._random_modulation(1)
        self._phase = None
        if particles % 2 == 0:
            # The boundary sign is half a flux quantum, which a standing wave in Σ i·n_i absorbs.
            self._phase = np.cos(self._one_body(np.pi / sites * np.arange(sites)) + 1)
        self._floor = self._beta = self._degenerate = self._rounding = 0.0

    def solve(self, potential: np.ndarray) -> GroundState:
        system, share, solver = self._method.system, self._share, self._solver
        filled, empty, constant = excitation_costs(potential, self._particles)
        self._operator.diagonal(
            filled, empty, system.interaction, share.first, share.last, solver.diagonal
        )
        self._floor, offset = solver.load()
        constant += offset
        self._rounding = rounding(system, self._floor + offset)
        self._degenerate = degenerate_gap(system, self._floor + offset)
        barrier = max(abs(system.interaction), (filled + empty).mean())
        self._beta = inverse_temperature(barrier, system.hopping)
        boltzmann(solver.diagonal, self._floor, self._beta, self._ground)
        if self._phase is not None:
            # Symmetry must not make the start orthogonal to the ground state.
            noise(share.low, 0, self._next)
            self._ground *= self._phase + 0.01 * self._next
        try:
            status, energy, error = self._converge()
        except _Stalled:
            return GroundState(Status.NOT_CONVERGED, math.nan, math.inf)
        error += self._rounding + rounding(system, constant)
        if status == Status.DEGENERATE:
            return GroundState(status, energy + constant, error)
        correlations = self._operator.correlations(self._ground, share.first, share.last)
        wavefunction = self._gather() if self._method.wavefunction else None
        return GroundState(
            status, energy + constant, error, share.total(correlations), wavefunction
        )

    def _converge(self) -> tuple[Status, float, float]:
        """The status, the energy and its error, with the state left in `_ground`."""
        system, tolerance = self._method.system, self._method.tolerance
        # A loose tolerance must not blur the difference between a small gap and none.
        usual = min(tolerance, 1e-7) * 0.2 * system.hopping / system.sites
        target = max(usual, self._reachable(self._floor))
        found = self._solver.ground_state(self._ground, target)
        if not found.residual <= max(target, self._degenerate / 10):
            raise _Stalled
        gap = self._next_level([self._ground], self._next, found)
        if abs(gap) <= self._degenerate:
            return Status.DEGENERATE, found.energy, found.residual + abs(gap)
        allowed = tolerance * gap - self._rounding
        if found.residual > allowed >= self._reachable(found.energy):
            found = self._solve(self._ground, allowed)
        if found.residual <= allowed:
            return Status.DONE, found.energy, found.residual**2 / gap
        return self._resolve_cluster(found.energy)

    def _reachable(self, energy: float) -> float:
        return _REACHABLE * rounding(self._method.system, energy)

    def _solve(self, vector: np.ndarray, residual: float, *excluded: np.ndarray) -> Estimate:
        found = self._solver.lowest(vector, residual, excluded)
        if not found.residual <= residual:
            raise _Stalled
        return found

    def _next_level(self, known: list[np.ndarray], vector: np.ndarray, ground: Estimate) -> float:
        """How far at least the lowest level outside `known` lies above `ground`.

        Usually a filter that keeps only low levels leaves nothing of a probe vector. Otherwise
        what is left starts an eigensolve, and `vector` ends as that level's state.
        """
        share, solver = self._share, self._solver
        self._probe(known, vector)
        # Only with an even particle number can symmetry force a degeneracy.
        unseen = 1e-3 if self._particles % 2 else 1e-5
        degenerate, left = self._degenerate, 1.0
        for passes in range(1, _MOST_PASSES + 1):
            gap = solver.filter.damp(vector, ground.energy, unseen) / passes
            solver.exclude(vector, known)
            before, left = left, math.sqrt(share.dot(vector, vector))
            if gap > degenerate and left < unseen:
                return gap
            if not unseen <= left < before / 3:
                break
        # A residual here includes the coupling to the known vectors, which theirs bounds.
        least = max(degenerate / 100, 3 * ground.residual)
        found = solver.examine(vector)
        while not found.residual <= (target := max((found.energy - ground.energy) / 1000, least)):
            found = self._solve(vector, max(target / 2, least), *known)
        gap = found.energy - ground.energy
        return gap - found.residual if gap > degenerate else gap

    def _probe(self, known: list[np.ndarray], vector: np.ndarray) -> None:
        """A unit vector, orthogonal to `known`, that overlaps well with the next levels.

        The ground state times a density wave reaches its partners. Noise on the low classical
        states reaches valleys in which the ground state has no weight.
        """
        share, solver = self._share, self._solver
        boltzmann(solver.diagonal, self._floor, self._beta, vector)
        noise(share.low, len(known), solver.workspace)
        vector *= solver.workspace
        vector *= 0.3 / math.sqrt(share.dot(vector, vector))
        modulation = self._modulation if len(known) == 1 else self._random_modulation(len(known))
        vector += np.multiply(modulation, known[0], out=solver.workspace)
        solver.exclude(vector, known)
        vector /= math.sqrt(share.dot(vector, vector))

    def _resolve_cluster(self, energy: float) -> tuple[Status, float, float]:
        """Converge the close levels together, and separate them by diagonalising H among them.

        Their residuals then turn the ground state only by r/gap to the first level *outside*.
        """
        share, solver = self._share, self._solver
        residual = self._solve(self._ground, self._reachable(energy)).residual
        cluster, vector = [self._ground], self._next
        while len(cluster) < _LARGEST_CLUSTER:
            found = self._solve(vector, residual + self._reachable(energy), *cluster)
            residual = math.hypot(residual, found.residual)
            cluster.append(vector)
            projected = np.zeros((len(cluster),) * 2)
            for column, member in enumerate(cluster):
                share.multiply(solver.diagonal, member, solver.workspace)
                solver.workspace -= energy * member
                projected[:, column] = [share.dot(other, solver.workspace) for other in cluster]
            levels, mixing = np.linalg.eigh(projected)
            lowest, split = energy + levels[0], levels[1] - levels[0]
            if split <= self._degenerate:
                return Status.DEGENERATE, lowest, residual
            vector = np.empty_like(vector)
            gap = self._next_level(cluster, vector, Estimate(lowest, residual))
            if gap > 0:
                leak = residual**2 / gap + self._rounding
                if residual / gap + leak / split <= self._method.tolerance:
                    self._ground[:] = sum(map(np.multiply, mixing[:, 0], cluster))
                    return Status.DONE, lowest, leak
        raise _Stalled

    def _one_body(self, values: np.ndarray) -> np.ndarray:
        """Σ values_i n_i on this rank's states, in single precision."""
        share = self._share
        out = self._solver.workspace
        self._operator.diagonal(values, 0 * values, 0.0, share.first, share.last, out)
        return out.astype(np.float32)

    def _random_modulation(self, seed: int) -> np.ndarray:
        sites = self._method.system.sites
        values = np.random.default_rng(seed).normal(size=sites)
        return self._one_body((values - values.mean()) * 2 / math.sqrt(sites))

    def _gather(self) -> np.ndarray | None:
        """The whole state on the group's first rank, in ascending order of the basis."""
        share = self._share
        whole = self._ground
        if share.comm.size > 1:
            sizes = share.comm.allgather(share.size)
            whole = np.empty(0 if share.comm.rank else share.dimension)
            share.comm.Gatherv(self._ground, None if share.comm.rank else (whole, sizes))
        return None if share.comm.rank else whole[self._operator.ascending]
