"""The bounds on the energy hold for every instance, and are close enough to be of use."""

from functools import reduce

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from solvers import Fermions, Ising, Speckle, solve
from solvers.systems import bounds
from solvers.systems.bounds import energy_bounds
from tests.support.spins import brute_force, random_graph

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


@settings(max_examples=30)
@given(SEEDS, st.integers(2, 7), SCALES, SCALES)
def test_spins_on_any_graph(seed, sites, scale, z_scale):
    generator = np.random.default_rng(seed)
    bonds = random_graph(generator, sites)
    couplings = scale * generator.normal(size=len(bonds))
    fields, z_fields = generator.normal(size=(2, sites)) * [[1], [z_scale]]
    system = Ising(lattice=bonds, sites=sites, field="normal:0:1", z_field="normal:0:1")
    inputs = {"couplings": couplings[None], "fields": fields[None], "z_fields": z_fields[None]}
    (lower,), (upper,) = energy_bounds(system, inputs)
    exact = brute_force(bonds, couplings, abs(fields), z_fields)["energy"]
    assert lower - 1e-9 <= exact <= upper + 1e-9


@settings(max_examples=30)
@given(SEEDS, st.integers(2, 6), st.floats(-12, 12), st.sampled_from([2, 48]), st.data())
def test_fermions_on_any_graph(seed, sites, interaction, piece, data):
    generator, particles = np.random.default_rng(seed), data.draw(st.integers(0, sites))
    bonds = random_graph(generator, sites)
    hoppings, potential = generator.normal(size=len(bonds)), generator.normal(size=sites)
    string, lowering = np.diag([1, -1]), np.array([[0, 1], [0, 0]])
    c = [
        reduce(np.kron, [string] * i + [lowering] + [np.eye(2)] * (sites - i - 1))
        for i in range(sites)
    ]
    n = [it.T @ it for it in c]
    matrix = sum(v * it for v, it in zip(potential, n, strict=True))
    for (i, j), t in zip(bonds, hoppings, strict=True):
        matrix = matrix - t * (c[i].T @ c[j] + c[j].T @ c[i]) + interaction * n[i] @ n[j]
    sector = np.diag(sum(n)) == particles
    exact = np.linalg.eigvalsh(matrix[np.ix_(sector, sector)])[0]
    system = Fermions(
        lattice=bonds,
        sites=sites,
        interaction=interaction,
        particles=particles,
        hopping="normal:0:1",
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bounds, "_PIECE_SITES", piece)
        found = energy_bounds(system, {"potential": potential[None], "hoppings": hoppings[None]})
    assert found[0] - 1e-9 <= exact <= found[1] + 1e-9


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
