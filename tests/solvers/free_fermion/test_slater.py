"""Fermions at U = 0."""

import numpy as np
import pytest

from campaign import Campaign
from solvers import Dataset, Fermions, QuenchedError, solve
from solvers.method import Status
from solvers.methods import choose
from solvers.runtime.mpi import Serial
from tests.support.ed import check_hopping
from tests.support.spins import random_graph

EVERYTHING = "gap,bond_correlations,entanglement"


@pytest.mark.parametrize("seed", range(20))
def test_random_graphs_equal_brute_force(seed):
    random = np.random.default_rng(seed)
    sites = int(random.integers(3, 10))
    graph = {"lattice": random_graph(random, sites), "particles": int(random.integers(1, sites))}
    system = Fermions(
        **(graph if seed % 4 else {}),
        sites=sites,
        interaction=0,
        hopping=random.choice(["normal:0:1", "-1", "binary:0:1"]),
        disorder=random.choice([0, 0.5, 30]),
    )
    labels = solve(system, samples=3, seed=seed, observe=EVERYTHING, method="free-fermion")
    for row in range(3):
        if system.particles or system.disorder:
            check_hopping(Serial(), system, labels, row)
        else:  # the two numbers of an odd ring can tie
            assert labels["particles"][row] in system.sectors


def test_a_long_chain_has_the_levels_and_the_entropy_of_the_continuum():
    def clean(sites):
        system = Fermions(lattice=f"chain:{sites}", interaction=0, disorder=0)
        return solve(system, samples=1, observe=EVERYTHING)

    short, long = clean(600), clean(1200)
    levels = -2 * np.cos(np.pi * np.arange(1, 1201) / 1201)
    assert abs(long["energy"][0] - levels[:600].sum()) <= long["energy_error"][0] < 1e-9
    assert abs(long["gap"][0] - 2 * levels[600]) <= long["gap_error"][0]
    assert long["entanglement"] - short["entanglement"] == pytest.approx(np.log(2) / 6, abs=1e-3)


@pytest.mark.parametrize("height", [1e4, 1e9, 1e14, 1e40])
def test_walls_and_wells_blur_no_level(height):
    potential = np.random.default_rng(1).random(12)
    potential[[2, 7, 8]] = height, -height / 3, 2 * height
    system = Fermions(lattice="square:3x4", interaction=0)
    free, exact = (
        solve(system, inputs=potential, observe=EVERYTHING, method=it) for it in ("auto", "ed")
    )
    for name in ("energy", *EVERYTHING.split(",")):
        allowed = free[f"{name}_error"] + exact[f"{name}_error"]
        assert (abs(free[name] - exact[name]) <= allowed).all(), name


def test_a_half_filled_shell_is_degenerate():
    labels = solve(Fermions(lattice="square:8x8", interaction=0, disorder=0), samples=1)
    momenta = np.cos(2 * np.pi * np.arange(8) / 8)
    assert labels["status"][0] == Status.DEGENERATE
    assert labels["energy"][0] == pytest.approx(-abs(np.add.outer(momenta, momenta)).sum())
    assert np.isnan(labels["density"]).all()


def test_auto_picks_it_unless_something_else_is_asked_for():
    ring, plane = Fermions(sites=8, interaction=0), Fermions(lattice="square:3x4", interaction=0)
    assert choose(ring).name == choose(plane, observe="gap").name == "free-fermion"
    assert choose(ring, wavefunction=True).name == choose(ring, shared=True).name == "ed"
    assert choose(ring, options={"max_iterations": 5}).name == "ed"
    with pytest.raises(QuenchedError, match="interaction 2 are not free"):
        choose(Fermions(sites=8, interaction=2), "free-fermion")


def test_what_ed_began_is_extended_by_ed(tmp_path):
    """Release 0.1.0 took `ed` at U = 0, and gave its stage the identity that naming it gives."""
    ring = Fermions(sites=6, interaction=0)

    def run(samples, out, **settings):
        study = Campaign("free")
        study.dataset("ring", ring, samples, **settings)
        with Dataset(study.run(out=tmp_path / out).path("ring")) as dataset:
            return dataset.header.method, dataset["energy"]

    _, before = run(2, "old", method="ed")
    method, after = run(3, "old")
    assert (method, after[:2].tolist()) == ("ed", before.tolist())
    assert not (tmp_path / "old" / "earlier").exists()
    solve(ring, samples=2, method="ed", out=tmp_path / "old.h5").close()
    with solve(ring, samples=3, out=tmp_path / "old.h5") as dataset:
        assert dataset.header.method == "ed"
