"""Potentials as they are measured: with an arbitrary zero, on any grid, noisy and cropped."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample

import solvers
from solvers import Fermions, QuenchedError, Speckle
from training import OutsideDomainWarning, evaluate, predict, train
from training.potentials import smooth_modes

SYSTEM = Speckle(length=20)
POTENTIAL = SYSTEM.draw(9, 0, 30)["potential"]
RELEASED = Path(__file__).parents[2] / "data" / "speckle-model-0.1.0.safetensors"


def speckle_data(folder, samples, seed=1, **fields):
    path = folder / f"{'-'.join(map(str, fields.values()))}-{seed}.h5"
    solvers.solve(Speckle(**fields), samples=samples, seed=seed, out=path).close()
    return path


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("potentials")
    data = speckle_data(folder, 1000, length=20)
    return {
        "periodic": train(data, folder / "periodic", epochs=8),
        "dense": train(data, folder / "dense", network="dense", epochs=1, rows=50),
    }


def exact(potential, length=20):
    system = Speckle(length=length, points=potential.shape[1])
    return solvers.solve(system, inputs=potential)["energy"]


def error(model, potential):
    return np.sqrt(np.mean((predict(model, potential)["energy"] - exact(potential)) ** 2))


@pytest.mark.parametrize("network", ["periodic", "dense"])
def test_an_offset_and_another_grid_change_nothing(models, network):
    model = models[network]
    energy = predict(model, POTENTIAL)["energy"]
    for offset in (10, -1e4, 1e-3):
        raised = predict(model, POTENTIAL + offset)["energy"]
        np.testing.assert_allclose(raised - offset, energy, atol=1e-5)
    for points in (200, 2048):
        found = predict(model, resample(POTENTIAL, points, axis=1), length=20)["energy"]
        np.testing.assert_allclose(found, energy, atol=0.05)


@pytest.mark.parametrize(
    ("points", "word"), [(2048, "smoother"), (1100, "smoother"), (900, "rougher"), (512, "rougher")]
)
def test_another_grid_is_not_taken_for_another_length(models, points, word):
    with pytest.warns(OutsideDomainWarning, match=f"30 of 30 .* {word} .* --length"):
        predict(models["periodic"], resample(POTENTIAL, points, axis=1))


def test_noise_does_not_hide_a_finer_grid(models):
    finer = resample(POTENTIAL, 1280, axis=1)
    finer += np.random.default_rng(0).normal(0, 0.05, finer.shape)
    assert not predict(models["periodic"], finer, anyway=True)["status"].any()
    assert predict(models["periodic"], finer, length=20)["status"].all()


def test_noise_and_crops_get_answers(models):
    random, model = np.random.default_rng(0), models["periodic"]
    noise = random.normal(0, 0.05, POTENTIAL.shape)
    crop = Speckle(length=100).draw(0, 0, 30)["potential"][:, :1024]
    for measured in (POTENTIAL + noise, crop, crop + noise + 100):
        assert error(model, measured) < 2 * error(model, POTENTIAL)


def test_a_flat_potential_has_its_exact_energy(models):
    assert predict(models["periodic"], np.full(1024, -3.0))["energy"] == pytest.approx(-3)


@given(st.floats(2.5, 6), st.floats(5, 20))
def test_a_fast_ripple_lowers_the_smooth_potential(frequency, height):
    ripple = np.cos(2 * np.pi * round(20 * frequency) * np.arange(1024) / 1024)
    rough = POTENTIAL[:1] + height * ripple
    smooth = np.fft.irfft(smooth_modes(rough, 20, 1), 1024, norm="forward")
    assert abs(exact(smooth) - exact(rough)) < 0.1 * abs(exact(POTENTIAL[:1]) - exact(rough))


def test_lengths_and_grids_are_one_system(models, tmp_path):
    short, fine = (
        speckle_data(tmp_path, 40, length=7),
        speckle_data(tmp_path, 40, length=9, points=900),
    )
    for score in evaluate(models["periodic"], [short, fine]):
        assert score["r2"] > 0.98
        assert score["outside_domain"] == 0
    with solvers.Dataset(fine) as data:
        found = predict(models["periodic"], fine)["energy"]
        np.testing.assert_allclose(found, data["energy"], atol=0.2)
    with pytest.raises(QuenchedError, match="has the length 9, not 10"):
        predict(models["periodic"], fine, length=10)
    train([short, fine], tmp_path / "both", epochs=1)
    with pytest.raises(QuenchedError, match="one grid only"):
        train([short, fine], tmp_path / "paper", network="global-max", epochs=1)


def test_a_released_model_keeps_its_numbers_and_gains_the_guard():
    potential = Speckle(length=7).draw(2, 0, 3)["potential"]
    stored = np.array([3.084453453228038, 3.2372864703052953, 3.149384313688295])
    found = predict(RELEASED, np.concatenate([potential + 10, 5 * potential]), anyway=True)
    np.testing.assert_allclose(found["energy"][:3], stored + 10, atol=1e-5)
    assert list(found["status"]) == [1, 1, 1, 0, 0, 0]


def test_an_offset_raises_each_fermion(tmp_path):
    (tmp_path / "net.py").write_text(
        "from torch import nn\n\n\nclass Net(nn.Sequential):\n    def __init__(self, system):\n"
        "        super().__init__(nn.Flatten(), nn.Linear(6, 1))\n"
    )
    ring = Fermions(sites=6, interaction=1.0)
    solvers.solve(ring, samples=200, out=tmp_path / "data.h5").close()
    model = train(
        tmp_path / "data.h5", tmp_path / "model", network=f"{tmp_path}/net.py:Net", epochs=2
    )
    potential = ring.draw(1, 0, 200)["potential"]
    raised = predict(model, potential + 2)["energy"]
    np.testing.assert_allclose(raised, predict(model, potential)["energy"] + 6, atol=1e-5)
