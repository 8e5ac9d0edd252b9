"""Every label through `solve`, and what is derived from a solver's measurements."""

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from solvers import Ising, QuenchedError, Speckle, merge, solve
from solvers.datasets import Status
from solvers.labelling import finish
from solvers.methods import choose
from solvers.systems import Operator, Term
from solvers.systems.observables import defined_for
from tests.support.spins import brute_force, random_graph

PLAQUETTE = Ising(lattice="square:2x2:open", coupling="normal:0:1", field="uniform:0.5:2")


@given(st.integers(0, 10**6), st.integers(2, 9), st.booleans())
def test_random_graphs_agree_with_brute_force(seed, sites, tilted):
    """The fields have either sign, and take the place of the system's constants."""
    random = np.random.default_rng(seed)
    bonds = random_graph(random, sites)
    inputs = {
        "couplings": random.normal(size=(2, len(bonds))),
        "fields": random.uniform(0.3, 2, (2, sites)) * random.choice([-1, 1], (2, sites)),
        **({"z_fields": random.normal(size=(2, sites))} if tilted else {}),
    }
    system = Ising(lattice=bonds, sites=sites, field=1)
    names = defined_for(system.taking(inputs))
    found = solve(system, inputs=inputs, observe=names, wavefunction=True)
    for row in range(2):
        exact = brute_force(bonds, *(values[row] for values in inputs.values()))
        exact["log_gap"] = np.log(exact["gap"])
        for name in ("energy", *names):
            error = found[f"{name}_error"][row]
            assert np.all(abs(found[name][row] - exact[name]) <= error + 1e-9), name
            assert name == "log_gap" or np.all(error <= 1e-7)
        assert abs(found["wavefunction"][row] @ exact["wavefunction"]) == pytest.approx(1)


@pytest.mark.parametrize("method", ["ed", "free-fermion"])
def test_a_model_may_declare_its_field_with_the_other_sign(method):
    class Reversed(Ising):
        declared = (Ising.declared[0], Term(Operator.X, "fields", "field", factor=-1))

    system = Reversed(sites=5, field=0.7)
    found = solve(system, inputs=np.ones(5), observe="x_magnetisation", method=method)
    exact = brute_force(system.bonds, np.ones(5), np.full(5, -0.7))
    for name in ("energy", "x_magnetisation"):
        assert found[name][0] == pytest.approx(exact[name], abs=1e-7)


@pytest.mark.parametrize("observe", [None, "gap"])
def test_instances_of_a_batch_may_differ_in_their_clusters(observe):
    draws = {"coupling": "binary:1:-1", "field": "binary:1:0.5:0.9", "z_field": "binary:0:1:0.9"}
    system = Ising(lattice="square:2x2", **draws)
    found = solve(system, samples=60, observe=observe, method="ed")
    for row in range(60):
        exact = brute_force(system.bonds, *(found[name][row] for name in system.input_names))
        for name in {"energy", observe or "energy"}:
            assert found[name][row] == pytest.approx(exact[name], abs=1e-9)


@pytest.mark.ranks(2, 3)
@pytest.mark.parametrize("shared", [False, True])
def test_ranks_give_the_labels_of_one_process(comm, shared_path, shared):
    system = Ising(lattice="triangular:3x3:open", coupling="normal:0:1", field="binary:-2:1.5")
    names = ["gap", "x_magnetisation", "overlap_squared"]
    sharing = comm.size if shared else 1
    out = shared_path / "data.h5"
    with solve(system, samples=4, observe=names, ranks_per_instance=sharing, out=out) as data:
        for row in range(4):
            exact = brute_force(system.bonds, data["couplings"][row], data["fields"][row])
            for name in names:
                assert data[name][row] == pytest.approx(exact[name], abs=1e-7)


def measured(method, **values):
    """A solver's rows, done with an energy and `values`."""
    labels = method.blank_labels(len(next(iter(values.values()))))
    for name, value in {"status": Status.DONE, "energy": -1, "energy_error": 0, **values}.items():
        labels[name][:] = value
    return labels


def test_a_gap_below_its_error_loses_only_its_logarithm():
    method = choose(PLAQUETTE, "ed", observe="gap")
    rows = measured(method, gap=[0.5, 1e-9, -1e-10, 0.5], gap_error=[1e-8, 1e-8, 1e-8, 1e-3])
    found = finish(method, rows)
    assert found["status"].tolist() == [Status.DONE] * 3 + [Status.NOT_CONVERGED]
    assert found["gap_resolved"].tolist() == [1, 0, 0, -1]
    np.testing.assert_array_equal(found["gap"], [0.5, 1e-9, 0, np.nan])
    np.testing.assert_array_equal(found["log_gap"], [np.log(0.5), np.nan, np.nan, np.nan])
    assert found["log_gap_error"][0] == pytest.approx(2e-8)


@pytest.mark.parametrize("unit", [1e-4, 1e-9, 1e-25, 1e-150])
def test_gaps_keep_their_digits_in_small_units(unit):
    system = Ising(lattice="square:3x3", field="uniform:0.5:1", z_field="normal:0:1")
    inputs = system.draw(0, 0, 2)
    found = solve(system, inputs={name: unit * it for name, it in inputs.items()}, observe="gap")
    for row in range(2):
        exact = brute_force(system.bonds, *(values[row] for values in inputs.values()))
        assert found["log_gap"][row] == pytest.approx(np.log(unit * exact["gap"]), abs=1e-5)
        assert found["log_gap_error"][row] < 1e-5


@pytest.mark.parametrize("method", ["ed", "free-fermion"])
def test_a_tolerance_below_the_rounding_of_large_units_is_named(method):
    system = Ising(lattice="chain:6", coupling=1e12, field=2e12)
    with pytest.raises(QuenchedError, match=r"rounding leaves gap .* --observable-tolerance"):
        solve(system, samples=1, observe="gap", method=method)


def test_derived_errors_hold_and_stay_within_the_tolerance():
    names = ["overlap_squared", "magnetisation_squared", "bond_correlations"]
    method = choose(PLAQUETTE, "ed", observe=names, observable_tolerance=0.1)
    error = method.measurement_tolerance
    rows = measured(method, zz_correlations=np.full((1, 4, 4), 1.0), zz_correlations_error=error)
    found = finish(method, rows)
    assert found["status"] == Status.DONE
    assert "zz_correlations" not in found
    assert found["overlap_squared_error"] == pytest.approx((1 + error) ** 2 - 1)


def test_a_degenerate_row_keeps_its_energy_and_gap():
    method = choose(PLAQUETTE, "ed", observe="gap,x_magnetisation")
    found = finish(method, measured(method, gap=[0], gap_error=1e-9, status=Status.DEGENERATE))
    assert (found["status"], found["energy"], found["gap"]) == (Status.DEGENERATE, -1, 0)
    assert np.isnan(found["x_magnetisation"]).all()


def test_a_dataset_with_observables_merges_and_is_enough_for_h5py(tmp_path):
    settings = {"samples": 5, "observe": ["bond_correlations", "x_magnetisation"]}
    shards = [
        solve(PLAQUETTE, rows=rows, out=tmp_path / f"{rows.start}.h5", **settings).path
        for rows in (range(2), range(2, 5))
    ]
    merge(shards, tmp_path / "all.h5").require("energy", "x_magnetisation")
    with h5py.File(tmp_path / "all.h5") as file:
        assert file["bonds"][:].tolist() == [[0, 2], [0, 1], [1, 3], [2, 3]]
        parts = [("couplings", "bond_correlations"), ("fields", "x_magnetisation")]
        total = sum((file["inputs"][a][:] * file["labels"][b][:]).sum(axis=1) for a, b in parts)
        assert file["labels/energy"][:] == pytest.approx(-total, abs=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"observe": None}, "observables: gap, log_gap, not None"),
        ({"observable_tolerance": 1e-3}, "observable tolerance: 1e-07, not 0.001"),
        ({"system": Ising(lattice=[(0, 1), (0, 2)], field=1)}, "lattice: graph:3:"),
    ],
)
def test_other_labels_or_bonds_never_share_a_file(tmp_path, changes, message):
    system = Ising(lattice=[(0, 1), (1, 2)], field=1)
    settings = {"system": system, "samples": 1, "observe": "gap", "out": tmp_path / "data.h5"}
    solve(**settings).close()
    with pytest.raises(QuenchedError, match=message):
        solve(**{**settings, **changes})


def test_unresolved_gaps_are_never_averaged_over(tmp_path):
    ordered = Ising(lattice="complete:8", coupling=1, field=1e-3)
    data = solve(ordered, samples=1, observe="gap", out=tmp_path / "data.h5")
    data.require("gap")
    with pytest.raises(QuenchedError, match="1 of 1 rows have a gap below its own error"):
        data.require("log_gap")


@pytest.mark.parametrize(
    ("system", "settings", "message"),
    [
        (PLAQUETTE, {"observe": "gaps"}, "did you mean 'gap'"),
        (PLAQUETTE, {"observe": 3}, "list of names"),
        (PLAQUETTE, {"observable_tolerance": 1e-3}, "needs something to observe"),
        (PLAQUETTE, {"observe": "gap", "observable_tolerance": 0}, "observable_tolerance = 0"),
        (PLAQUETTE, {"method": "qmc"}, "qmc .* square:2x2:open"),
        (Ising(sites=4, field="uniform:1:2"), {"method": "qmc"}, "qmc .* fields"),
        (Ising(sites=4, field=1, z_field=1), {"method": "qmc"}, "qmc .* z field"),
        (Ising(sites=4, field=1), {"method": "qmc", "observe": "gap"}, "qmc does not measure gap"),
        (Ising(sites=4, field=1, z_field=1), {"observe": "even_gap"}, "flip symmetry"),
        (Ising(sites=4, field="given"), {}, "fields are given"),
        (Speckle(length=2), {"observe": "gap"}, "not defined for speckle"),
    ],
)
def test_what_cannot_be_given_is_refused(tmp_path, system, settings, message):
    with pytest.raises(QuenchedError, match=message):
        solve(system, samples=1, out=tmp_path / "data.h5", **settings)
    assert not list(tmp_path.iterdir())
