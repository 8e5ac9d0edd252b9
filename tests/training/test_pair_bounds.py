import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.trust.oracles import slater
from training.networks.periodic_correlator import complete
from training.tasks.pair_bounds import within_bounds


@given(st.integers(4, 30), st.sampled_from([0.5, 5, 1e4]), st.floats(1e-3, 1), st.integers(0, 99))
def test_wrong_correlations_move_within_the_bounds_and_nearer_the_truth(sites, depth, size, seed):
    random, particles = np.random.default_rng(seed), sites // 2
    exact = slater(depth * random.uniform(-1, 1, sites), particles)[1][None]
    density = exact.diagonal(axis1=1, axis2=2).clip(0, 1)
    noise = random.normal(0, size, (1, sites, sites // 2))
    wrong = complete(torch.tensor(noise), torch.tensor(density)).numpy()
    found = within_bounds(wrong, density)
    left, right = density[:, :, None], density[:, None]
    assert (found >= np.maximum(0, left + right - 1) - 1e-15).all()
    assert (found <= np.minimum(left, right)).all()
    np.testing.assert_allclose(
        found.sum(2), particles * density, atol=1e-10 if depth < 10 else 1e-6
    )
    np.testing.assert_array_equal(found[0].diagonal(), density[0])
    assert np.linalg.norm(found - exact) <= np.linalg.norm(wrong - exact) + 1e-6
    np.testing.assert_allclose(within_bounds(exact, density), exact, atol=1e-12)
