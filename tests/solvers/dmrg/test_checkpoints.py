"""A stopped instance goes on where it was, and no other instance takes up its state."""

import itertools

import numpy as np
import pytest

from solvers import Fermions, Ising, solve
from solvers.runtime.signals import Interrupted

GLASS = Ising(lattice="square:6x2", coupling="normal:0:1", field=1.5)


def stop_after(monkeypatch, sweeps):
    count = itertools.count(1)
    monkeypatch.setattr("solvers.dmrg.descents.stop_requested", lambda: next(count) > sweeps)


@pytest.mark.parametrize(
    "system, observe, label",
    [
        (GLASS, ["gap", "zz_correlations"], "zz_correlations"),
        (Fermions(sites=15, interaction=2.0), None, "density"),
    ],
)
def test_an_instance_that_is_stopped_again_and_again_repeats_no_sweep(
    tmp_path, monkeypatch, system, observe, label
):
    settings, sweeps = {"samples": 1, "method": "dmrg", "observe": observe}, []
    monkeypatch.setattr("solvers.dmrg.descents.heartbeat", lambda: sweeps.append(None))
    whole = solve(system, **settings)
    needed = len(sweeps)
    for _ in range((needed - 1) // 3):
        stop_after(monkeypatch, 3)
        with pytest.raises(Interrupted):
            solve(system, out=tmp_path / "data.h5", **settings)
    stop_after(monkeypatch, 3)
    resumed = solve(system, out=tmp_path / "data.h5", **settings)
    assert len(sweeps) == 2 * needed
    np.testing.assert_allclose(resumed["energy"], whole["energy"], rtol=1e-9)
    np.testing.assert_allclose(resumed[label], whole[label], atol=1e-6)


def test_other_couplings_do_not_take_up_a_checkpoint(tmp_path, monkeypatch):
    first, second = (GLASS.draw(seed, 0, 1) for seed in (0, 1))
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        stop_after(patch, 8)
        solve(GLASS, inputs=first, method="dmrg", out=tmp_path / "data.h5")
    assert list(tmp_path.glob(".data.h5.checkpoints/*.npz"))
    found = solve(GLASS, inputs=second, method="dmrg", out=tmp_path / "data.h5")
    exact = solve(GLASS, inputs=second, method="ed")
    np.testing.assert_allclose(found["energy"], exact["energy"], rtol=1e-8)
