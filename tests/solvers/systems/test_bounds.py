"""The bounds on the energy hold for every instance, and are close enough to be of use."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from solvers import Fermions, Ising, Speckle, solve
from solvers.systems import bounds
from solvers.systems.bounds import energy_bounds

SEEDS, SCALES = st.integers(0, 2**32), st.sampled_from([0.0, 0.05, 1.0, 30.0])


def bracket(system, inputs):
    """How far each bound lies from the exact energy, which must be between them."""
    exact = solve(system, inputs=inputs)["energy"]
    lower, upper = energy_bounds(system, inputs)
    rounding = 1e-9 * (1 + np.abs(exact))
    assert (lower <= exact + rounding).all()
    assert (upper >= exact - rounding).all()
    return exact - lower, upper - exact


@settings(max_examples=30)
@given(SEEDS, st.integers(4, 7), st.sampled_from([None, 2, 3]), SCALES)
def test_spins(seed, sites, far_range, scale):
    ring = Ising(sites=sites, field=0.7, far_range=far_range, coupling_range=(-scale, scale))
    bracket(ring, ring.draw(seed, 0, 3))


@settings(max_examples=40)
@given(SEEDS, st.integers(3, 8), SCALES, st.floats(-12, 12), st.sampled_from([3, 48]), st.data())
def test_fermions(seed, sites, disorder, interaction, piece, data):
    particles = data.draw(st.none() | st.integers(0, sites))
    ring = Fermions(sites=sites, interaction=interaction, disorder=disorder, particles=particles)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bounds, "_PIECE_SITES", piece)
        bracket(ring, ring.draw(seed, 0, 3))


@settings(max_examples=20)
@given(SEEDS, st.sampled_from([2, 7, 20]), SCALES, st.floats(-100, 100))
def test_speckle(seed, length, intensity, offset):
    ring = Speckle(length=length, intensity=intensity)
    bracket(ring, {"potential": ring.draw(seed, 0, 3)["potential"] + offset})


@pytest.mark.parametrize(
    ("system", "below", "above"),
    [
        (Ising.setup(1, 50), 3.0, 1.5),
        (Fermions(sites=10, interaction=0), 1e-9, 1e-9),
        (Fermions(sites=10, interaction=2), 3.0, 0.6),
        (Fermions(sites=10, interaction=10), 6.0, 0.9),
        (Speckle(length=20), 0.1, 0.2),
    ],
    ids=str,
)
def test_the_bounds_are_close(system, below, above):
    gaps = bracket(system, system.draw(0, 0, 20))
    assert gaps[0].mean() < below
    assert gaps[1].mean() < above
