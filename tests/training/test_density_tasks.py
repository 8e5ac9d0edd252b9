"""The density maps through `train`, `evaluate` and `predict`, against exact diagonalisation."""

import json

import numpy as np
import pytest

from solvers import Dataset, Fermions, Ising, QuenchedError, solve, structured_potential
from solvers.operators.fermions import FermionSector
from solvers.runtime.mpi import Serial
from tests.support.commands import quenched
from tests.support.densities import fermion_data
from tests.support.models import as_released
from training import OutsideDomainWarning, baseline_errors, evaluate, predict, train
from training.fitting import trainer
from training.tasks.degeneracy import ground_level


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("densities")


@pytest.fixture(scope="module")
def periodic(folder):
    data = [fermion_data(folder, 6, 40), fermion_data(folder, 10, 80)]
    return train(data, folder / "periodic", epochs=8)


@pytest.fixture(scope="module")
def doublet(folder):
    data = fermion_data(folder, 8, 400, wavefunction=True)
    return train(data, folder / "doublet", network="wavefunction", epochs=12)


def test_charts_leave_no_seam(folder, doublet):
    (score,) = evaluate(doublet, fermion_data(folder, 8, 200, seed=2, wavefunction=True))
    assert score["median_infidelity"] < 3e-4
    assert score["p99_infidelity"] < 2e-2
    # An observable between 0 and 1 differs by no more than the states do.
    distance = np.sqrt(2 * score["mean_infidelity"])
    assert 0 < score["density_rmse"] < distance
    assert 0 < score["correlation_rmse"] < distance
    assert 0 < score["energy_rmse"] < 1e-2


def test_a_degenerate_row_is_scored_by_its_level(tmp_path, doublet):
    potentials = {"potential": np.array([structured_potential(n, 8) for n in ("zero", "cosine")])}
    ring = Fermions(sites=8, interaction=2.0)
    with solve(ring, inputs=potentials, wavefunction=True, out=tmp_path / "clean.h5") as data:
        (score,) = evaluate(doublet, data)
        assert score["degenerate_rows"] == 2
        assert score["max_infidelity"] < 2e-3
        with pytest.raises(QuenchedError, match="degenerate, so they have no density"):
            predict(doublet, data.path)


def test_the_iterative_solver_finds_both_states_of_a_doublet():
    sector = FermionSector(Fermions(sites=12, interaction=2.0), 6)
    level = ground_level(sector, np.zeros(12))
    lowest = np.linalg.eigh(sector.hamiltonian(np.zeros(12)).toarray())[1][:, :2]
    np.testing.assert_allclose(level.T @ level, lowest @ lowest.T, atol=1e-6)


def test_both_sectors_of_an_odd_ring_and_all_components(tmp_path):
    data = fermion_data(tmp_path, 7, 500, interaction=4.0, wavefunction=True)
    model = train(data, tmp_path / "model", network="wavefunction", epochs=8, ensemble=2)
    with Dataset(fermion_data(tmp_path, 7, 60, 2, 4.0, wavefunction=True)) as test:
        full = predict(model, test.path, full=True)
        particles, exact = test["particles"], test["wavefunction"]
    assert set(particles) == {3, 4}
    np.testing.assert_array_equal(full["particles"], particles)
    assert (full["disagreement"] > 0).all()
    counts = np.bitwise_count(np.arange(128))
    overlaps = [
        abs(state[counts == number] @ wanted)
        for state, number, wanted in zip(full["wavefunction"], particles, exact, strict=True)
    ]
    assert min(overlaps) > 0.97


def test_correlations_of_a_longer_ring_beat_the_baselines(folder, periodic):
    path = fermion_data(folder, 14, 12, seed=2)
    (score,) = evaluate(periodic, path)
    with Dataset(path) as test:
        exact = test["density_correlations"]
    error = predict(periodic, path)["density_correlations"] - exact
    upper = np.triu_indices(14, 1)
    assert score["rmse"] == pytest.approx(np.sqrt(np.mean(error[:, *upper] ** 2)))
    assert score["relative_error"] == pytest.approx(np.abs(error / exact)[:, *upper].mean())
    baselines = baseline_errors(exact, exact)  # the linear fit is even shown the answers
    assert score["product_rmse"] == pytest.approx(baselines["product"])
    assert score["rmse"] < min(baselines.values()) / 2


def test_transfer_with_frozen_convolutions_gains_at_the_new_size(folder, periodic):
    few, test = fermion_data(folder, 14, 20, seed=3), fermion_data(folder, 14, 12, seed=2)
    tuned = train(few, folder / "tuned", init=periodic, freeze_convolutions=True, epochs=8)
    before, after = evaluate([periodic, tuned], test)
    assert after["rmse"] < before["rmse"]


def test_the_papers_correlator_learns_one_size(folder):
    data = fermion_data(folder, 7, 400)
    model = train(data, folder / "paper", network="correlator", epochs=20)
    (score,) = evaluate(model, fermion_data(folder, 7, 40, seed=2))
    assert score["connected_error"] < 0.5
    with pytest.raises(QuenchedError, match="one size only: 7, not 10"):
        predict(model, {"density": np.full(10, 0.5)})


def test_a_noisy_measurement_in_a_table(tmp_path, periodic):
    density = 0.5 + 0.1 * (-1) ** np.arange(30) + np.random.default_rng(0).normal(0, 0.01, (2, 30))
    np.savetxt(tmp_path / "measured.csv", density, fmt="%.3f", delimiter=",")
    quenched("predict", periodic, "--input", "measured.csv", "--out", "out.npz", cwd=tmp_path)
    with np.load(tmp_path / "out.npz") as found:
        used, correlations = found["density"], found["density_correlations"]
    np.testing.assert_allclose(used, density, atol=5e-3)
    np.testing.assert_allclose(used.sum(1), 15)
    np.testing.assert_allclose(correlations.sum(2), 15 * used)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"potential": np.zeros(10)}, "no array named density"),
        ({"density": np.linspace(-0.5, 0.5, 10)}, "densities, not potentials"),
        ({"density": np.full(10, 0.4)}, "holds 4 particles, but the model is for 5"),
        ({"density": np.full(10, 0.53)}, "holds 5.3 particles"),
        ({"density": np.full(10, np.nan)}, "is nan"),
    ],
)
def test_what_is_no_density_is_refused(periodic, inputs, message):
    with pytest.raises(QuenchedError, match=message):
        predict(periodic, inputs)


def densities(sites, potential):
    ring = Fermions(sites=sites, interaction=2.0)
    return solve(ring, inputs=np.atleast_2d(potential))["density"]


@pytest.mark.parametrize("released", [False, True])
def test_an_unlike_density_gets_no_number(tmp_path, periodic, released):
    if released:  # and with its datasets gone, so that small rings are solved in their place
        data = fermion_data(tmp_path, 10, 30)
        periodic = as_released(train(data, tmp_path / "new", epochs=1), tmp_path / "old")
        data.unlink()
    usual = Fermions(sites=14, interaction=2.0).draw(3, 0, 3)["potential"]
    unusual = [structured_potential(name, 14, 3) for name in ("staggered", "step", "well")]
    density = densities(14, [*usual, np.zeros(14), *unusual, 6 * usual[0]])
    with pytest.warns(OutsideDomainWarning, match="4 of 8 rows"):
        found = predict(periodic, density)
    assert list(np.isnan(found["density_correlations"]).all((1, 2))) == 4 * [False] + 4 * [True]


def test_forced_correlations_obey_the_bounds_and_the_sum_rule(periodic):
    density = densities(
        14, Fermions(sites=14, interaction=2.0, disorder=9).draw(0, 0, 5)["potential"]
    )
    found = predict(periodic, density, anyway=True)["density_correlations"]
    assert found.min() >= 0
    assert (found <= density[:, None] + 1e-9).all()
    np.testing.assert_allclose(found.sum(2), 7 * density, atol=1e-9)


def test_a_kind_of_ring_is_outside_until_the_model_has_seen_it(folder, periodic):
    even, odd = fermion_data(folder, 12, 3, seed=2), fermion_data(folder, 9, 3, seed=2)
    for data, kind in ((even, "an even number of particles"), (odd, "an odd number of sites")):
        with pytest.warns(OutsideDomainWarning, match=f"3 of 3 .* the ring has {kind}"):
            predict(periodic, data)
    both = train(fermion_data(folder, 8, 40), folder / "both", init=periodic, epochs=1)
    scores = evaluate(both, [even, odd, fermion_data(folder, 14, 12, seed=2)])
    assert [score["outside_domain"] for score in scores] == [0, 3, 0]


def test_a_wave_function_outside_is_nan_in_every_component(doublet):
    with pytest.warns(OutsideDomainWarning):
        found = predict(doublet, np.repeat([0.99, 0.01], 4), full=True)
    assert found["wavefunction"].shape == (1, 256)
    assert np.isnan(found["wavefunction"]).all()


def test_other_systems_and_missing_labels_are_refused(tmp_path, periodic, doublet):
    with pytest.raises(QuenchedError, match="interaction"):
        predict(periodic, fermion_data(tmp_path, 6, 2, interaction=1.0))
    with pytest.raises(QuenchedError, match="solve it with --wavefunction"):
        evaluate(doublet, fermion_data(tmp_path, 8, 2, seed=5))
    with pytest.raises(QuenchedError, match="only a wave function"):
        predict(periodic, {"density": np.full(6, 0.5)}, full=True)
    solve(Ising(sites=6, field=1.0), samples=4, out=tmp_path / "ising.h5").close()
    with pytest.raises(QuenchedError, match="not for ising"):
        train(tmp_path / "ising.h5", tmp_path / "model", network="periodic-correlator")


def test_evaluations_are_plain_json(folder, periodic, doublet):
    scores = evaluate(periodic, fermion_data(folder, 6, 3, seed=4), points=3)
    scores += evaluate(doublet, fermion_data(folder, 8, 3, seed=4, wavefunction=True), points=3)
    assert json.loads(json.dumps(scores, allow_nan=False)) == scores


@pytest.mark.ranks(2)
@pytest.mark.parametrize("network", ["periodic-correlator", "wavefunction"])
def test_two_ranks_train_the_model_of_one(comm, shared_path, monkeypatch, network):
    data = fermion_data(shared_path, 7, 60, interaction=4.0, wavefunction=True)
    parallel = train(data, shared_path / "parallel", network=network, epochs=1)
    if comm.rank == 0:
        monkeypatch.setattr(trainer.parallel, "ranks", Serial)
        alone = train(data, shared_path / "alone", network=network, epochs=1)
        ours, expected = (predict(model, data) for model in (parallel, alone))
        for name, values in expected.items():
            np.testing.assert_allclose(ours[name], values, atol=1e-3)
