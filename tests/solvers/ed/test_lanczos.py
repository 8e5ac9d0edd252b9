import numpy as np
import pytest

from solvers.ed.iteration.lanczos import brackets
from solvers.operators.ising_tiles import IsingOperator
from solvers.operators.share import Share
from solvers.runtime.mpi import Serial


@pytest.mark.parametrize(("dtype", "closest"), [(np.float32, 0.03), (np.float64, 1e-8)])
@pytest.mark.parametrize("overlap", [0.1, 2e-4])
def test_every_bracket_holds_a_level_that_the_start_barely_touches(dtype, closest, overlap):
    random, share = np.random.default_rng(0), Share(IsingOperator(9), Serial())
    diagonal = 3 * random.normal(size=share.size)
    levels, states = np.linalg.eigh(share.matrix().toarray() + np.diag(diagonal))
    amplitudes = random.normal(size=share.size - 2)
    start = states[:, 2:] @ amplitudes / np.linalg.norm(amplitudes) + overlap * states[:, 1]
    vectors = np.array([diagonal, states[:, 0], start / np.linalg.norm(start), start], dtype)
    lower, upper, _ = np.array(list(brackets(share, *vectors[:2], vectors[2:], 1e-4, 120))).T
    assert (lower <= levels[1]).all() and (levels[1] <= upper).all()
    assert (upper - lower).min() < closest
