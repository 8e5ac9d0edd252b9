"""Seeds, checkpoints, limits and refusals."""

import itertools
import signal
import subprocess
import time

import numpy as np
import pytest

from solvers import Ising, solve
from solvers.datasets.reader import Dataset
from solvers.method import Batch, Status
from solvers.qmc import solver
from solvers.qmc.method import Qmc
from solvers.runtime.errors import NotConverged, QuenchedError
from solvers.runtime.mpi import Serial
from solvers.runtime.signals import Interrupted
from tests.support.commands import BIN, quenched

SYSTEM = Ising.setup(3, 8)
METHOD = Qmc(system=SYSTEM, tolerance=1e-4)


def labels(comm, folder=None, seed=0, method=METHOD):
    found = method.solver(comm)(Batch(method.system.draw(0, 0, 1), np.arange(1), seed, folder))
    return {name: values[0] for name, values in found.items()}


def interrupt(monkeypatch, comm, folder, checks, method=METHOD):
    """Stop at the given check, at the request of the last rank alone."""
    count = itertools.count(1)
    with monkeypatch.context() as patch:
        last = comm.rank == comm.size - 1
        patch.setattr(solver, "stop_requested", lambda: next(count) == checks and last)
        with pytest.raises(Interrupted):
            labels(comm, folder, method=method)


def test_a_row_depends_on_its_seed_and_not_on_its_neighbours():
    whole = solve(SYSTEM, samples=2, method="qmc", tolerance=1e-4)
    shard = solve(SYSTEM, samples=2, method="qmc", tolerance=1e-4, rows=range(1, 2))
    assert whole["energy"][1] == shard["energy"][0]
    assert whole["energy"][0] == labels(Serial())["energy"] != labels(Serial(), seed=1)["energy"]


@pytest.mark.ranks(1, 2)
def test_a_run_interrupted_in_every_phase_ends_as_an_uninterrupted_one(
    comm, shared_path, monkeypatch
):
    glass = Qmc(
        system=Ising(sites=8, field=0.1, far_range=3, coupling_range=(-1, 1)), tolerance=1e-4
    )
    phases = set()
    for checks in (1, 16, 3, 36):
        interrupt(monkeypatch, comm, shared_path, checks, glass)
        with np.load(shared_path / "row-0.npz") as saved:
            phases.add(str(saved["state"]).split('"')[3])
    assert phases == {"learn", "pilot", "contest", "measure"}
    assert labels(comm, shared_path, method=glass) == labels(comm, method=glass)


@pytest.mark.ranks(2)
def test_a_checkpoint_resumes_on_another_number_of_ranks(comm, shared_path, monkeypatch):
    if comm.rank == 0:
        interrupt(monkeypatch, Serial(), shared_path, 25)
    comm.Barrier()
    resumed, alone = labels(comm, shared_path), labels(Serial())
    assert resumed["walkers"] == alone["walkers"]
    assert abs(resumed["energy"] - alone["energy"]) < 6 * alone["energy_error"]


def test_checkpoints_are_also_written_unasked(tmp_path, monkeypatch):
    monkeypatch.setattr(solver, "CHECKPOINT_SECONDS", 0.02)
    first = labels(Serial(), tmp_path)
    assert (tmp_path / "row-0.npz").exists()
    assert labels(Serial(), tmp_path) == first


def test_a_damaged_or_foreign_checkpoint_is_not_used(tmp_path, monkeypatch):
    interrupt(monkeypatch, Serial(), tmp_path, 3)
    assert labels(Serial(), tmp_path, seed=1) == labels(Serial(), seed=1)
    path = tmp_path / "row-0.npz"
    path.write_bytes(path.read_bytes()[:-100])
    assert labels(Serial(), tmp_path) == labels(Serial())


def test_the_command_saves_its_instance_on_a_signal_and_resumes(tmp_path):
    out = tmp_path / "data.h5"
    words = ["solve", *Ising.setup(3, 16).flags(), "--samples", "1", "--out", str(out)]
    words += ["--method", "qmc", "--tolerance", "2e-6"]
    folder = tmp_path / ".data.h5.checkpoints"
    with subprocess.Popen([BIN / "quenched", *words]) as process:
        while not folder.exists() and process.poll() is None:
            time.sleep(0.005)
        time.sleep(0.1)
        process.send_signal(signal.SIGUSR1)
    assert process.returncode == 75
    quenched(*words)
    exact = solve(Ising.setup(3, 16), samples=1, method="ed")["energy"]
    assert abs(Dataset(out)["energy"] - exact) < 4 * Dataset(out)["energy_error"]
    assert not folder.exists()


@pytest.mark.parametrize(
    ("limit", "other"), [({"max_flips": 1e5}, "max_walkers"), ({"max_walkers": 32}, "max_flips")]
)
def test_a_row_beyond_a_limit_names_that_limit_alone(limit, other):
    with pytest.raises(NotConverged, match=f"raise --option {next(iter(limit))}") as raised:
        solve(SYSTEM, samples=1, method="qmc", options={"guide": "none", **limit})
    assert other not in str(raised.value)


@pytest.mark.ranks(1, 2)
def test_a_row_out_of_reach_says_so_and_the_others_get_their_labels(comm, shared_path):
    couplings, out = np.array([[1.0] * 6, [1e6] + [1.0] * 5]), shared_path / "data.h5"
    with pytest.raises(NotConverged, match=r"row 1, it has a coupling of 1e\+06 times the field"):
        solve(Ising(sites=6, field=1.0), inputs=couplings, method="qmc", out=out, comm=comm)
    with Dataset(out) as dataset:
        assert list(dataset.status()) == [Status.DONE, Status.NOT_CONVERGED]


@pytest.mark.parametrize(
    ("system", "settings", "cause"),
    [
        (SYSTEM, {"tolerance": 1e-10}, "its limit is 2e-07"),
        (SYSTEM, {"options": {"guide": "jastrow"}}, "hybrid"),
        (SYSTEM, {"wavefunction": True}, "wave ?function"),
        (Ising.setup(3, 513), {}, "at most 512 sites"),
        (Ising(sites=8, field=1e-9), {}, "times the field"),
        (Ising(lattice="chain:8", field=1.0), {}, "not with the lattice chain:8"),
        (Ising(sites=8, field="uniform:0:1"), {}, "fields that are not uniform"),
        (Ising(sites=8, field=1.0, z_field=0.1), {}, "z field"),
        (SYSTEM, {"observe": ["gap"]}, "does not measure gap"),
    ],
)
def test_refusals_name_their_cause(system, settings, cause):
    with pytest.raises(QuenchedError, match=cause):
        solve(system, samples=1, method="qmc", **settings)
