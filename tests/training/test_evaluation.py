import json
import resource

import h5py
import numpy as np
import pytest

import solvers
from quenched.cli import models as commands
from solvers import Dataset, Ising, QuenchedError, Speckle
from tests.support.commands import quenched
from tests.support.models import ring_data
from training import evaluate, model_file, predict, train


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="module")
def model(folder):
    return train(ring_data(folder), folder / "model", network="global-average", epochs=3)


def test_metrics_follow_their_definitions(model, tmp_path):
    system = Ising.setup(2, 11)
    inputs = system.draw(3, 0, 40)
    exact = solvers.solve(system, inputs=inputs)["energy"]
    labels = {"energy": exact, "energy_error": np.full(40, 0.1)}
    data = solvers.import_dataset(system, inputs, labels, tmp_path / "noisy.h5")
    (result,) = evaluate(model, data, points=5)
    error = predict(model, inputs)["energy"] - exact
    assert result["r2"] == pytest.approx(1 - (error**2).sum() / ((exact - exact.mean()) ** 2).sum())
    assert result["rmse"] == pytest.approx(np.sqrt((error**2).mean()))
    assert result["bias"] == pytest.approx(error.mean())
    assert result["r2_ceiling"] == pytest.approx(1 - 0.01 / exact.var())
    assert (result["size"], result["points"]["exact"]) == (11, list(exact[:5]))
    left_out = [
        np.mean(np.delete(error, i) ** 2) / np.delete(exact, i).var() for i in range(len(exact))
    ]
    assert result["r2_error"] == pytest.approx(np.std(left_out) * np.sqrt(39), rel=0.3)


def test_one_instance_has_no_r2(model, tmp_path):
    (result,) = evaluate(model, ring_data(tmp_path, samples=1, seed=7))
    assert result["r2"] is None
    assert result["rmse"] == pytest.approx(abs(result["bias"]))


def test_other_systems_are_refused(model, tmp_path):
    signed = ring_data(tmp_path, setup=1)
    with pytest.raises(QuenchedError, match=r"field: 0\.36792, not 0\.5"):
        evaluate(model, signed)
    with pytest.raises(QuenchedError, match="another system"):
        predict(model, signed)
    with pytest.raises(QuenchedError, match="only speckle has a length"):
        predict(model, np.full(8, 0.5), length=8)
    with pytest.raises(QuenchedError, match="ising, not speckle"):
        evaluate(model, solvers.solve(Speckle(length=2), samples=2, out=tmp_path / "speckle.h5"))


def test_instances_that_the_model_or_an_ancestor_saw_are_refused(model, tmp_path):
    overlapping = ring_data(tmp_path, samples=150)
    child = train(ring_data(tmp_path, 9), tmp_path / "child", init=model, epochs=1)
    grandchild = train(ring_data(tmp_path, 10), tmp_path / "grandchild", init=child, epochs=1)
    for refusing in (model, grandchild):
        with pytest.raises(QuenchedError, match="trained on 120 of these 150"):
            evaluate(refusing, overlapping)


def test_ensemble_uncertainty_covers_the_errors(tmp_path):
    settings = {"network": "dense", "ensemble": 3, "epochs": 10, "validation": 0.4}
    model = train(ring_data(tmp_path, samples=1000), tmp_path / "model", **settings)
    test = ring_data(tmp_path, samples=1000, seed=2)
    (result,) = evaluate(model, test)
    assert result["coverage_95"] == pytest.approx(0.95, abs=0.035)
    assert result["coverage_68"] == pytest.approx(0.72, abs=0.1)
    predicted = predict(model, test)
    inside = abs(predicted["energy"] - Dataset(test)["energy"]) <= predicted["energy_uncertainty"]
    assert inside.mean() == result["coverage_68"]


def test_predictions_are_written_in_every_format(model, tmp_path):
    couplings = Ising.setup(2, 5).draw(0, 0, 3)["couplings"]
    np.savez(tmp_path / "in.npz", couplings=couplings)
    expected = predict(model, {"couplings": couplings})["energy"]
    for name in ("out.npz", "out.h5", "out.csv"):
        commands.predict(model, tmp_path / "in.npz", tmp_path / name)
    assert list(np.load(tmp_path / "out.npz")["energy"]) == list(expected)
    assert list(np.loadtxt(tmp_path / "out.csv", skiprows=1)) == list(expected)
    with h5py.File(tmp_path / "out.h5") as file:
        assert list(file["energy"]) == list(expected)
    for precious in (tmp_path / "in.npz", ring_data(tmp_path)):
        content = precious.read_bytes()
        with pytest.raises(QuenchedError, match="choose another --out"):
            predict(model, tmp_path / "in.npz", precious)
        assert precious.read_bytes() == content


def test_a_file_that_cannot_be_written_is_an_error_and_no_crash(model, tmp_path):
    np.save(tmp_path / "in.npy", Ising.setup(2, 8).draw(0, 0, 2000)["couplings"])
    (tmp_path / "out.h5").write_text("earlier")
    predict(model, tmp_path / "in.npy")  # compiled kernels are now cached
    result = quenched(
        *("predict", model, "--input", "in.npy", "--out", "out.h5"),
        cwd=tmp_path,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)),
    )
    assert (result.returncode, "File too large: 'out.h5'" in result.stderr) == (1, True), (
        result.stderr
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.npy", "out.h5"]
    assert (tmp_path / "out.h5").read_text() == "earlier"


def test_damaged_and_future_models_are_refused(model, tmp_path):
    inputs, bad = Ising.setup(2, 5).draw(0, 0, 1), tmp_path / "bad"
    bad.write_bytes(model.read_bytes()[:-9])
    with pytest.raises(QuenchedError, match="damaged"):
        predict(bad, inputs)
    content = bytearray(model.read_bytes())
    content[-2000] ^= 1
    bad.write_bytes(content)
    with pytest.raises(QuenchedError, match="damaged"):
        predict(bad, inputs)
    model_file.write(bad, {"format_version": 2}, {})
    with pytest.raises(QuenchedError, match="format version 2"):
        predict(bad, inputs)


def test_command_line_gives_what_python_gives(model, tmp_path):
    data, test = ring_data(tmp_path), ring_data(tmp_path, seed=2)
    settings = {"network": "dense", "options": {"hidden": [7, 3]}, "epochs": 2, "rows": 50}
    expected = train(data, tmp_path / "python", l2=1e-4, **settings)
    flags = ["--network", "dense", "--option", "hidden=7,3", "--epochs", 2, "--rows", 50]
    quenched("train", "--data", data, "--out", tmp_path / "typed", "--l2", 1e-4, *flags)
    printed = quenched("evaluate", tmp_path / "typed", test, "--also", model, "--json").stdout
    assert [row["r2"] for row in json.loads(printed)] == pytest.approx(
        [row["r2"] for row in evaluate([expected, model], test)]
    )
