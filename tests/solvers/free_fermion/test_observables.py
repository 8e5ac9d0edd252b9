import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.trust import chains, free_fermion
from solvers import Ising, solve
from solvers.datasets.columns import Status
from solvers.free_fermion.minors import contiguous_minors
from tests.support.spins import brute_force

GAPS, LOCAL = ["gap", "even_gap"], ["x_magnetisation", "z_magnetisation", "bond_correlations"]
PAIRS = ["zz_correlations", "magnetisation_squared", "overlap_squared"]

coefficients = st.floats(0.05, 2) | st.floats(-2, -0.05) | st.sampled_from([0, 1, -1, 1e-3, 30])


@st.composite
def graphs(draw):
    """Rings, chains and lone sites, numbered at random or in order, with some bonds twice."""
    sites = draw(st.integers(2, 7))
    ends = sorted(draw(st.sets(st.integers(2, sites), max_size=2)) | {sites})
    bonds = []
    for start, stop in zip([0, *ends], ends, strict=False):
        bonds += [(site, site + 1) for site in range(start, stop - 1)]
        bonds += [(stop - 1, start)] if stop - start > 1 and draw(st.booleans()) else []
    bonds += draw(st.lists(st.sampled_from(bonds), max_size=1))
    shuffled = draw(st.booleans())
    names = np.array(draw(st.permutations(range(sites))) if shuffled else range(sites))
    used = np.unique(names[np.array(bonds)], return_inverse=True)[1].reshape(-1, 2)
    return np.array(draw(st.permutations(used.tolist()))), shuffled


@given(graphs(), st.data())
def test_every_label_equals_brute_force(graph, data):
    (bonds, shuffled), rows = graph, 3
    system = Ising(lattice=bonds, field="uniform:0:1")
    inputs = {
        name: np.reshape(
            data.draw(st.lists(coefficients, min_size=rows * width, max_size=rows * width)),
            (rows, -1),
        ).astype(float)
        for name, (width,) in system.input_shapes.items()
    }
    exact = [brute_force(bonds, *row) for row in zip(*inputs.values(), strict=True)]
    for observe in (GAPS + LOCAL, PAIRS + ["entanglement"] * (not shuffled)):
        found = solve(system, inputs=inputs, observe=observe, method="free-fermion")
        for row, wanted in enumerate(exact):
            if found["status"][row] == Status.DEGENERATE:
                assert wanted["state_gap"] < 1e-13
            for name in ["energy", *observe]:
                of_state = name not in ("energy", *GAPS)
                if not of_state or wanted["state_gap"] > 1e-11:
                    allowed = found[f"{name}_error"][row] + (3e-9 if of_state else 1e-12)
                    assert np.all(abs(found[name][row] - wanted[name]) <= allowed), name


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("family", chains.SHORT_FAMILIES)
def test_hard_short_chains(family, closed):
    random = np.random.default_rng(11)
    errors, _ = free_fermion.check(chains.SHORT_FAMILIES[family], random, closed)
    assert free_fermion.passes(errors), errors


@pytest.mark.parametrize("family", ["broad", "domains"])
def test_512_sites_with_several_modes_below_rounding(family):
    couplings, fields = chains.families((512, 513))[family](np.random.default_rng(3))
    couplings[-1] = 0
    exact = chains.by_lapack(couplings, fields)
    assert exact["log_even_gap"] < np.log(1e-17)
    assert free_fermion.passes([chains.misses(chains.solved(couplings, fields, False), exact)])


@pytest.mark.ranks(1, 2, 3)
def test_a_long_ring_has_the_energy_that_its_correlations_add_up_to(comm):
    system = Ising(sites=3000, coupling="normal:0:1", field="normal:0:0.9")
    found = solve(system, samples=7, observe=LOCAL, observable_tolerance=1e-10)
    bonds = found["couplings"] * found["bond_correlations"]
    total = (bonds + found["fields"] * found["x_magnetisation"]).sum(axis=1)
    assert -total == pytest.approx(found["energy"], rel=2e-10)


def test_a_domain_wall_that_cannot_choose_its_place_is_degenerate():
    inputs = {"couplings": np.array([[1, 1, 1, -1.0]]), "fields": np.zeros((1, 4))}
    system = Ising(sites=4, field="uniform:0:1")
    found = solve(system, inputs=inputs, observe=LOCAL + GAPS, method="free-fermion")
    assert found["status"][0] == Status.DEGENERATE
    assert (found["energy"][0], found["even_gap"][0]) == pytest.approx((-2, 0), abs=1e-9)
    assert np.isnan(found["bond_correlations"]).all()


@pytest.mark.parametrize("kind", ["orthogonal", "permutation"])
def test_minors_where_plain_elimination_has_no_pivots(kind):
    random, size = np.random.default_rng(0), 45
    matrix = np.linalg.qr(random.normal(size=(size, size)))[0]
    if kind == "permutation":
        matrix = np.kron(np.eye(9), np.eye(5)[::-1]) + 1e-13 * matrix
    found = np.empty((1, size + 1, size + 1))
    contiguous_minors(matrix[None], found)
    for i, j in zip(*np.triu_indices(size + 1), strict=True):
        assert found[0, i, j] == pytest.approx(np.linalg.det(matrix[i:j, i:j]), abs=1e-13)
    assert np.array_equal(found[0], found[0].T)
