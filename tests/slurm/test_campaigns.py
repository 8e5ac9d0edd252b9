"""Whole campaigns and `doctor`, through the command line."""

import json
import subprocess

import numpy as np
import pytest

from solvers import Ising, solve
from solvers.datasets import Dataset
from tests.support.cluster import queued, slurm
from tests.support.commands import BIN, quenched
from tests.support.launching import eventually, loopback_site, processes_of

pytestmark = pytest.mark.slurm

SCRIPT = """
from campaign import Campaign
from solvers import Ising

study = Campaign("long")
slow = study.command("slow", {argv!r}, ranks=2)
study.dataset("labels", Ising(sites=20, field=1.0), 50, seed=5, method="free-fermion", ranks=2)
study.command("after", ["touch", "done"], inputs=[slow], outputs=["done"])
"""


def start(folder, idlers, site):
    folder.mkdir()
    (folder / "long.py").write_text(SCRIPT.format(argv=idlers.gated(folder.name).argv))
    argv = [
        BIN / "quenched",
        "run",
        "long.py",
        "--site",
        loopback_site(folder, **site),
        "--out",
        "run",
    ]
    return subprocess.Popen(argv, cwd=folder)


def test_a_campaign_goes_on_after_a_time_limit_without_a_retry(tmp_path, idlers):
    """Two campaigns share the wait: one knows its limit, and the other's is cut without notice."""
    site = {"retries": 0, "nodes_per_block": 1}
    drivers = {
        "foreseen": start(tmp_path / "foreseen", idlers, site | {"walltime": "1m"}),
        "enforced": start(tmp_path / "enforced", idlers, site),
    }
    try:
        cut_short = idlers.await_starts(2, "enforced")[0]["job"]
        slurm("scontrol", "update", f"JobId={cut_short}", "TimeLimit=1")
        for name in drivers:
            eventually(lambda name=name: len(idlers.entries("start", name)) >= 4, seconds=400)
        idlers.open_gate()
        assert [driver.wait(400) for driver in drivers.values()] == [0, 0]
    finally:
        for driver in drivers.values():
            driver.terminate()
            driver.wait()
    blocks = (tmp_path / "enforced").glob("run/.launch/blocks/*/slurm.log")
    assert any("DUE TO TIME LIMIT" in log.read_text() for log in blocks)
    exact = solve(Ising(sites=20, field=1.0), samples=50, seed=5, method="free-fermion")["energy"]
    for name in drivers:
        first, *_, last = idlers.entries(name=name)
        assert [e["job"] for e in idlers.entries("checkpoint", name)[:2]] == [first["job"]] * 2
        assert last["event"] == "end" and last["job"] != first["job"]
        assert (tmp_path / name / "run/commands/after/done").exists()
        with Dataset(tmp_path / name / "run/datasets/labels.h5") as labels:
            np.testing.assert_allclose(labels["energy"], exact, rtol=1e-12)
    assert not queued() and not processes_of(tmp_path)


def test_a_rejected_sbatch_ends_the_run_with_slurms_message(tmp_path):
    site = loopback_site(tmp_path, partition="nowhere")
    done = quenched("run", "quickstart", "--site", site, "--out", tmp_path / "run", check=False)
    assert done.returncode == 2
    assert "SLURM refused the job: sbatch: error:" in done.stderr
    assert "Traceback" not in done.stderr


def test_doctor_passes_across_both_nodes(tmp_path):
    lines = quenched("doctor", "--site", "slurm-loopback", cwd=tmp_path).stdout.splitlines()
    for check in ("MPI world", "parallel HDF5", "SLEPc", "Horovod"):
        assert any(line.startswith(f"ok       {check}: 2 ranks on n1, n2") for line in lines)
    assert not list(tmp_path.iterdir())


def test_doctor_names_the_fix_for_a_wrong_mpi_flag(tmp_path):
    site = loopback_site(tmp_path, mpi="none")
    done = quenched("doctor", "--site", site, cwd=tmp_path, check=False)
    assert done.returncode == 1
    assert "FAILED   MPI world: 2 ranks on n1, n2 became 2 separate MPI worlds" in done.stdout
    assert '"pmi2" for MPICH' in done.stdout
    assert "skipped  Horovod" in done.stdout


@pytest.mark.slow
def test_demo_spans_both_nodes(tmp_path):
    quenched("run", "demo", "--site", "slurm-loopback", "--scale", "smoke", "--out", tmp_path)
    status = json.loads(quenched("status", tmp_path, "--json").stdout)
    nodes = {stage["name"]: stage["nodes"] for stage in status["stages"]}
    assert [nodes[name] for name in ("test-21", "test-50", "base")] == [2, 2, 2]
