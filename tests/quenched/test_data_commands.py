"""``solve``, ``import`` and ``inspect`` as real processes, alone and under mpiexec."""

import json
import os
import resource
import signal
import subprocess
import sys
import time

import matplotlib.image
import numpy as np
import psutil
import pytest
from matplotlib.figure import Figure

from campaign.report.inspection import inspect
from campaign.report.previews import _draw_spread
from solvers import Dataset, Fermions, Ising, Speckle, solve, structured_potential
from tests.support.commands import BIN, launcher, mpirun, quenched

RING = ["ising", "--sites", "8", "--field", "0.5"]
GATED = """
import os, time
from solvers.runtime.mpi import launched
def draw(generator, system):
    values = generator.random(system.sites)
    draw.calls = getattr(draw, "calls", 0) + 1
    while draw.calls > 12 and os.path.exists("gate"):
        if str(launched()[1]) == os.environ.get("FAILING_RANK"):
            raise ValueError("a bad draw")
        time.sleep(0.05)
    return values
"""
LONG = ["ising", "--sites", 100_000, "--field", 0.5, "--distribution", "gated.py:draw"]
LONG += ["--samples", 60, "--out", "data.h5"]


@pytest.fixture
def gated(tmp_path):
    """A folder in which a solver stops after two batches for as long as the file `gate` exists."""
    (tmp_path / "gated.py").write_text(GATED)
    (tmp_path / "gate").touch()
    return tmp_path


def start_and_wait_for_rows(folder, ranks):
    command = [*launcher(ranks), BIN / "quenched", "solve", *map(str, LONG)]
    job = psutil.Popen(command, cwd=folder, stdin=subprocess.DEVNULL)
    path = folder / "data.h5"
    while not path.exists() or np.count_nonzero(Dataset(path).status()) < 10 * max(ranks, 1):
        assert job.poll() is None
        time.sleep(0.05)
    return job


def test_a_killed_parallel_job_keeps_its_rows_and_resumes(gated):
    job = start_and_wait_for_rows(gated, ranks=2)
    second = quenched("solve", *LONG, cwd=gated, check=False)
    assert "another running job is writing data.h5" in second.stderr
    processes = [job, *job.children(recursive=True)]
    for process in processes[::-1]:
        process.kill() if process.is_running() else None
    job.wait()
    partial = Dataset(gated / "data.h5")
    done, energies = partial.status() > 0, partial["energy"]
    assert done.sum() == 20
    assert np.array_equal(np.isfinite(energies), done)
    (gated / "gate").unlink()
    quenched("solve", *LONG, ranks=3, cwd=gated)
    finished = Dataset(gated / "data.h5")
    finished.require("energy")
    assert np.array_equal(finished["energy"][done], energies[done])
    assert np.array_equal(finished["energy"], solve(finished.system, samples=60)["energy"])


def test_a_signal_stops_the_job_with_the_code_for_resuming(gated):
    job = start_and_wait_for_rows(gated, ranks=0)
    job.send_signal(signal.SIGUSR1)
    (gated / "gate").unlink()
    assert job.wait(120) == 75
    assert 10 <= np.count_nonzero(Dataset(gated / "data.h5").status()) <= 15


def test_a_failure_on_one_rank_ends_the_job(gated):
    environment = {**os.environ, "FAILING_RANK": "1"}
    result = quenched("solve", *LONG, ranks=2, cwd=gated, env=environment, check=False)
    assert result.returncode != 0
    assert "error on rank 1" in result.stderr
    assert "a bad draw" in result.stderr


@pytest.mark.parametrize(
    ("ranks", "words", "message"),
    [
        (0, [*RING, "--length", 3, "--samples", 1], "unknown Ising setting 'length'"),
        (0, RING, "give one of --samples"),
        (2, [*RING, "--samples", -1], "samples must be"),
        (2, [*RING, "--input", "missing.npz"], "cannot read missing.npz"),
        (3, [*RING, "--samples", 4, "--method", "ed", "--ranks-per-instance", 2], "must divide"),
        (2, [*RING[:2], 38, *RING[3:], "--samples", 1, "--method", "ed"], "would fit on"),
        (2, [*RING, "--samples", 1, "--out", "/proc/data.h5"], "cannot write /proc/data.h5"),
        (2, [*RING, "--samples", "many"], "'many' is not a valid int"),
    ],
)
def test_bad_input_gets_one_message(tmp_path, ranks, words, message):
    result = quenched("solve", "--out", "data.h5", *words, ranks=ranks, cwd=tmp_path, check=False)
    assert result.returncode == 2
    assert result.stderr.count(message) == 1
    assert "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())


def test_separate_worlds_of_one_rank_are_refused(tmp_path):
    environment = {**os.environ, "SLURM_STEP_NUM_TASKS": "4"}
    words = [*RING, "--samples", 1, "--out", "data.h5"]
    result = quenched("solve", *words, cwd=tmp_path, env=environment, check=False)
    assert "started 4 processes but MPI joined 1" in result.stderr


@pytest.mark.parametrize(
    ("limit", "words", "message"),
    [
        (resource.RLIMIT_AS, ["--sites", 28, "--samples", 1, "--method", "ed"], "is available"),
        (resource.RLIMIT_FSIZE, ["--sites", 1000, "--samples", 400_000], "cannot reserve"),
    ],
)
def test_limits_on_memory_and_file_size(tmp_path, limit, words, message):
    result = quenched(
        *("solve", "ising", "--field", 1, *words, "--out", "data.h5"),
        preexec_fn=lambda: resource.setrlimit(limit, (2 << 30, 2 << 30)),
        cwd=tmp_path,
        check=False,
    )
    assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr
    assert message in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "absent"),
    [
        (["--help"], {"numpy", "pydantic", "h5py", "torch", "parsl", "matplotlib"}),
        (["solve", *RING, "--samples", 1, "--out", "a.h5"], {"torch", "parsl", "matplotlib"}),
    ],
)
def test_heavy_imports_are_lazy(tmp_path, words, absent):
    log = mpirun(0, sys.executable, "-Ximporttime", "-m", "quenched", *words, cwd=tmp_path)
    imported = {line.rpartition("|")[2].strip() for line in log.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & absent


def test_own_instances_and_labels(tmp_path):
    couplings = np.random.default_rng(0).random((3, 7))
    energies = solve(Ising(sites=7, field=2), inputs=couplings)["energy"]
    np.savetxt(tmp_path / "rings.csv", couplings, delimiter=",")
    np.save(tmp_path / "energies.npy", energies)
    words = ["ising", "--field", 2, "--input", "rings.csv"]
    printed = quenched("solve", *words, "--out", "solved.h5", cwd=tmp_path).stdout
    assert "method free-fermion, tolerance 1e-10" in printed
    quenched("import", *words, "--labels", "energies.npy", "--out", "imported.h5", cwd=tmp_path)
    for name in "solved.h5", "imported.h5":
        summary = json.loads(quenched("inspect", tmp_path / name, "--json").stdout)
        assert (summary["system"]["sites"], summary["status"]["done"]) == (7, 3)
        assert summary["labels"]["energy"]["mean"] == energies.mean()


def test_structured_potentials_by_name(tmp_path):
    words = ["fermions", "--sites", 6, "--interaction", 2, "--out", tmp_path / "data.h5"]
    quenched("solve", *words, "--potential", "staggered", "--potential", "ramp", "--amplitude", 0.2)
    expected = [structured_potential(name, 6, 0.2) for name in ("staggered", "ramp")]
    assert np.array_equal(Dataset(tmp_path / "data.h5")["potential"], expected)


@pytest.mark.parametrize(
    "system", [Ising.setup(3, sites=6), Speckle(length=20), Fermions(sites=6, interaction=1)]
)
@pytest.mark.parametrize("samples", [1, 20])
def test_plots(tmp_path, system, samples):
    inspect(solve(system, samples=samples, out=tmp_path / "data.h5"), plot=tmp_path / "plot.png")
    colours = matplotlib.image.imread(tmp_path / "plot.png")[..., :3]
    for half in np.array_split(np.ptp(colours, axis=2) > 0.3, [990], axis=1):
        assert half.mean() > 0.002  # something in colour, in the instance and in the histogram


@pytest.mark.parametrize("gaps", [[1e-30, 2e-30, 4e-30], [3e-9] * 3, [1e50, 2e50]])
def test_a_histogram_has_the_scale_of_its_labels(gaps):
    _draw_spread(axes := Figure().subplots(), np.array(gaps), "gap")
    assert axes.dataLim.intervalx == pytest.approx([min(gaps), max(gaps)], rel=0.01, abs=0)


def test_a_file_that_an_own_distribution_leaves_open_is_written(tmp_path):
    (tmp_path / "own.py").write_text(
        "log = open('log', 'w')\n"
        "def draw(generator, system):\n"
        "    log.write('drawn')\n"
        "    return generator.random(system.sites)\n"
    )
    words = ["solve", *RING, "--distribution", "own.py:draw", "--samples", 1, "--out", "a.h5"]
    mpirun(0, sys.executable, "-m", "quenched", *words, cwd=tmp_path)
    assert "drawn" in (tmp_path / "log").read_text()
