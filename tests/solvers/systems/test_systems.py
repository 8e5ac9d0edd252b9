import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from solvers import Fermions, Ising, QuenchedError, Speckle, structured_potential
from solvers.systems import STRUCTURED_POTENTIALS, system_from

SYSTEMS = [Ising.setup(5, sites=13), Speckle(length=7), Fermions(sites=9, interaction=2)]


@given(st.sampled_from(SYSTEMS), st.integers(0, 2**64 - 1), st.integers(0, 30), st.integers(1, 9))
def test_a_row_does_not_depend_on_its_batch(system, seed, start, count):
    whole, part = system.draw(seed, 0, 40), system.draw(seed, start, start + count)
    for name in system.input_names:
        assert np.array_equal(whole[name][start : start + count], part[name])


def test_the_stream_is_the_documented_one():
    key = int.from_bytes(hashlib.sha256(b"7 ising 6.0 couplings").digest()[:16], "little")
    words = np.random.Philox(key=key).random_raw(24).reshape(3, 8)[:, :6]
    drawn = Ising(sites=6, field=1).draw(7, 0, 3)["couplings"]
    assert np.array_equal(drawn, (words >> 11) * 2.0**-53)


def test_instances_ignore_the_field_and_the_interaction():
    near, far = Ising(sites=8, field=0.1).draw(1, 0, 3), Ising.setup(3, sites=8).draw(1, 0, 3)
    assert np.array_equal(near["couplings"], far["couplings"])
    assert not np.isin(far["far_couplings"], far["couplings"]).any()
    weak, strong = (Fermions(sites=8, interaction=u).draw(1, 0, 3) for u in (1, 4))
    assert np.array_equal(weak["potential"], strong["potential"])


def test_uniform_disorder():
    couplings = Ising.setup(1, sites=50).draw(0, 0, 400)["couplings"].ravel()
    assert stats.kstest(couplings, stats.uniform(-1, 2).cdf).pvalue > 0.01
    potential = Fermions(sites=50, interaction=1).draw(0, 0, 400)["potential"].ravel()
    assert stats.kstest(potential, stats.uniform(-0.5, 1).cdf).pvalue > 0.01


def test_speckle_intensity_distribution():
    potential = Speckle(length=20, points=64).draw(0, 0, 20_000)["potential"]
    assert potential.mean(axis=1) == pytest.approx(5, rel=1e-12)
    assert stats.kstest(potential[:, 3] / 5, stats.beta(1, 19, scale=20).cdf).pvalue > 0.01
    assert (potential / 5).var() == pytest.approx(19 / 21, rel=0.01)


def test_speckle_autocorrelation():
    system = Speckle(length=400, points=4000)
    potential = system.draw(0, 0, 300)["potential"] / 5
    lags = np.arange(30)
    measured = [(potential * np.roll(potential, lag, axis=1)).mean() - 1 for lag in lags]
    assert measured == pytest.approx(np.sinc(lags * system.spacing) ** 2, abs=0.02)


@pytest.mark.parametrize("system", SYSTEMS)
def test_records_and_resizing_keep_the_physics(system):
    assert system_from(system.record()) == system
    assert system.resized(2 * system.width).physics == system.physics


def test_resizing_keeps_the_filling():
    quarter = Fermions(sites=8, interaction=1, particles=2)
    assert quarter.resized(12).particles == 3
    with pytest.raises(QuenchedError, match="cannot have the filling 1/4"):
        quarter.resized(10)


@pytest.mark.parametrize("name", sorted(set(STRUCTURED_POTENTIALS) - {"zero"}))
def test_structured_potentials_have_their_amplitude(name):
    assert abs(structured_potential(name, 14, 0.3)).max() == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Ising(sites=2, field=1), "sites = 2"),
        (lambda: Ising(sites=8, field=0), "field = 0"),
        (lambda: Ising(sites=8, field=float("nan")), "finite"),
        (lambda: Ising(sites=5, field=1, far_range=10), "multiple of the 5 sites"),
        (lambda: Ising(sites=8, field=1, coupling_range=(1, 0)), "low to high"),
        (lambda: Ising(sites=8, feild=1), "did you mean 'field'"),
        (lambda: Ising(sites=10**9, field=1), "10000000"),
        (lambda: Speckle(), "give a length"),
        (lambda: Speckle(length=20, points=30).draw(0, 0, 1), "at least 40 points"),
        (lambda: Fermions(sites=8), "needs a value for interaction"),
        (lambda: Fermions(sites=8, interaction=1, particles=9), "do not fit"),
        (lambda: structured_potential("stagered", 8), "did you mean 'staggered'"),
    ],
)
def test_bad_systems(build, message):
    with pytest.raises(QuenchedError, match=message):
        build()


def test_own_distribution(tmp_path):
    source = tmp_path / "disorder.py"
    source.write_text("def draw(rng, system):\n    return rng.choice([-1, 1], system.sites)\n")
    system = Ising(sites=30, field=1, distribution=f"{source}:draw")
    rows, identity = system.draw(0, 0, 5)["couplings"], system.identity()
    assert set(rows.ravel()) == {-1, 1}
    assert len(np.unique(rows, axis=0)) == 5
    assert np.array_equal(rows[3:], system.draw(0, 3, 5)["couplings"])
    source.write_text("def draw(rng, system):\n    return rng.random(3)\n")
    assert system.identity() != identity
    with pytest.raises(QuenchedError, match=r"gave .*\(3,\)"):
        system.draw(0, 0, 1)


@pytest.mark.parametrize(
    "system",
    [
        Ising.setup(5, 24),
        Ising(lattice="square:3x4:open", coupling="normal:0:1", field="uniform:0:2", z_field=0.1),
        Fermions(sites=9, interaction=2.0, particles=3),
        Speckle(length=20),
    ],
    ids=str,
)
def test_a_systems_repr_makes_it_again(system):
    assert eval(repr(system)).record() == system.record()
