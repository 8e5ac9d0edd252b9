"""Start vectors, and what the polynomials must know of a spectrum before they can begin."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

from solvers.ed.hopping.signs import Signs
from solvers.ed.hopping.space import Space
from solvers.ed.iteration.descent import descend
from solvers.ed.iteration.eigensolver import Eigensolver
from solvers.ed.iteration.start import boltzmann, noise

_WIDEST_BOTTOM, _FRUSTRATED_BOTTOM = 0.12, 0.05
"""The usual gap over the kinetic energy is at most this, and less where signs compete."""
_BOTTOM_OF_A_BOND = 4.25
"""Gaps fall with the lattice's diameter d and kinetic energies grow: their ratio is this/d²."""
_NOISE, _RING_NOISE = 0.5, 0.01
"""Symmetry must not make the start orthogonal to a ground state of unknown signs."""
_ROUGH, _ROUGH_MIRROR = 0.04, 0.1
"""Where a descent ends, for H and for its mirror image."""


class Starts:
    def __init__(self, space: Space, solver: Eigensolver, pairs: np.ndarray) -> None:
        self._space, self._solver, sites = space, solver, space.operator.sites
        self.in_line = bool(np.isin(pairs[:, 1] - pairs[:, 0], (1, sites - 1)).all())
        """Whether the lattice is a ring or a chain, with its sites in order."""
        graph = sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)), (sites, sites))
        distances = shortest_path(graph, directed=False)
        self.diameter = float(distances[np.isfinite(distances)].max())
        self._turned, self._signs = b"", np.empty(0)

    def prepare(
        self, vector: np.ndarray, beta: float, signs: Signs, positive: bool, mirrored: float | None
    ) -> float:
        """Fill `vector`, and set the eigensolver up for the moves that are loaded. Collective.

        The state sought is `positive` but for `signs`, or has signs unknown. `mirrored` is a lower
        bound on the levels of D + g·T, infinity if those lie above H's, or None if unknown.
        It is returned as found.
        """
        solver = self._solver
        ring = self.in_line and not signs.free and not self._space.operator.flip
        bottom = min(_BOTTOM_OF_A_BOND / self.diameter**2, _WIDEST_BOTTOM)
        solver.filter.expect(bottom if positive or ring else min(bottom, _FRUSTRATED_BOTTOM))
        if mirrored is None:
            boltzmann(solver.diagonal, solver.floor, beta, vector)
            vector *= self._noise
            found = descend(solver, vector, _ROUGH_MIRROR, sign=-1)
            mirrored = found.energy - found.residual if math.isfinite(found.residual) else math.inf
        solver.load_moves(mirrored)
        boltzmann(solver.diagonal, solver.floor, beta, vector)
        if self._turned != (turned := signs.turned.tobytes()):
            self._turned, self._signs = turned, self._space.signs(signs.turned, solver.workspace)
        vector *= self._signs
        if ring and not signs.turned.any():
            vector *= self._standing_wave
        elif not positive:
            vector *= 1 + _NOISE * self._noise
            descend(solver, vector, _ROUGH)
        return mirrored

    @cached_property
    def _noise(self) -> np.ndarray:
        noise(self._space.share.low, 0, self._solver.workspace)
        return self._solver.workspace.astype(np.float32)

    @cached_property
    def _standing_wave(self) -> np.ndarray:
        """A sign on a ring's last bond is half a flux quantum, which a wave in Σ i·n_i absorbs."""
        sites, rough = self._space.operator.sites, _RING_NOISE * self._noise
        phase = self._space.one_body(np.pi / sites * np.arange(sites), self._solver.workspace)
        return np.cos(phase.astype(np.float32) + 1) + rough
