import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from solvers import Fermions, solve
from solvers.method import Batch, Status
from solvers.methods import choose
from solvers.runtime.errors import NotConverged, QuenchedError
from solvers.runtime.mpi import world
from solvers.systems import structured_potential
from tests.support.reference import cases

TOLERANCE = 1e-5


def labels(system, potential, method="dmrg", tolerance=None, **options):
    """One row as the solver gives it, converged or not."""
    solver = choose(system, method, tolerance, options=options).solver(world())
    found = solver(Batch({"potential": np.array([potential], float)}, np.arange(1)))
    return {name: values[0] for name, values in found.items()}


def assert_as_ed(system, potential, tolerance=TOLERANCE):
    found, exact = labels(system, potential, tolerance=tolerance), labels(system, potential, "ed")
    assert (found["status"], found["particles"]) == (exact["status"], exact["particles"])
    slack = tolerance * system.hopping + exact["energy_error"]
    assert found["energy"] == pytest.approx(exact["energy"], abs=slack, rel=1e-14)
    for name in ("density", "density_correlations"):
        np.testing.assert_allclose(found[name], exact[name], atol=tolerance, rtol=0)
    return found


@pytest.mark.parametrize("case", cases("fermions"), ids=lambda case: case.name)
def test_reference_cases(case):
    found = solve(case.system, inputs=case.inputs, method="dmrg")
    assert found["status"][0] == Status.DONE
    for name, expected in case.expected.items():
        assert np.abs(found[name][0] - expected).max() <= TOLERANCE + case.tolerances[name]
    above = found["energy"][0] - case.expected["energy"]
    assert abs(above) <= 2 * found["energy_error"][0] + case.tolerances["energy"]
    assert found["correlation_error"][0] <= TOLERANCE
    assert found["density"][0].sum() == pytest.approx(found["particles"][0], abs=1e-10)


@pytest.mark.parametrize(
    "sites, interaction, energy, status",
    [
        (26, 2.0, -10.1072777044, Status.DONE),
        (32, 4.0, -7.5021616707610725, Status.DEGENERATE),
        pytest.param(32, 1.0, -15.946847944277561, Status.DEGENERATE, marks=pytest.mark.slow),
        pytest.param(32, 2.0, -12.32869972364372, Status.DEGENERATE, marks=pytest.mark.slow),
        pytest.param(50, 2.0, -19.3477132346, Status.DONE, marks=pytest.mark.slow),
    ],
)
def test_clean_rings_of_varbench_and_the_bethe_ansatz(sites, interaction, energy, status):
    found = labels(Fermions(sites=sites, interaction=interaction), np.zeros(sites))
    assert found["status"] == status
    assert found["energy"] == pytest.approx(energy, abs=TOLERANCE)
    density = 0.5 if status == Status.DONE else np.nan
    np.testing.assert_allclose(found["density"], density, atol=TOLERANCE, rtol=0)


@pytest.mark.parametrize(
    "sites, particles", [(60, 9), pytest.param(100, 49, marks=pytest.mark.slow)]
)
def test_long_rings_without_interaction_follow_wick(sites, particles):
    system = Fermions(sites=sites, interaction=0.0, particles=particles)
    potential = system.draw(3, 0, 1)["potential"][0]
    hops = np.roll(np.eye(sites), 1, axis=0)
    levels, orbitals = np.linalg.eigh(np.diag(potential) - hops - hops.T)
    green = orbitals[:, :particles] @ orbitals[:, :particles].T
    density = green.diagonal()
    found = labels(system, potential)
    assert found["energy"] == pytest.approx(levels[:particles].sum(), abs=TOLERANCE)
    expected = np.outer(density, density) - green**2 + np.diag(density)
    np.testing.assert_allclose(found["density_correlations"], expected, atol=TOLERANCE, rtol=0)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.data())
def test_any_filling_interaction_and_disorder(data):
    sites = data.draw(st.integers(3, 14))
    system = Fermions(
        sites=sites,
        particles=data.draw(st.none() | st.integers(0, sites)),
        interaction=data.draw(st.sampled_from([-3.0, 0.0, 1.0, 4.0, 12.0])),
        hopping=data.draw(st.sampled_from([0.5, 1.0, 3.0])),
        disorder=data.draw(st.sampled_from([0.5, 5.0, 200.0])),
    )
    assert_as_ed(system, system.draw(data.draw(st.integers(0, 999)), 0, 1)["potential"][0])


@pytest.mark.parametrize("tolerance", [1e-2, 1e-3, 1e-7])
def test_other_tolerances(tolerance):
    system = Fermions(sites=18, interaction=2.0)
    assert_as_ed(system, system.draw(4, 0, 1)["potential"][0], tolerance)


@pytest.mark.parametrize("name", ["zero", "cosine", "ramp", "step", "well"])
def test_symmetric_potentials_have_the_status_of_ed(name):
    found = assert_as_ed(Fermions(sites=12, interaction=2.0), structured_potential(name, 12))
    assert (found["status"] == Status.DEGENERATE) == (name in ("zero", "cosine"))


@pytest.mark.parametrize("disorder", [1e-2, 1e-4, 1e-5])
def test_a_nearly_degenerate_state_is_right_or_not_converged(disorder):
    system = Fermions(sites=12, interaction=2.0, disorder=disorder)
    potential = system.draw(0, 0, 1)["potential"][0]
    if disorder == 1e-2 or labels(system, potential)["status"] != Status.NOT_CONVERGED:
        assert assert_as_ed(system, potential)["status"] == Status.DONE


def test_a_deep_charge_order_is_not_broken_by_truncation():
    found = labels(Fermions(sites=18, interaction=10.0), np.zeros(18))
    np.testing.assert_allclose(found["density"], 0.5, atol=TOLERANCE, rtol=0)


@pytest.mark.parametrize("sites, interaction", [(35, 8.0), (40, 8.0)])
def test_domain_walls_do_not_depend_on_where_the_ring_is_folded(sites, interaction):
    system = Fermions(sites=sites, interaction=interaction, disorder=1.0)
    for potential in system.draw(2, 0, 2)["potential"]:
        first, turned = (labels(system, np.roll(potential, k), tolerance=1e-3) for k in (0, 11))
        assert first["status"] == turned["status"] == Status.DONE
        np.testing.assert_allclose(np.roll(first["density"], 11), turned["density"], atol=2e-3)


@pytest.mark.parametrize("limit", [{"max_bond_dimension": 24}, {"max_sweeps": 3}])
def test_a_limit_leaves_no_label_until_it_is_raised(tmp_path, limit):
    from solvers.datasets.reader import Dataset

    system, out = Fermions(sites=18, interaction=1.0), tmp_path / "data.h5"
    with pytest.raises(NotConverged, match=next(iter(limit))):
        solve(system, samples=1, method="dmrg", options=limit, out=out)
    failed = Dataset(out)
    assert np.isnan(failed["energy"]).all() and np.isnan(failed["density"]).all()
    assert 0 < failed["bond_dimension"][0] <= limit.get("max_bond_dimension", 1000)
    assert solve(system, samples=1, method="dmrg", out=out)["status"][0] == Status.DONE


@pytest.mark.ranks(1, 2)
def test_a_label_does_not_depend_on_what_came_before(comm):
    system = Fermions(sites=14, interaction=4.0)
    dealt = solve(system, samples=3, method="dmrg", comm=comm)
    alone = labels(system, dealt["potential"][2])
    # BLAS may round by the alignment of its arrays, so the last bits are not promised.
    np.testing.assert_allclose(dealt["density"][2], alone["density"], atol=1e-7, rtol=0)
    assert dealt["bond_dimension"][2] == alone["bond_dimension"]


@pytest.mark.parametrize(
    "sites, settings, message",
    [
        (1000, {}, "at most 500 sites"),
        (20, {"tolerance": 1e-12}, "tolerance"),
        (20, {"wavefunction": True}, "no wave function"),
    ],
)
def test_refusals(sites, settings, message):
    with pytest.raises(QuenchedError, match=message):
        solve(Fermions(sites=sites, interaction=1.0), samples=1, method="dmrg", **settings)


def test_a_bound_droplet_settles_in_the_best_place():
    system = Fermions(sites=16, interaction=-6.0, particles=6, disorder=0.1)
    for potential in system.draw(1, 0, 5)["potential"]:
        assert_as_ed(system, potential)
