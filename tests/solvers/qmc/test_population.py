"""A population shared by ranks behaves as one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from solvers.qmc.population import Population
from solvers.runtime.mpi import Serial

NUMBERED = np.c_[np.arange(100), -np.arange(100), np.ones(100)]


@given(st.lists(st.floats(0, 1e3), min_size=1, max_size=100), st.integers(1, 300))
def test_each_walker_gets_its_share_of_children_to_within_one(weights, count):
    weights = np.array([*weights[1:], 1.0])
    population = Population(Serial(), np.random.default_rng(count), NUMBERED[: len(weights)])
    population.resample(weights, count)
    children = np.bincount(population.walkers[:, 0], minlength=len(weights))
    assert children.sum() == len(population) == count
    assert np.all(abs(children - count * weights / weights.sum()) <= 1)


@pytest.mark.ranks(2, 3)
def test_resampling_across_ranks_equals_resampling_on_one(comm):
    shared, alone = (Population(c, np.random.default_rng(1), NUMBERED) for c in (comm, Serial()))
    for count, skew in ((100, 1), (37, 4), (250, 0.5), (64, 60)):
        weights = np.exp(skew * np.random.default_rng(count).normal(size=len(alone)))
        for population in (shared, alone):
            population.resample(weights, count)
            population.reseed(NUMBERED.astype(np.int8), 0.2)
        np.testing.assert_array_equal(shared.gather(shared.walkers), alone.walkers)
        assert abs(len(shared.walkers) - count / comm.size) < 1
    assert len({int(seed[0]) for seed in comm.allgather(shared.counter())}) == comm.size
