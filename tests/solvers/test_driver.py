import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from solvers import Dataset, Fermions, Ising, QuenchedError, Speckle, dealing, methods, solve
from solvers.datasets import Status
from solvers.datasets.blocks import RowSet, runs
from solvers.free_fermion.method import FreeFermion
from solvers.runtime.errors import NotConverged
from solvers.runtime.mpi import Serial, on_root

RING = Ising.setup(1, sites=10)


class Limited(FreeFermion):
    """Gives up on instances whose first coupling exceeds `reach`, yet returns their numbers."""

    limits = frozenset({"reach"})
    reach: float = 0.0

    def solver(self, comm):
        exact = super().solver(comm)

        def solve(batch):
            SOLVED.extend(batch.rows)
            labels = exact(batch)
            labels["status"][batch.inputs["couplings"][:, 0] > self.reach] = Status.NOT_CONVERGED
            return labels

        return solve


SOLVED = []


@pytest.fixture
def limited(monkeypatch):
    SOLVED.clear()
    resolve = methods.pkgutil.resolve_name
    monkeypatch.setattr(
        methods.pkgutil, "resolve_name", lambda name: Limited if "free" in name else resolve(name)
    )


@pytest.mark.ranks(1, 2, 3)
def test_rows_do_not_depend_on_ranks_or_restarts(comm, shared_path):
    alone = solve(RING, samples=101, seed=4, comm=Serial())
    solve(RING, samples=2, seed=4, out=shared_path / "data.h5")
    stored = solve(RING, samples=101, seed=4, out=shared_path / "data.h5")
    shared = solve(RING, samples=101, seed=4)
    for name, values in alone.items():
        assert np.array_equal(stored[name], values)
        assert np.array_equal(shared[name], values)
    assert not len(stored.damaged())
    assert [path.name for path in shared_path.iterdir() if path.suffix != ".lock"] == ["data.h5"]


@pytest.mark.ranks(1, 2, 3)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed: 0, not 1"),
        ({"tolerance": 1e-6}, "tolerance: 1e-10, not 1e-06"),
        ({"system": Ising(sites=10, field=2, coupling_range=(-1, 1))}, "field: 0.5, not 2.0"),
        ({"samples": 3}, "holds rows 0:5"),
        ({"samples": None, "inputs": np.ones((5, 10))}, "inputs: drawn, not given"),
    ],
)
def test_other_parameters_leave_the_file_alone(comm, shared_path, change, message):
    settings = {"system": RING, "samples": 5, "out": shared_path / "data.h5"}
    solve(**settings)
    before = on_root(comm, settings["out"].read_bytes)
    with pytest.raises(QuenchedError, match=message):
        solve(**{**settings, **change})
    assert settings["out"].read_bytes() == before


def test_plain_h5py_reads_the_documented_layout(tmp_path):
    solve(RING, samples=4, seed=9, out=tmp_path / "data.h5")
    with h5py.File(tmp_path / "data.h5") as file:
        assert np.array_equal(file["inputs/couplings"], RING.draw(9, 0, 4)["couplings"])
        assert file["labels/energy"].dtype == np.float64
        assert (file["status"][:] == h5py.check_enum_dtype(file["status"].dtype)["done"]).all()
        assert (file.attrs["format_version"], file.attrs["seed"]) == (1, 9)
        assert file.attrs["method"] == "free-fermion"
        assert Dataset(tmp_path / "data.h5").finished  # beside the user's own handle


def test_given_inputs_can_grow_but_not_change(tmp_path):
    couplings = np.random.default_rng(0).random((6, 10))
    solve(RING, inputs=couplings[:4], out=tmp_path / "data.h5")
    assert solve(RING, inputs=couplings, out=tmp_path / "data.h5").samples == 6
    couplings[2, 7] += 1e-12
    with pytest.raises(QuenchedError, match="row 2 differs"):
        solve(RING, inputs=couplings, out=tmp_path / "data.h5")


def test_a_row_that_fails_has_no_label_and_waits_for_other_limits(limited, tmp_path):
    path, hard = tmp_path / "data.h5", RING.draw(0, 0, 20)["couplings"][:, 0] > 0
    for expected in 20, 0:
        SOLVED.clear()
        with pytest.raises(NotConverged, match=f"{hard.sum()} of 20 .* reach=0.0"):
            solve(RING, samples=20, out=path)
        assert len(SOLVED) == expected
    assert np.array_equal(np.isnan(Dataset(path)["energy"]), hard)
    with pytest.raises(QuenchedError, match="did not converge"):
        Dataset(path).require("energy")
    assert solve(RING, samples=20, out=path, options={"reach": 1}).finished
    assert np.array_equal(SOLVED, np.flatnonzero(hard))


def test_only_torn_and_new_rows_are_solved_again(limited, tmp_path):
    settings = {"out": tmp_path / "data.h5", "options": {"reach": 1}}
    energies = solve(RING, samples=10, **settings)["energy"]
    with h5py.File(settings["out"], "r+") as file:
        file["labels/energy"][3] = 0
        file["inputs/couplings"][7, 2] = 0
    with pytest.raises(QuenchedError, match="2 rows fail their checksum, the first is row 3"):
        Dataset(settings["out"]).require("energy")
    SOLVED.clear()
    assert np.array_equal(solve(RING, samples=12, **settings)["energy"][:10], energies)
    assert SOLVED == [3, 7, 10, 11]


@given(st.integers(1, 300), st.integers(1, 40), st.integers(1, 7))
def test_groups_share_all_rows_evenly(count, most, groups):
    method, rows = methods.choose(RING), 3 * np.arange(count) // 2 + 5
    pending = RowSet(stretch for _, stretch in runs(rows))
    shares = [dealing.share(pending, method, most, group, groups) for group in range(groups)]
    batches = [batch for share in shares for batch in share]
    assert np.array_equal(np.sort(np.concatenate(batches)), rows)
    assert 1 <= min(map(len, batches)) <= max(map(len, batches)) <= most
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


def test_a_rank_of_a_huge_job_holds_only_its_own_rows():
    method, groups = methods.choose(Ising.setup(3, sites=22)), 100_000
    batches = dealing.share(RowSet([range(7, 10**10 + 7)]), method, 1000, groups - 1, groups)
    assert sum(map(len, batches)) == pytest.approx(10**10 / groups, rel=0.01)
    assert batches[-1][-1] == 10**10 + 6
    assert groups / (len(batches[0]) * method.seconds()) < 2100  # batches written per second


def test_ranks_per_instance_follow_from_memory():
    method = methods.choose(Ising.setup(3, sites=28), "ed")
    assert dealing.group_size(method, 100, 12, method.memory(1), None) == 1
    assert dealing.group_size(method, 100, 12, method.memory(5), None) == 6
    assert dealing.group_size(method, 3, 12, method.memory(1), None) == 4
    with pytest.raises(QuenchedError, match=r"GB per rank .* would fit on \d+ such ranks"):
        dealing.group_size(method, 100, 2, method.memory(5), None)


@pytest.mark.parametrize(
    ("system", "name"),
    [
        (Ising.setup(2, sites=1000), "free-fermion"),
        (Ising.setup(3, sites=22), "ed"),
        (Ising.setup(3, sites=50), "dmrg"),
        (Ising.setup(4, sites=50), "qmc"),
        (Speckle(length=20), "finite-difference"),
        (Fermions(sites=18, interaction=2), "ed"),
        (Fermions(sites=50, interaction=2, particles=2), "ed"),
        (Fermions(sites=50, interaction=2), "dmrg"),
    ],
)
def test_auto(system, name):
    assert methods.choose(system).name == name


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "either a number of samples or inputs"),
        ({"samples": 0}, "samples must be"),
        ({"samples": 2.5}, "samples must be"),
        ({"samples": 10**12}, "from 1 to 100000000"),
        ({"samples": 1, "seed": -1}, "seed must be"),
        ({"samples": 1, "tolerance": 0}, "tolerance = 0"),
        ({"samples": 1, "method": "exact"}, "unknown ising method"),
        ({"samples": 1, "options": {"guide": "rbm"}}, "unknown free-fermion option"),
        ({"samples": 1, "wavefunction": True, "method": "free-fermion"}, "no wave function"),
        ({"samples": 1, "ranks_per_instance": 2}, "must divide"),
        ({"samples": 4, "rows": range(2, 6)}, "not within 0:4"),
        ({"inputs": np.ones((2, 9))}, r"shape \(2, 9\), but this system needs 10 columns"),
    ],
)
def test_bad_requests_make_no_file(tmp_path, settings, message):
    with pytest.raises(QuenchedError, match=message):
        solve(RING, out=tmp_path / "data.h5", **settings)
    assert not list(tmp_path.iterdir())


def test_more_than_the_disk_or_the_memory_holds(tmp_path):
    system = Ising.setup(1, sites=10**6)
    with pytest.raises(QuenchedError, match=r"cannot reserve 800 TB .* disk is full"):
        solve(system, samples=10**8, out=tmp_path / "data.h5")
    with pytest.raises(QuenchedError, match="800 TB of memory"):
        solve(system, samples=10**8)
    assert not list(tmp_path.iterdir())
