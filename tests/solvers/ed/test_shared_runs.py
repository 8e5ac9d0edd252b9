"""What a job leaves behind when its ranks have shared an instance."""

import gc
import weakref

import pytest

from solvers import Fermions, Ising
from tests.support.commands import BIN, mpirun
from tests.support.ed import solve_shared


def test_a_rank_that_is_slow_to_exit_is_not_killed(tmp_path):
    """The launcher kills all ranks when one ends without having shut MPI down."""
    lingering = '"$@" && if [ "${PMI_RANK:-$PMIX_RANK}" = 0 ]; then sleep 1; fi'
    mpirun(
        3,
        *("sh", "-c", lingering, "sh", BIN / "quenched", "solve", *Ising.setup(3, 10).flags()),
        *("--samples", 1, "--ranks-per-instance", 3, "--out", tmp_path / "data.h5"),
    )


@pytest.mark.ranks(2)
def test_the_vectors_of_earlier_solves_are_freed(comm, monkeypatch):
    from solvers.ed.iteration.eigensolver import Eigensolver

    diagonals, load = [], Eigensolver.load

    def watched(solver, **options):
        diagonals.append(weakref.ref(solver.diagonal))
        return load(solver, **options)

    monkeypatch.setattr(Eigensolver, "load", watched)
    for _ in range(3):
        solve_shared(comm, Fermions(sites=10, interaction=2.0), samples=1)
        gc.collect()
    assert [diagonal() is None for diagonal in diagonals[:2]] == [True, True]
