import numpy as np
import pytest

from solvers import Fermions, Ising, QuenchedError, solve
from solvers.datasets.instances import given_instances
from solvers.methods import choose


@pytest.mark.parametrize("far_range", [None, 2, 3, 10, 24])
@pytest.mark.parametrize("bounds", [(0, 1), (-1, 1), (-1, 0), (-1e-6, 1), (1, 1)])
def test_drawn_rings_keep_the_methods_of_the_first_release(far_range, bounds):
    for sites in (9, 11, 23, 25, 26, 50, 400):
        system = Ising(sites=sites, field=1, far_range=far_range, coupling_range=bounds)
        beyond_ed = "dmrg" if far_range == 2 and bounds[0] >= 0 else "qmc"
        expected = "free-fermion" if not far_range else "ed" if sites <= 24 else beyond_ed
        assert choose(system).name == expected


@pytest.mark.parametrize(
    ("system", "settings", "name"),
    [
        (Fermions(sites=22, interaction=1), {}, "ed"),
        (Fermions(sites=23, interaction=1), {}, "dmrg"),
        (Fermions(sites=24, interaction=1), {"wavefunction": True}, "ed"),
        (Fermions(sites=70, interaction=1, particles=2), {}, "dmrg"),
        (Ising.setup(4, sites=50), {"tolerance": 1e-8}, "dmrg"),
        (Ising.setup(1, sites=12), {"wavefunction": True}, "ed"),
        (Ising(lattice="chain:300", field="uniform:0:1"), {"observe": "gap"}, "free-fermion"),
        (Ising(lattice="chain:12", field=1, z_field=0.1), {}, "ed"),
        (Ising(lattice="chain:100", field=1, z_field=0.1), {}, "dmrg"),
        (Ising(lattice="square:10x4:cylinder", field=2), {}, "dmrg"),
        (Ising(lattice="square:4x5", field=2), {"observe": "overlap_squared"}, "ed"),
    ],
)
def test_auto_picks_a_method_that_can_serve(system, settings, name):
    assert choose(system, **settings).name == name


@pytest.mark.parametrize(
    ("near", "far", "name"),
    [(1, 1, "dmrg"), (-1, 1, "dmrg"), (1, -1, "qmc"), (-1, 0, "free-fermion")],
)
@pytest.mark.parametrize("bounds", [(0, 1), (-1, 1)])
def test_auto_judges_given_instances_and_not_their_flags(near, far, name, bounds):
    system = Ising(sites=30, field=1, far_range=2, coupling_range=bounds)
    inputs = {"couplings": np.full(30, near), "far_couplings": np.full(30, far)}
    assert choose(system, instances=given_instances(inputs, system)).name == name


def test_auto_judges_a_users_distribution_by_what_it_draws(tmp_path):
    (tmp_path / "own.py").write_text(
        "def signed(rng, system):\n"
        "    return {name: rng.normal(size=system.sites) for name in system.input_names}\n"
    )
    system = Ising(sites=30, field=1, far_range=2, distribution=f"{tmp_path}/own.py:signed")
    assert choose(system).name == "qmc"


def test_auto_extends_a_dataset_with_the_method_that_began_it(tmp_path):
    system, out = Ising(sites=6, field=1), tmp_path / "data.h5"
    solve(system, samples=1, method="ed", out=out).close()
    assert solve(system, samples=2, out=out).header.method == "ed"


def test_auto_gives_each_methods_reason():
    with pytest.raises(QuenchedError, match=r"no method .*ed takes at most.*qmc.*dmrg"):
        choose(Ising(lattice="square:100x100", field=1))
