"""The two tests of a distribution, on rows that are drawn afresh."""

import numpy as np
import pytest

from solvers import Ising
from training.domain.disorder import Disorder
from training.domain.statistics import Shares, Support

LAWS = {
    "uniform": lambda r, shape: r.random(shape),
    "normal": lambda r, shape: r.normal(size=shape),
    "power law": lambda r, shape: r.pareto(2, shape),
    "log-uniform": lambda r, shape: np.exp(r.uniform(-9, 0, shape)),
    "binary": lambda r, shape: r.choice([-1.0, 1.0], shape),
    "rare defects": lambda r, shape: 1.0 * (r.random(shape) > 0.01),
    "three levels": lambda r, shape: r.choice([0.1, 0.2, 0.3], shape, p=[0.9, 0.08, 0.02]),
    "correlated": lambda r, shape: sum(
        np.roll(x, k, 1) for x in [r.random(shape)] for k in range(4)
    ),
    "a scale for each row": lambda r, shape: r.random(shape) * r.uniform(0.5, 2, (shape[0], 1)),
    "constant rows": lambda r, shape: np.ones(shape) * r.random((shape[0], 1)),
    "constant": lambda r, shape: np.ones(shape),
}


def refused(test, *arguments):
    return {row for row, _ in test.outside(*arguments)}


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize(("rows", "sites"), [(100, 10), (3000, 20)])
def test_rows_of_any_law_pass_at_any_size(law, rows, sites):
    random, ring = np.random.default_rng(1), Ising(sites=sites, field=1.0)
    region = Disorder.fit({"couplings": LAWS[law](random, (rows, sites))}, ring)
    found = [
        refused(region, {"couplings": LAWS[law](random, (1000, size))}, ring.resized(size))
        for size in (5, sites, 16 * sites)
    ]
    assert sum(map(len, found)) <= 3


def test_a_hole_and_a_sharp_edge_are_respected():
    random = np.random.default_rng(0)
    support = Support.fit(random.uniform(0.5, 1, (1000, 20)) * (random.random((1000, 20)) > 0.2))
    values = np.array([0, 0.5, 1, 0.25, -0.02, 1.02, np.nan])[:, None]
    assert refused(support, values) == {3, 4, 5, 6}


def test_a_short_stretch_shows_in_a_long_row():
    random = np.random.default_rng(0)
    shares, rows = Shares.fit(random.random((1000, 50))), random.random((2, 100_003))
    rows[1, 70_001:70_031] = 0.9
    ((row, reason),) = shares.outside(rows)
    assert row == 1
    assert "in a stretch of" in reason


def test_hidden_order_shows_in_the_loops():
    ring = Ising.setup(5, 64)
    region, inputs = Disorder.fit(ring.draw(0, 0, 500), ring), ring.draw(1, 0, 20)
    assert not refused(region, inputs, ring)
    axes = np.random.default_rng(0).choice([-1, 1], (20, 64))
    for name, step in (("couplings", 1), ("far_couplings", 10)):  # a ferromagnet in disguise
        inputs[name] = np.abs(inputs[name]) * axes * np.roll(axes, -step, 1)
    assert len(refused(region, inputs, ring)) == 20
