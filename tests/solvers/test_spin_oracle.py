"""The brute-force oracle against closed forms, since so many tests rest on it."""

import numpy as np
import pytest

from tests.support.spins import brute_force


def test_a_pair_and_a_lone_spin_in_a_negative_field():
    labels = brute_force([(1, 0)], [3.0], [2.0, 2.0, -0.25])
    assert labels["energy"] == pytest.approx(-5.25)
    assert (labels["gap"], labels["even_gap"]) == pytest.approx((0.5, 2.5))
    assert labels["x_magnetisation"] == pytest.approx([0.8, 0.8, -1])
    assert labels["zz_correlations"][0] == pytest.approx([1, 0.6, 0])
    assert labels["entanglement"] == pytest.approx(-0.9 * np.log(0.9) - 0.1 * np.log(0.1))


def test_a_z_field_as_faint_as_the_tunnelling():
    """A ring's doublet is a two-level system, whose splitting free fermions give."""
    sites, field, z_field = 6, 0.01, 4e-14
    bonds = [(i, (i + 1) % sites) for i in range(sites)]
    labels = brute_force(bonds, np.ones(sites), np.full(sites, field), np.full(sites, z_field))
    tunnelling, bias = 63 / 256 * field**sites, sites * z_field
    assert labels["state_gap"] == pytest.approx(2 * np.hypot(tunnelling, bias), rel=1e-3, abs=0)
    assert labels["z_magnetisation"] == pytest.approx(bias / np.hypot(tunnelling, bias), rel=1e-3)
