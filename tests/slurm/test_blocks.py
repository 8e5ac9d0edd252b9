"""Jobs as steps of pilot jobs, and inside a user's own allocation."""

import os
import shlex
import subprocess
import sys
from contextlib import suppress

import parsl
import psutil
import pytest

import launch
from launch import Capacity, Job, Launcher
from tests.support.cluster import queued, slurm
from tests.support.commands import BIN
from tests.support.launching import driver_argv, eventually, loopback_site, processes_of, write_site

pytestmark = pytest.mark.slurm

WORLD = [
    sys.executable,
    "-c",
    "from mpi4py import MPI; print(end=f'world {MPI.COMM_WORLD.size}\\n')",
]


def printed(log, word):
    return sorted(line for line in log.read_text().splitlines() if line.startswith(word))


def connections(process):
    with suppress(psutil.Error):
        return process.net_connections("inet")
    return []


def test_jobs_of_any_width_share_one_block(tmp_path, idlers):
    folder = tmp_path / """a b'c"d $(touch pwned) %j"""
    site = loopback_site(
        tmp_path, setup=["export FROM_SETUP=yes"], numba_cache="cache", threads_per_rank=1
    )
    show = 'echo "seen $FROM_SETUP $OMP_NUM_THREADS $NUMBA_CACHE_DIR $0"'
    with Launcher(site, folder) as launcher:
        # One, one and two nodes: they can only end once all three run at the same time.
        trio = [launcher.submit(idlers.gated(name, nodes=1)) for name in "ab"]
        trio.insert(0, launcher.submit(idlers.gated("c", ranks=2, nodes=2)))
        idlers.await_starts(4)
        idlers.open_gate()
        assert sorted(len(future.result().nodes) for future in trio) == [1, 1, 2]

        processes = processes_of(tmp_path) + psutil.Process().children(recursive=True)
        links = [link for process in processes for link in connections(process) if link.raddr]
        peers = {link.raddr.ip.removeprefix("::ffff:") for link in links}
        assert "127.0.0.1" in peers
        assert peers <= {
            a.address for addresses in psutil.net_if_addrs().values() for a in addresses
        }
        assert list(folder.glob("blocks/*/certificates/client.key_secret"))

        (job_id,) = queued()
        script = slurm("scontrol", "write", "batch_script", job_id, "-")
        assert script == Capacity(site).batch_scripts()["all"].strip()

        # An uneven job leaves its spare core to another, on whichever node that one is.
        idlers.gate.unlink()
        single = launcher.submit(idlers.gated("single"))
        idlers.await_starts(1, "single")
        launcher.submit(idlers.job("uneven", ranks=3)).result(timeout=120)
        idlers.open_gate()
        single.result()

        widths = [(2, 1), (2, 1), (4, 2), (1, 1), (3, 2), (1, 1), (2, 2), (1, 1), (1, 1)]
        mixed = [
            launcher.submit(idlers.job(f"m{i}", "--seconds", 0.3, ranks=ranks, nodes=nodes))
            for i, (ranks, nodes) in enumerate(widths)
        ]
        mpi = launcher.submit(Job("mpi", WORLD, folder / "mpi.log", ranks=3))
        text = Job("$(id)", ["sh", "-c", show, folder.name], folder / "env.log", threads=2)
        shown = launcher.submit(text)
    for i, future in enumerate(mixed):
        assert {e["node"] for e in idlers.entries("end", f"m{i}")} == set(future.result().nodes)
        assert len(future.result().nodes) == widths[i][1]
    assert idlers.peak("n1") == idlers.peak("n2") == 2
    assert {entry["job"] for entry in idlers.entries()} == {job_id}

    mpi.result(), shown.result()
    assert printed(folder / "mpi.log", "world") == ["world 3"] * 3
    (line,) = printed(text.log, "seen")
    assert line.startswith(f"seen yes 2 {tmp_path}/cache ") and line.endswith(folder.name)
    assert (folder / "blocks").exists() and not list(tmp_path.rglob("pwned"))


def test_training_has_its_own_partition_and_its_ranks_see_each_others_gpus(tmp_path):
    training = '[training]\npartition = "gpu"\ngpus_per_node = 2'
    site = loopback_site(tmp_path, nodes_per_block=1, tables=training)
    show = ["sh", "-c", 'echo "on $SLURM_JOB_PARTITION ${CUDA_VISIBLE_DEVICES:-none}"']
    with Launcher(site, tmp_path) as launcher:
        for kind in ("solver", "training"):
            launcher.submit(Job(kind, show, tmp_path / f"{kind}.log", ranks=2, kind=kind))
    assert printed(tmp_path / "solver.log", "on") == ["on main none"] * 2
    assert printed(tmp_path / "training.log", "on") == ["on gpu 0,1"] * 2


def test_generic_site_grows_with_the_queue_and_gives_idle_blocks_back(tmp_path, idlers):
    assert Capacity("slurm").describe().startswith("slurm: up to 2 blocks of 1 node of 2 cores")
    text = 'scheduler = "slurm"\naddress = "127.0.0.1"\nmax_blocks = 2\nidle_time = "1s"'
    with Launcher(write_site(tmp_path, text), tmp_path) as launcher:
        futures = [launcher.submit(idlers.gated(name)) for name in "abcd"]
        starts = idlers.await_starts(4)
        idlers.open_gate()
        assert [future.result().attempts for future in futures] == [1] * 4
        eventually(lambda: not queued())
    assert len({start["job"] for start in starts}) == 2


@pytest.mark.skipif(
    (BIN / "ompi_info").exists(), reason="Open MPI's daemons do not connect over loopback"
)
def test_mpiexec_as_the_launcher(tmp_path, idlers):
    with Launcher(loopback_site(tmp_path, launcher="mpiexec"), tmp_path) as launcher:
        beside = launcher.submit(idlers.gated("beside", ranks=2))
        launcher.submit(Job("mpi", WORLD, tmp_path / "mpi.log", ranks=2)).result()
        starts = idlers.await_starts(2)
        idlers.open_gate()
    assert beside.result().attempts == 1
    assert {start["node"] for start in starts} == {"n1", "n2"}
    assert printed(tmp_path / "mpi.log", "world") == ["world 2"] * 2


def test_allocation_site_uses_the_job_that_it_runs_in(tmp_path, idlers):
    jobs = [idlers.job(f"j{i}", "--seconds", 0.3, ranks=r) for i, r in enumerate([4, 2, 1, 1, 1])]
    (tmp_path / "job.sh").write_text(f"#!/bin/sh\n{shlex.join(driver_argv('allocation', *jobs))}\n")
    request = ["--nodes=2", "--ntasks-per-node=2", "--mem-per-cpu=500M", "--time=10"]
    submitted = subprocess.run(
        ["sbatch", "--parsable", *request, "job.sh"], cwd=tmp_path, capture_output=True, text=True
    )
    job_id = submitted.stdout.strip()
    eventually(lambda: not queued())
    assert "JobState=COMPLETED" in slurm("scontrol", "show", "job", job_id)
    assert len(idlers.entries("end")) == 9
    assert {entry["job"] for entry in idlers.entries()} == {job_id}
    assert idlers.peak("n1") == idlers.peak("n2") == 2


def test_a_sites_config_runs_a_users_apps_and_our_jobs(tmp_path, idlers):
    config = launch.parsl_config(loopback_site(tmp_path, nodes_per_block=1), tmp_path / "run info")
    config.strategy_period = 0.2
    assert [(e.address, e.encrypted) for e in config.executors] == [("127.0.0.1", True)]
    with parsl.load(config):
        theirs = parsl.python_app(os.getenv)("SLURM_JOB_ID")
        ours = launch.current().submit(idlers.job("ours", ranks=2))
        assert ours.result().attempts == 1
        assert int(theirs.result()) != int(idlers.entries()[0]["job"])
    eventually(lambda: not queued())
