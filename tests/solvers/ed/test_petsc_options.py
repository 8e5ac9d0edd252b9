import os
import sys

import numpy as np
import pytest

from solvers import Fermions, Ising, solve
from solvers.datasets.reader import Dataset
from solvers.method import Status
from solvers.methods import choose
from solvers.runtime import memory
from solvers.runtime.errors import NotConverged, QuenchedError
from solvers.runtime.mpi import Serial
from tests.support.commands import mpirun, quenched
from tests.support.ed import solve_shared

SYSTEMS = pytest.mark.parametrize(
    "system",
    [Ising.setup(3, 9), Fermions(sites=10, particles=4, interaction=2.0)],
    ids=["ising", "fermions"],
)


def assert_same_labels(found, expected):
    for name in expected.keys() - {"energy_error"}:
        allowed = 1e-9 if name == "energy" else 1e-7
        np.testing.assert_allclose(found[name], expected[name], rtol=0, atol=allowed)


@pytest.mark.ranks(1, 2)
@SYSTEMS
@pytest.mark.parametrize(
    "options",
    [
        {"assembled": True},
        {"petsc": "-eps_type lobpcg"},
        {"petsc": "-eps_type krylovschur -eps_largest_real"},
        {"petsc": "-eps_tol 1e-2 -eps_conv_rel"},
    ],
    ids=["assembled", "lobpcg", "other-level", "loose"],
)
def test_no_option_changes_a_label(comm, system, options):
    expected = solve_shared(comm, system, samples=2)
    assert_same_labels(solve_shared(comm, system, samples=2, options=options), expected)


@pytest.mark.ranks(1, 2)
@pytest.mark.parametrize("options", [{"assembled": True}, {"petsc": "-eps_type gd"}], ids=str)
def test_no_option_changes_an_observable_in_random_fields(comm, options):
    system = Ising(lattice="square:3x3", coupling="normal:0:1", field="uniform:0:3")
    request = {"samples": 2, "observe": "gap,even_gap,x_magnetisation"}
    expected = solve_shared(comm, system, **request)
    found = solve_shared(comm, system, options=options, **request)
    for name in ("energy", "gap", "even_gap", "x_magnetisation"):
        np.testing.assert_allclose(found[name], expected[name], rtol=0, atol=2e-7)


@SYSTEMS
def test_shift_and_invert_finds_the_ground_state_whatever_the_target(system):
    options = {"assembled": True, "petsc": "-st_type sinvert -eps_target 0.1"}
    expected = solve(system, samples=2, method="ed")
    assert_same_labels(solve(system, samples=2, method="ed", options=options), expected)


@pytest.mark.ranks(1, 2)
@SYSTEMS
@pytest.mark.parametrize("options", [{"max_iterations": 1}, {"petsc": "-eps_max_it 2"}], ids=str)
def test_too_few_iterations_fail_and_leave_no_trace(comm, system, options):
    with pytest.raises(NotConverged, match="max_iterations"):
        solve_shared(comm, system, samples=1, options=options)
    assert solve_shared(comm, system, samples=1)["status"][0] == Status.DONE


def test_an_unconverged_row_has_no_label_until_it_is_solved_again(tmp_path):
    system, path = Ising.setup(3, 10), tmp_path / "data.h5"
    with pytest.raises(NotConverged):
        solve(system, samples=2, out=path, options={"max_iterations": 1})
    assert (Dataset(path).status() == Status.NOT_CONVERGED).all()
    np.testing.assert_allclose(
        solve(system, samples=2, out=path)["energy"], solve(system, samples=2)["energy"]
    )


def test_a_small_gap_converges_without_memory_for_a_subspace(monkeypatch):
    from solvers.ed.iteration import eigensolver

    system = Fermions(sites=10, particles=4, interaction=2.0, disorder=1e-3)
    expected = solve(system, samples=2)
    monkeypatch.setattr(eigensolver, "memory", type("Full", (), {"available": lambda _: 0}))
    assert_same_labels(solve(system, samples=2), expected)


@pytest.mark.parametrize(
    ("petsc", "message"),
    [("-eps_type nonsense", "nonsense"), ("-st_type sinvert", "assembled"), ("gd", "must read")],
)
def test_bad_options_are_named(petsc, message):
    with pytest.raises(QuenchedError, match=message):
        solve(Ising.setup(3, 9), samples=1, options={"petsc": petsc})


def test_the_environment_reaches_slepc_on_two_ranks(tmp_path):
    result = quenched(
        *("solve", *Ising.setup(3, 10).flags(), "--samples", 1, "--ranks-per-instance", 2),
        *("--out", tmp_path / "data.h5"),
        ranks=2,
        env={**os.environ, "PETSC_OPTIONS": "-eps_type gd -eps_view"},
    )
    assert "EPS Object: 2 MPI processes\n  type: gd" in result.stdout


def test_an_instance_that_cannot_fit_is_refused_with_the_ranks_it_needs(monkeypatch):
    monkeypatch.setattr(memory, "available", lambda sharers=1: 10**9)
    with pytest.raises(QuenchedError, match=r"GB per rank.*fit on \d+ such ranks"):
        solve(Ising.setup(3, 30), samples=1, method="ed")


def test_without_petsc_tiny_rings_work_and_larger_ones_say_what_is_missing():
    script = (
        "import sys; sys.modules['petsc4py'] = None; from solvers import Fermions, solve\n"
        "for n in 8, 12: print(solve(Fermions(sites=n, interaction=1), samples=1)['status'])"
    )
    result = mpirun(0, sys.executable, "-c", script, check=False)
    assert result.stdout == "[1]\n"
    assert "ed needs petsc4py" in result.stderr


def test_more_states_than_petsc_can_index_are_refused():
    with pytest.raises(QuenchedError, match="64-bit-indices"):
        choose(Ising.setup(3, 32), "ed").solver(Serial())
