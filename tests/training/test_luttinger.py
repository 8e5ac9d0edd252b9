import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from solvers import Fermions, QuenchedError, solve
from tests.support.densities import free_correlations
from training import bethe_parameter, fit_luttinger
from training.luttinger import fit_logarithm, scaling_parameter


def liquid(sites, parameter, smooth=-0.03, staggered=0.1, logarithm=None):
    steps = np.abs(np.arange(sites)[:, None] - np.arange(sites))
    chord = sites / np.pi * np.sin(np.pi * steps / sites) + np.eye(sites)
    wave = staggered * (-1.0) ** steps / chord ** (2 * parameter)
    if logarithm:
        wave *= np.sqrt(np.log(logarithm * chord))
    return np.where(steps == 0, 0.5, 0.25 + smooth / chord**2 + wave)


@pytest.mark.parametrize("sites", [14, 18, 50, 202])
def test_free_fermions_have_k_one(sites):
    fit = fit_luttinger(free_correlations(np.zeros(sites), sites // 2)[0])
    assert fit == pytest.approx((1, -0.5 / np.pi**2, 0.5 / np.pi**2, 0), abs=1e-6)


def test_exact_diagonalisation_approaches_the_bethe_value():
    ring = Fermions(sites=18, interaction=0.5)
    (correlations,) = solve(ring, inputs={"potential": np.zeros((1, 18))})["density_correlations"]
    assert fit_luttinger(correlations).parameter == pytest.approx(bethe_parameter(0.5), rel=0.03)


@given(st.integers(6, 40), st.floats(0.05, 1.5), st.floats(-0.1, 0.1), st.floats(0.02, 0.2))
def test_the_fit_recovers_its_own_form(half, parameter, smooth, staggered):
    fit = fit_luttinger(liquid(2 * half, parameter, smooth, staggered))
    assert fit[:3] == pytest.approx((parameter, smooth, staggered), abs=1e-5)


def test_the_logarithm_lowers_a_plain_fit_and_is_found():
    critical = liquid(50, 0.5, logarithm=20)
    assert fit_luttinger(critical).parameter < 0.46
    assert fit_luttinger(critical, logarithm=20).parameter == pytest.approx(0.5, abs=1e-6)
    assert fit_logarithm(critical) == pytest.approx(20, rel=1e-4)


@pytest.mark.parametrize("logarithm", [None, 20])
def test_finite_size_scaling(logarithm):
    rings = [liquid(sites, 0.6, logarithm=logarithm) for sites in (30, 50, 102)]
    assert scaling_parameter(rings, logarithm) == pytest.approx(0.6, abs=2e-3)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (liquid(10, 1), "four distances"),
        (liquid(18, 1)[None], "one finite N × N matrix"),
        (liquid(18, 1) * np.nan, "one finite N × N matrix"),
        (liquid(18, 1) / 3, "half filling, not 3 particles"),
    ],
)
def test_what_cannot_be_fitted_is_refused(matrix, message):
    with pytest.raises(QuenchedError, match=message):
        fit_luttinger(matrix)


def test_the_insulator_has_no_bethe_value():
    with pytest.raises(QuenchedError, match="no Luttinger liquid at U = 4"):
        bethe_parameter(4)
