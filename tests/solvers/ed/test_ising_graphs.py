"""Every label on any graph, against brute force."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.trust import ed as trust
from benchmarks.trust.ising_graphs import case
from solvers import Ising, solve
from solvers.method import Status
from solvers.runtime.errors import NotConverged
from tests.support.spins import random_graph


def ring(sites):
    return np.c_[np.arange(sites), np.roll(np.arange(sites), -1)]


def check(instance, comm=None, names=None):
    labels = trust.label(instance, names or tuple(instance.exact), comm)
    tied = instance.system.kind != "ising" and instance.exact.get("gap", 1) < 1e-6
    assert labels["status"] == Status.DONE or (tied and labels["status"] == Status.DEGENERATE)
    assert not trust.wrong_labels(instance, labels)
    return labels


@pytest.mark.ranks(1, 2, 3)
@settings(max_examples=15)
@given(
    sites=st.sampled_from([9, 9, 8, 5, 2]),
    density=st.sampled_from([0.15, 0.5, 1.0]),
    field=st.sampled_from([1.0, 0.2, 5.0]),
    biased=st.sampled_from([0.0, 0.2, 1.0]),
    seed=st.integers(0, 1000),
)
def test_any_graph_equals_brute_force(comm, sites, density, field, biased, seed):
    def draw():
        random = np.random.default_rng(seed)
        bonds = random_graph(random, sites, density)
        fields = field * random.normal(size=sites) * (random.random(sites) < 0.95)
        z_fields = random.normal(size=sites) * (random.random(sites) < biased) if biased else None
        return case(bonds, random.normal(size=len(bonds)), fields, z_fields)

    check(comm.bcast(None if comm.rank else draw()), comm)


@pytest.mark.parametrize("family", trust.FAMILIES)
def test_hard_families(family):
    random = np.random.default_rng(1)
    for _ in range(2):
        instance = trust.FAMILIES[family](random)
        for names in trust.requests(instance, random):
            check(instance, names=names)


@pytest.mark.parametrize(
    ("family", "number"),
    [("Ising: chain of 15, critical", 47), ("fermions: walls, large and negative U", 49)],
    ids=["next level in a valley that the ground state avoids", "no particle can move"],
)
def test_rare_instances(family, number):
    check(trust.FAMILIES[family](np.random.default_rng([0, number, *family.encode()])))


def test_the_gap_is_the_even_one_where_that_is_less(monkeypatch):
    from solvers.ed.ising.iterative import IterativeSpace
    from solvers.ed.ising.space import Value

    instance = case(ring(9), np.linspace(-1, 1.5, 9), np.ones(9))
    even_gap = instance.exact["even_gap"]
    monkeypatch.setattr(IterativeSpace, "_odd_gap", lambda *_: Value(1.01 * even_gap, 0.0))
    assert trust.label(instance, ("gap",))["gap"] == pytest.approx(even_gap, abs=1e-7)


def test_a_gap_that_rounding_keeps_from_its_tolerance_says_so():
    with pytest.raises(NotConverged, match=r"rounding leaves gap uncertain.*observable-tolerance"):
        solve(Ising(sites=5, field=1e9), samples=1, method="ed", observe="gap")


@pytest.mark.ranks(1, 3)
@pytest.mark.parametrize("sites", [6, 9])
def test_a_z_field_as_faint_as_the_tunnelling(comm, sites):
    """The gap is about 1e-10, where double precision alone fixes the state to four digits."""
    field = 1e-10 ** (1 / sites)
    bias = np.full(sites, 2e-11 / sites)
    labels = check(case(ring(sites), np.ones(sites), np.full(sites, field), bias), comm)
    assert 0.3 < labels["z_magnetisation"][0] < 0.9
    assert labels["gap_resolved"] == 1


@pytest.mark.parametrize("sites", [6, 14])
def test_a_gap_below_its_error_is_marked_and_the_other_labels_stand(sites):
    system = Ising(sites=sites, field=1e-3, coupling_range=(1, 1))
    labels = solve(system, samples=1, method="ed", observe="gap,magnetisation_squared")
    assert (labels["status"][0], labels["gap_resolved"][0]) == (Status.DONE, 0)
    assert labels["gap"][0] <= labels["gap_error"][0] < 1e-12
    assert np.isnan(labels["log_gap"][0])
    assert labels["magnetisation_squared"][0] == pytest.approx(1, abs=1e-6)


@pytest.mark.ranks(1, 2)
@pytest.mark.parametrize("sites", [5, 9])
def test_a_degenerate_state_has_energies_and_no_correlations(comm, sites):
    """Without a field, the one broken bond of a frustrated ring can be anywhere."""
    instance = case(ring(sites), -np.ones(sites), np.zeros(sites))
    labels = trust.label(instance, ("gap", "even_gap", "zz_correlations"), comm)
    assert labels["status"] == Status.DEGENERATE
    assert np.isnan(labels["zz_correlations"]).all()
    assert not trust.wrong_labels(instance, labels)
    check(instance, comm, ("gap", "even_gap"))


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_of_energy_does_not_matter(unit):
    random = np.random.default_rng(3)
    couplings, fields = random.normal(size=(2, 9))
    exact = case(ring(9), couplings, fields).exact
    scaled = {"energy": unit * exact["energy"], "zz_correlations": exact["zz_correlations"]}
    check(case(ring(9), unit * couplings, unit * fields, exact=scaled))


def test_a_large_graph_of_small_clusters():
    """Forty pairs, each with the levels ±J and ±√(J² + 4Γ²)."""
    system = Ising(lattice=np.arange(80).reshape(2, 40).T, field=0.5)
    labels = solve(system, samples=2, method="ed", observe="gap,even_gap,bond_correlations")
    couplings = labels["couplings"]
    depths = np.hypot(couplings, 1.0)
    gaps = np.sort(depths - couplings)
    np.testing.assert_allclose(labels["energy"], -depths.sum(axis=1), rtol=1e-13)
    np.testing.assert_allclose(labels["bond_correlations"], couplings / depths, atol=1e-13)
    np.testing.assert_allclose(labels["gap"], gaps[:, 0], atol=1e-13)
    np.testing.assert_allclose(labels["even_gap"], gaps[:, :2].sum(axis=1), atol=1e-13)


@pytest.mark.ranks(1, 2, 3)
@pytest.mark.parametrize(
    ("lattice", "energy"), [("ring:10", -12.784906442999322), ("chain:10", -12.381489999654734)]
)
def test_clean_values_of_varbench(comm, lattice, energy):
    system = Ising(lattice=lattice, coupling=1.0, field=1.0)
    labels = solve(system, samples=1, method="ed", comm=comm, ranks_per_instance=comm.size)
    assert labels["energy"][0] == pytest.approx(energy, abs=1e-12)
