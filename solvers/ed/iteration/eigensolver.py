"""The lowest eigenpair of a distributed operator, by SLEPc, judged by its true residual."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from solvers.ed.iteration.petsc import PETSc, SLEPc, communicator, free_dropped
from solvers.ed.iteration.preconditioner import Preconditioner, aligned
from solvers.ed.separation import add_multiple
from solvers.ed.settings import Ed
from solvers.operators.share import Share
from solvers.operators.two_colours import TwoColours
from solvers.runtime import memory
from solvers.runtime.errors import QuenchedError
from solvers.runtime.mpi import launched
from solvers.runtime.progress import heartbeat

_LEAN_ITERATIONS = 12
_LEAN_RESTART = 2
"""Under a sharp preconditioner, old search directions only hold the iteration back."""
_WIDEST_SUBSPACE = 24
_WALL = 1e4
"""In units of the norm of g·T: a state so far above the energy only follows its neighbours."""
_PRECONDITIONED = ("rqcg", "gd", "lobpcg")


@dataclass(frozen=True)
class Estimate:
    """The Rayleigh quotient θ of a unit vector x, and ‖Hx − θx‖."""

    energy: float
    residual: float


def _inverts(eps: Any) -> bool:
    return eps.getST().getType() in ("sinvert", "cayley")


def _exclude(share: Share, vector: np.ndarray, others: Sequence[np.ndarray]) -> None:
    for other in others:
        add_multiple(vector, -share.dot(other, vector), other)


class _Shell:
    """What PETSc calls back: the product, the preconditioner and the monitor."""

    def __init__(self, share: Share, diagonal: np.ndarray, inverse: Preconditioner) -> None:
        self.share, self.diagonal, self.inverse = share, diagonal, inverse
        self.comm = communicator(share.comm)
        self.excluded: Sequence[np.ndarray] = ()
        self.latest = Estimate(math.nan, math.inf)

    def wrap(self, array: np.ndarray) -> Any:
        sizes = (self.share.size, self.share.dimension)
        return PETSc.Vec().createWithArray(array, sizes, comm=self.comm)

    def mult(self, matrix: Any, x: Any, y: Any) -> None:
        quotient = self.share.multiply(self.diagonal, x.array_r, y.array_w)
        self.inverse.ceiling = min(self.inverse.ceiling, quotient)
        if self.excluded:  # their own residuals would add to this one
            _exclude(self.share, y.array, self.excluded)

    multTranspose = mult

    def createVecs(self, matrix: Any) -> tuple[Any, Any]:
        """SLEPc keeps one that it never uses. Unlike PETSc's, numpy's zeros then take no memory."""
        right, left = (self.wrap(np.zeros(self.share.size)) for _ in range(2))
        return right, left

    def apply(self, pc: Any, x: Any, y: Any) -> None:
        self.inverse.apply(x.array_r, x.norm(), y.array_w)
        _exclude(self.share, y.array_w, self.excluded)

    def monitor(self, eps: Any, step: int, done: int, values: Any, errors: Any) -> None:
        if len(values):
            self.latest = Estimate(values[0].real, errors[0])
        if self.share.dimension >> 20:
            heartbeat()


class Eigensolver:
    """SLEPc on H = D − g·T, for one diagonal after another. All methods are collective.

    It starts with Rayleigh-quotient conjugate gradients, which keep five vectors. A cluster of
    nearly equal levels stalls them, and then Davidson's method resolves it in a subspace. A user's
    choice of solver or iteration limit replaces both.
    """

    def __init__(
        self, share: Share, method: Ed, bottom: float, colours: TwoColours | None = None
    ) -> None:
        if share.dimension > np.iinfo(PETSc.IntType).max:
            raise QuenchedError(
                f"{share.dimension} states are more than this PETSc can index: "
                "use one that is configured with --with-64-bit-indices"
            )
        self.share, self._method = share, method
        self.diagonal = aligned(share.size)
        """D: fill it in, then call `load`."""
        self.floor = 0.0
        """Its least element."""
        self.filter = Preconditioner(share, self.diagonal, bottom, colours)
        self._shell = _Shell(share, self.diagonal, self.filter)
        self.workspace = self.filter.workspace
        """A spare vector. `lowest` may be given it, and overwrites it in any case."""
        self._comm, self._sizes = self._shell.comm, (share.size, share.dimension)
        free_dropped(self._comm)  # earlier solvers
        if method.assembled:
            self._matrix = self._assemble()
        else:
            self._matrix = PETSc.Mat().createPython((self._sizes,) * 2, self._shell, self._comm)
            self._matrix.setUp()
        database = PETSc.Options()
        given = {name for name in database.getAll() if name.startswith(("eps_", "st_"))}
        krylov = method.assembled or bool(given & {"st_type", "eps_nev", "eps_ncv"})
        self._custom = krylov or bool(given & {"eps_type", "eps_max_it"})
        self._untouched = not self._custom and not given
        self._limit = database.getInt("eps_max_it", method.max_iterations)
        kind = database.getString("eps_type", "krylovschur" if krylov else "rqcg")
        self._eps = self._create(kind, 1 if kind == "rqcg" and not krylov else 0)

    def _assemble(self) -> Any:
        share = self.share
        rows = share.matrix() + sparse.eye_array(share.size, share.dimension, k=share.low)
        return PETSc.Mat().createAIJ(
            (self._sizes, self._sizes),
            csr=(*(a.astype(PETSc.IntType) for a in (rows.indptr, rows.indices)), rows.data),
            comm=self._comm,
        )

    def _create(self, kind: str, width: int = 0) -> Any:
        eps = SLEPc.EPS().create(self._comm)
        eps.setOperators(self._matrix)
        eps.setProblemType(SLEPc.EPS.ProblemType.HEP)
        eps.setType(kind)
        eps.setConvergenceTest(SLEPc.EPS.Conv.ABS)
        eps.setMonitor(self._shell.monitor)
        if width:
            eps.setDimensions(1, width)
        if kind == "rqcg":
            eps.setRQCGReset(_LEAN_RESTART)
        elif width:
            eps.setGDRestart(width // 2, 1)
            eps.setGDInitialSize(1)
            eps.setGDDoubleExpansion(True)  # the default expansion cancels in single precision
        if kind in _PRECONDITIONED and not self._method.assembled:
            eps.getST().setType(SLEPc.ST.Type.PRECOND)
            eps.getST().setPreconditionerMat(self._matrix)
            eps.getST().getKSP().setType(PETSc.KSP.Type.PREONLY)
            pc = eps.getST().getKSP().getPC()
            pc.setType(PETSc.PC.Type.PYTHON)
            pc.setPythonContext(self._shell)
        eps.setFromOptions()
        # No option may ask for another level, which would pass every test of its residual.
        which = SLEPc.EPS.Which
        eps.setWhichEigenpairs(which.TARGET_MAGNITUDE if _inverts(eps) else which.SMALLEST_REAL)
        return eps

    def load(self, new_moves: bool = False) -> float:
        """Take up a new `diagonal`, and maybe a new T. Returns an offset taken out of the diagonal.

        Beside a large offset, rounding would swamp the differences between low states.
        """
        operator = self.share.operator
        floor, offset = self.share.least(self.diagonal), 0.0
        if abs(floor) > 10 * operator.sites * operator.amplitude:
            self.diagonal -= floor
            floor, offset = 0.0, floor
        # So high a state is as good as absent, and any higher would only slow the iteration.
        np.minimum(self.diagonal, floor + 1e16 * operator.amplitude, out=self.diagonal)
        self.floor = floor
        self._restart(new_moves, math.inf)
        return offset

    def load_moves(self, mirrored: float = math.inf) -> None:
        """Take up a new T alone. `mirrored` is as for `Preconditioner.reset`."""
        self._restart(True, mirrored)

    def _restart(self, new_moves: bool, mirrored: float) -> None:
        self.filter.reset(self.floor, mirrored)
        if self._method.assembled:
            if new_moves:
                self._matrix = self._assemble()
            self._matrix.setDiagonal(self._shell.wrap(self.diagonal))
            self._eps.setOperators(self._matrix)
        if _inverts(self._eps):
            kinetic = self.share.operator.sites * self.share.operator.amplitude
            self._eps.setTarget(self.floor - 1.01 * kinetic)  # below all

    def ground_state(self, vector: np.ndarray, residual: float) -> Estimate:
        """Like `lowest`, for the first solve on a new diagonal."""
        if not self._custom:
            self.filter.warm_up(vector, residual)
        return self.lowest(vector, residual)

    def lowest(
        self,
        vector: np.ndarray,
        residual: float,
        excluded: Sequence[np.ndarray] = (),
        patience: float = math.inf,
    ) -> Estimate:
        """Improve `vector` in place, orthogonally to `excluded`, until it has the given residual.

        The result says what was reached. `patience` bounds the steps of Davidson's method.
        """
        self._shell.excluded = excluded
        if self._custom:
            found = self._run(self._eps, vector, residual, self._limit)
            # Some solvers test an estimate, or the residual of a transformed problem.
            if residual < found.residual < math.inf and self._eps.getConvergedReason() > 0:
                found = self._run(self._eps, vector, residual**2 / found.residual / 10, self._limit)
            return found
        lean = min(self._limit, _LEAN_ITERATIONS)
        self.filter.goal = None if excluded else residual
        found = self._run(self._eps, vector, residual, lean)
        self.filter.goal = None
        self.filter.forget()
        if not residual < found.residual < math.inf or lean == self._limit:
            return found
        if (settled := self._settle_walls(vector, found.energy)).residual <= residual:
            return settled
        # SLEPc's long sums are off by a multiple of the energy, so it is moved to zero.
        self.filter.move_origin(origin := found.energy)
        found = self._persist(vector, residual, int(min(self._limit - lean, patience)))
        self.filter.move_origin(-origin)
        if residual < found.residual < math.inf:
            return self._settle_walls(vector, found.energy + origin)
        return Estimate(found.energy + origin, found.residual)

    def _settle_walls(self, vector: np.ndarray, energy: float) -> Estimate:
        """Give very high states the amplitudes that their neighbours imply.

        Their residual is huge where their amplitude is negligible, so no subspace can remove it.
        """
        operator, image = self.share.operator, np.empty_like(vector)
        walls = self.diagonal > energy + _WALL * operator.sites * operator.amplitude
        for _ in range(2):
            self.share.multiply(self.diagonal, vector, image)
            vector[walls] -= (image - energy * vector)[walls] / (self.diagonal[walls] - energy)
        self.exclude(vector, self._shell.excluded)
        return self.examine(vector, self._shell.excluded)

    def _persist(self, vector: np.ndarray, residual: float, limit: int) -> Estimate:
        # Davidson's method keeps two vectors for each of its subspace, and about eight more.
        if (width := min((self.spare_vectors() - 8) // 2, _WIDEST_SUBSPACE)) < 4:
            self._eps.setRQCGReset(limit)
            found = self._run(self._eps, vector, residual, limit)
            self._eps.setRQCGReset(_LEAN_RESTART)
            return found
        eps = self._create("gd", width)
        try:
            return self._run(eps, vector, residual / 2, limit)
        finally:
            eps.destroy()

    def spare_vectors(self) -> int:
        """How many more vectors fit in every rank's memory."""
        neighbours = min(launched()[0], os.cpu_count() or 1)  # who may want as much just now
        fitting = memory.available(neighbours) // (10 * self.share.size + 1)
        return min(self.share.comm.allgather(fitting))

    def _run(self, eps: Any, vector: np.ndarray, residual: float, limit: int) -> Estimate:
        free_dropped(self._comm)
        self.exclude(vector, self._shell.excluded)
        if not 0 < self.share.dot(vector, vector) < math.inf:  # something overflowed
            return Estimate(math.nan, math.inf)
        eps.setTolerances(residual, limit)
        start = self._shell.wrap(vector)
        eps.setInitialSpace(start)
        if self._shell.excluded:
            eps.setDeflationSpace([self._shell.wrap(other) for other in self._shell.excluded])
        eps.solve()
        if eps.getConverged():
            eps.getEigenvector(0, start)
        else:
            eps.getBV().copyVec(0, start)
        if self._untouched and eps is self._eps:
            return self._shell.latest  # this solver computes the true residual at every step
        self.exclude(vector, self._shell.excluded)  # some solvers ignore the deflation space
        return self.examine(vector, self._shell.excluded)

    def exclude(self, vector: np.ndarray, others: Sequence[np.ndarray]) -> None:
        _exclude(self.share, vector, others)

    def examine(self, vector: np.ndarray, excluded: Sequence[np.ndarray] = ()) -> Estimate:
        """Normalise `vector`, and measure its residual outside `excluded` with a fresh product."""
        vector /= math.sqrt(self.share.dot(vector, vector)) or 1.0
        image = np.empty_like(vector)
        energy = self.share.multiply(self.diagonal, vector, image)
        add_multiple(image, -energy, vector)
        self.exclude(image, excluded)
        return Estimate(energy, math.sqrt(self.share.dot(image, image)))
