"""What `predict` and `evaluate` do with rings unlike those of the training."""

import shutil

import numpy as np
import pytest

import solvers
from benchmarks.trust import predictions
from quenched.cli import models as commands
from solvers import Ising, QuenchedError
from solvers.systems.bounds import energy_bounds
from tests.support.commands import quenched
from tests.support.models import as_released, ring_data
from training import Model, OutsideDomainWarning, evaluate, predict, train

RING = Ising.setup(2, 40)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("couplings")
    return train(ring_data(folder, 12, 400), folder / "model", epochs=3, ensemble=2)


def mixed():
    couplings = RING.draw(5, 0, 4)["couplings"]
    couplings[1, 7] *= -1
    couplings[3].sort()
    return {"couplings": couplings}


def status(model, inputs):
    return list(predict(model, inputs, anyway=True)["status"])


def test_rows_outside_get_no_number_and_the_others_go_on(model):
    with pytest.warns(OutsideDomainWarning, match=r"2 of 4 rows .* row 1 .* from 0 to 1\b"):
        found = predict(model, mixed())
    forced = predict(model, mixed(), anyway=True)
    assert list(found["status"]) == list(forced["status"]) == [1, 0, 1, 0]
    for name in ("energy", "energy_uncertainty"):
        assert np.isnan(found[name][1::2]).all()
        assert np.isfinite(forced[name]).all()
        np.testing.assert_allclose(found[name][::2], forced[name][::2], rtol=1e-4)


def test_the_command_writes_its_rows_and_exits_with_3(model, tmp_path, capsys):
    np.savez(tmp_path / "in.npz", **mixed())
    words = ("predict", model, "--input", "in.npz", "--out", "out.csv")
    result = quenched(*words, cwd=tmp_path, check=False)
    assert (result.returncode, "2 of 4 rows" in result.stderr) == (3, True)
    commands.predict(model, tmp_path / "in.npz", tmp_path / "anyway.csv", anyway=True)
    assert "warning: 2 of 4 rows" in capsys.readouterr().err
    for name, numbers in (("out.csv", 2), ("anyway.csv", 4)):
        table = np.genfromtxt(tmp_path / name, delimiter=",", names=True)
        assert list(table["status"]) == [1, 0, 1, 0]
        assert np.isfinite(table["energy"]).sum() == numbers


def test_absurd_values_are_outside_and_forced_answers_obey_the_bounds(model):
    couplings = RING.draw(0, 0, 3)["couplings"] * np.array([[30], [-1e4], [1e300]])
    with pytest.warns(OutsideDomainWarning, match="3 of 3"):
        assert np.isnan(predict(model, couplings)["energy"]).all()
    inputs = {"couplings": couplings[:2]}
    energy, (lower, upper) = (
        predict(model, inputs, anyway=True)["energy"],
        energy_bounds(RING, inputs),
    )
    assert ((lower <= energy) & (energy <= upper)).all()


def test_evaluate_scores_every_row_and_counts_those_outside(model, tmp_path):
    with solvers.solve(RING, inputs=mixed(), out=tmp_path / "mixed.h5") as data:
        error = predict(model, mixed(), anyway=True)["energy"] - data["energy"]
    (score,) = evaluate(model, tmp_path / "mixed.h5")
    assert score["outside_domain"] == 2
    assert score["rmse"] == pytest.approx(np.sqrt(np.mean(error**2)))


def test_the_domain_is_that_of_the_rows_and_not_of_the_flags(tmp_path):
    signs = np.random.default_rng(0).choice([-2.0, 2.0], (301, 40))
    solvers.solve(RING, inputs=signs[1:], out=tmp_path / "own.h5").close()
    own = train(tmp_path / "own.h5", tmp_path / "own", epochs=1)
    both = np.concatenate([signs[:1], RING.draw(1, 0, 1)["couplings"]])
    assert status(own, both) == [1, 0]
    wider = train(ring_data(tmp_path), tmp_path / "wider", init=own, epochs=1)
    assert status(wider, both) == [1, 1]
    other = train(ring_data(tmp_path, setup=1), tmp_path / "other", init=own, epochs=1)
    assert status(other, both) == [0, 0]

    released = as_released(own, tmp_path / "moved" / "model")
    assert status(released, both) == [1, 0]
    shutil.move(tmp_path / "own.h5", tmp_path / "lost.h5")
    with pytest.warns(OutsideDomainWarning, match=r"records no domain.*own\.h5 beside"):
        assert list(predict(released, both)["status"]) == [0, 0]
    shutil.move(tmp_path / "lost.h5", tmp_path / "moved" / "own.h5")
    assert status(released, both) == [1, 0]


def test_a_released_model_of_narrower_couplings_with_the_same_rms_is_not_trusted(tmp_path):
    ring, couplings = Ising.setup(2, 20), np.random.default_rng(0).uniform(0.3, 0.8, (400, 20))
    solvers.solve(ring, inputs=couplings, out=tmp_path / "own.h5").close()
    model = train(tmp_path / "own.h5", tmp_path / "model", epochs=1)
    (tmp_path / "own.h5").unlink()
    assert status(as_released(model, tmp_path / "old"), ring.draw(1, 0, 2)) == [0, 0]


def test_a_released_model_needs_no_dataset_for_its_systems_own_disorder(tmp_path):
    data = ring_data(tmp_path)
    model = train(data, tmp_path / "model", epochs=1)
    data.unlink()
    assert Model.load(as_released(model, tmp_path / "old")).domain == Model.load(model).domain


@pytest.mark.parametrize("coupling", ["normal:0:1", "binary:-1:1", "log-uniform:0.01:3"])
def test_a_model_of_another_law_takes_that_law(tmp_path, coupling):
    ring = Ising(sites=16, field=1.0, coupling=coupling)
    solvers.solve(ring, samples=300, out=tmp_path / "data.h5").close()
    model, large = train(tmp_path / "data.h5", tmp_path / "model", epochs=2), ring.resized(256)
    inputs = large.draw(1, 0, 50)
    exact = solvers.solve(large, inputs=inputs)["energy"]
    np.testing.assert_allclose(predict(model, inputs)["energy"], exact, rtol=5e-2)
    assert status(model, Ising.setup(2, 256).draw(0, 0, 2)) == [0, 0]


@pytest.mark.parametrize(
    "changes", [{"z_field": 0.1}, {"field": "uniform:0:1"}, {"sites": 0, "lattice": "chain:8"}]
)
def test_what_a_network_cannot_read_is_refused(model, tmp_path, changes):
    fields = {"sites": 8, "field": RING.field, **changes}
    system = Ising(**{name: value for name, value in fields.items() if value})
    inputs = system.draw(0, 0, 4)
    labels = {"energy": np.mean(energy_bounds(system, inputs), 0)}
    solvers.import_dataset(system, inputs, labels, tmp_path / "data.h5").close()
    for action in (
        lambda: train(tmp_path / "data.h5", tmp_path / "model"),
        lambda: evaluate(model, tmp_path / "data.h5"),
        lambda: predict(model, tmp_path / "data.h5", anyway=True),
    ):
        with pytest.raises(QuenchedError, match=r"plain rings|another system"):
            action()


@pytest.mark.parametrize("name", ["fields", "z_fields"])
def test_arrays_that_a_network_cannot_read_are_refused(model, name):
    with pytest.raises(QuenchedError, match=name):
        predict(model, {**mixed(), name: np.ones((4, 40))}, anyway=True)


@pytest.mark.parametrize("name", ["chain in [0, 1]", "speckle", "densities, U = 2"])
def test_a_slice_of_the_trust_benchmark(tmp_path, name):
    trial = predictions.TRIALS[name]
    model = predictions.trained(trial, tmp_path, seed=0, rows=trial.rows // 4, epochs=6)
    tried, refused, wrong = sum(predictions.unusual(model, trial, 5, seed=0).values())
    assert refused > 0.7 * tried
    assert wrong <= predictions.MOST_WRONG * tried
    assert predictions.ordinary(model, trial, 500, seed=0)[1] == 0
