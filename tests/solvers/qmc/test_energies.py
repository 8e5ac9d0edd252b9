"""Energies and their error bars against exact results."""

import numpy as np
import pytest

from solvers import Ising, solve
from solvers.qmc import learning, planning, statistics
from solvers.runtime.errors import NotConverged
from tests.support.ising_matrix import ground_energies
from tests.support.reference import cases

SMALL = [case for case in cases("ising") if case.system.sites < 50]
LARGE = [case for case in cases("ising") if case.system.sites == 50]


def z_scores(system, samples, tolerance, guide="hybrid", **settings):
    found = solve(
        system,
        samples=samples,
        method="qmc",
        tolerance=tolerance,
        options={"guide": guide},
        **settings,
    )
    assert np.all(found["energy_error"] <= tolerance * -found["energy"])
    return (found["energy"] - ground_energies(system, found)) / found["energy_error"], found


def check_reference(case, tolerance, errors):
    found = solve(case.system, inputs=case.inputs, method="qmc", tolerance=tolerance)
    energy, error = found["energy"][0], found["energy_error"][0]
    assert error <= tolerance * -energy
    assert abs(energy - case.expected["energy"]) <= errors * error + case.tolerances["energy"]


@pytest.mark.parametrize("case", SMALL + LARGE, ids=lambda case: case.name)
def test_reference_energies(case):
    check_reference(case, 1e-5, errors=4)


@pytest.mark.slow
@pytest.mark.parametrize("case", LARGE, ids=lambda case: case.name)
def test_fifty_sites_at_the_papers_accuracy(case):
    check_reference(case, 1e-6, errors=3)


def unguided_scores():
    """Without a guide the population bias is large, and a small ring is enough to show it."""
    return z_scores(Ising(sites=4, field=1.5), 200, 1.5e-3, "none")[0]


def test_z_scores_are_standard_normal():
    scores = unguided_scores()
    assert abs(scores.mean()) < 0.2
    assert 0.85 < scores.std() < 1.2


def test_z_scores_fail_without_the_bias_correction(monkeypatch):
    monkeypatch.setattr(statistics, "population_bias", lambda variance, duration: 0.0)
    assert unguided_scores().mean() > 0.2


def test_a_population_that_is_too_small_is_grown(monkeypatch):
    plan = planning.first_plan
    monkeypatch.setattr(planning, "first_plan", lambda *given: plan(*given)._replace(walkers=32))
    scores, found = z_scores(Ising.setup(3, 6), 3, 1e-3, "none")
    assert np.all(found["walkers"] > 256)
    assert np.all(found["population_bias"] <= found["energy_error"])
    assert np.all(abs(scores) < 4)


@pytest.mark.parametrize("field", [0.01, 0.1, 1.0])
def test_z_scores_of_frustrated_rings(field):
    system = Ising(sites=9, field=field, far_range=2, coupling_range=(-1, 1))
    scores, _ = z_scores(system, 24, 1e-5)
    assert abs(scores.mean()) < 0.6
    assert 0.6 < scores.std() < 1.45


def test_every_guide_is_unbiased_and_learning_lowers_the_variance():
    variances = []
    for guide, tolerance in (("none", 3e-3), ("pair", 1e-4), ("rbm", 1e-4), ("hybrid", 1e-4)):
        scores, found = z_scores(Ising.setup(3, 9), 2, tolerance, guide)
        assert np.all(abs(scores) < 4)
        assert np.all((found["autocorrelation_time"] > 0.02) & (found["autocorrelation_time"] < 1))
        variances.append(found["local_energy_variance"].mean())
    none, pair, rbm, hybrid = variances
    assert 3 * hybrid < min(pair, rbm) <= max(pair, rbm) < none / 5


@pytest.mark.ranks(2)
def test_a_shared_population_is_exact_and_reproducible(comm):
    system = Ising(sites=9, field=0.5, far_range=4, coupling_range=(-1, 1))
    runs = [z_scores(system, 1, 1e-5, ranks_per_instance=comm.size, comm=comm) for _ in range(2)]
    (scores, found), (repeated, _) = runs
    assert abs(scores[0]) < 4
    assert scores == repeated
    assert found["walkers"][0] % (32 * comm.size) == 0


def test_the_lower_of_two_close_valleys_wins():
    """Six spins apart and 9e-4 in energy. The exact value is from DMRG."""
    system = Ising(sites=50, field=0.1, far_range=2, coupling_range=(-1, 1))
    inputs = {name: np.repeat(row, 3, axis=0) for name, row in system.draw(0, 4, 5).items()}
    found = solve(system, inputs=inputs, method="qmc")
    assert np.all(abs(found["energy"] + 34.3160777) < 4 * found["energy_error"])


@pytest.mark.parametrize(
    ("field", "couplings"),
    [(1.0, [0] * 6), (1e-3, [1, -1, 1, 1, 0.5, 1]), (1e4, [1] * 6), (0.1, [1, 1, 1, 1, 1, -1])],
    ids=["free spins", "nearly classical", "huge field", "degenerate domain wall"],
)
def test_extreme_rings(field, couplings):
    system = Ising(sites=6, field=field)
    found = solve(system, inputs=np.array(couplings, float), method="qmc")
    assert abs(found["energy"] - ground_energies(system, found)) < 4 * found["energy_error"] + 1e-13


def test_a_guide_that_pins_a_spin_gives_no_label(monkeypatch):
    def pin(graph, guide, *_):
        guide.parameters[: len(guide.pairs)] = 1.0

    monkeypatch.setattr(learning, "refit", pin)
    with pytest.raises(NotConverged, match="did not learn to let every spin flip") as raised:
        solve(Ising.setup(3, 8), samples=1, method="qmc")
    assert "max_flips" not in str(raised.value)
