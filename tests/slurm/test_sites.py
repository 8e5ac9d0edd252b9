"""Nodes, rules, wrappers and habits that real sites have and the plain test cluster lacks."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from launch import Capacity, Job, Launcher, LaunchError
from launch.process.guardian import alive
from tests.support.cluster import queued, slurm
from tests.support.launching import driver, driver_argv, eventually, loopback_site

pytestmark = pytest.mark.slurm

DETECTED = {"cores_per_node": None, "memory_per_node": None, "nodes_per_block": 1}
MEGABYTE = 2**20


@pytest.fixture
def wrap(slurm_conf, monkeypatch):
    wrappers = Path(slurm_conf).with_name("wrappers")
    return lambda kind: monkeypatch.setenv("PATH", str(wrappers / kind), prepend=":")


def allocate(request, *argv, cwd=None):
    command = ["salloc", "--quiet", "--time=10", *request.split(), *argv]
    result = subprocess.run(
        command, stdout=subprocess.PIPE, text=True, check=True, cwd=cwd, timeout=200
    )
    eventually(lambda: not queued())  # salloc returns while its job is still completing
    return result.stdout


def details(job_id):
    return slurm("scontrol", "show", "job", job_id)


def test_a_site_that_demands_memory_per_cpu(tmp_path, idlers, wrap):
    wrap("mem-per-cpu")
    by_option = Capacity(loopback_site(tmp_path, **DETECTED, sbatch_options=["--mem-per-cpu 500"]))
    assert by_option.memory() == 1000 * MEGABYTE
    assert "--mem=" not in by_option.batch_scripts()["all"]
    whole = Capacity(loopback_site(tmp_path, **DETECTED, sbatch_options=["--mem=1G"]))
    assert (whole.memory(), whole.batch_scripts()["all"].count("--mem")) == (1024 * MEGABYTE, 1)
    greedy = Capacity(loopback_site(tmp_path, **DETECTED, memory_per_cpu="3G"))
    assert greedy.cores() == 1

    with Launcher(loopback_site(tmp_path, **DETECTED, memory_per_cpu="500M"), tmp_path) as launcher:
        futures = [launcher.submit(idlers.gated(name)) for name in "ab"]
        assert "MinMemoryCPU=500M" in details(idlers.await_starts(2)[0]["job"])
        idlers.open_gate()
    assert [future.result().attempts for future in futures] == [1, 1]


@pytest.mark.parametrize(("partition", "cores"), [("cores", 4), ("reserved", 3), ("unsized", 2)])
def test_a_block_uses_every_core_of_an_odd_node(tmp_path, idlers, partition, cores):
    with Launcher(loopback_site(tmp_path, **DETECTED, partition=partition), tmp_path) as launcher:
        assert launcher.capacity.cores() == cores
        futures = [launcher.submit(idlers.gated(str(n), memory=2**29)) for n in range(cores)]
        idlers.await_starts(cores)
        idlers.open_gate()
    assert [future.result().nodes for future in futures] == [(partition,)] * cores


SIZES = """
import json, launch
nodes = launch.Capacity("allocation").shapes["training"].nodes
print(json.dumps({name: [node.cores, node.memory >> 20, node.gpus] for name, node in nodes}))
"""


@pytest.mark.parametrize(
    ("request_", "nodes"),
    [
        ("-p threads -n4 --hint=nomultithread --mem=900", {"threads": [4, 900, 0]}),
        ("-p threads -n4 --mem-per-cpu=100", {"threads": [2, 400, 0]}),
        ("-p cores -n4 --mem=900", {"cores": [4, 900, 0]}),
        ("-p reserved --exclusive --mem=900", {"reserved": [3, 900, 0]}),
        ("-p gpu -N2 --gres=gpu:2 --mem=900", {"n1": [1, 900, 2], "n2": [1, 900, 2]}),
    ],
)
def test_an_allocation_is_measured_in_physical_cores_and_its_gpus(request_, nodes):
    assert json.loads(allocate(request_, sys.executable, "-c", SIZES)) == nodes


def test_each_rank_of_an_exclusive_allocation_has_a_core_to_itself(tmp_path):
    steps = "sleep 0.5; scontrol --oneliner show step $SLURM_JOB_ID.$SLURM_STEP_ID"
    job = Job("job", ["sh", "-c", steps], "job.log", ranks=4)
    allocate("-p threads --exclusive --mem=900", *driver_argv("allocation", job), cwd=tmp_path)
    assert (tmp_path / "job.log").read_text().count(" CPUs=8 ") == 4


def test_a_driver_under_srun_shares_its_step(tmp_path, idlers):
    jobs = [idlers.job("wide", ranks=2), idlers.job("narrow")]
    command = ["srun", "-n1", "-c2", "--mem=900", *driver_argv("allocation", *jobs)]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=200)
    assert len(idlers.entries("end")) == 3
    eventually(lambda: not queued())  # srun returns while its job is still completing


def test_the_site_file_beats_the_users_variables(tmp_path, idlers, monkeypatch, wrap):
    """Also with the site's ports and PMI settings, and wrappers that talk."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    setup = ["export PMIX_MCA_psec=native PMI_RANK=7"]
    site = loopback_site(tmp_path, partition="main", ports=[port, port], setup=setup, mpi="none")
    show = 'echo "seen $PMIX_MCA_psec $PMI_TIME ${PMI_RANK:-unranked}"'
    with monkeypatch.context() as habits:
        wrap("chatty")
        for variable in ("SBATCH_PARTITION", "SQUEUE_PARTITION", "SCANCEL_PARTITION"):
            habits.setenv(variable, "short")
        for variable, value in [("TIMELIMIT", "1"), ("ACCOUNT", "mine"), ("MEM_PER_CPU", "10")]:
            habits.setenv(f"SBATCH_{variable}", value)
        habits.setenv("PMI_TIME", "500")
        with Launcher(site, tmp_path) as launcher:
            launcher.submit(Job("show", ["sh", "-c", show], tmp_path / "show.log")).result()
            future = launcher.submit(idlers.job("shaky", "--exits", 1))
            assert future.result().attempts == 2
            children = psutil.Process().children()
            assert port in {link.laddr.port for p in children for link in p.net_connections()}
    monkeypatch.setenv("PATH", os.environ["PATH"].partition(":")[2])
    (job_id,) = {entry["job"] for entry in idlers.entries()}
    for field in ("Partition=main", "TimeLimit=01:00:00", "Account=mine", "JobState=CANCELLED"):
        assert field in details(job_id)
    assert "seen native 500 unranked" in (tmp_path / "show.log").read_text()


def test_jobs_on_another_cluster_are_found_and_cancelled(tmp_path, idlers, monkeypatch, wrap):
    plain = os.environ["PATH"]
    wrap("clusters")
    site = loopback_site(tmp_path, **DETECTED, sbatch_options=["--clusters=far"])
    with driver(tmp_path, site, idlers.gated("far")) as process:
        monkeypatch.setenv("PATH", plain)
        idlers.await_starts(1)
        process.kill()
    eventually(lambda: not queued())
    assert len(idlers.entries("checkpoint")) == 1


@pytest.mark.parametrize(
    ("partition", "reason", "imitated"),
    [
        ("main", "InvalidAccount", True),
        ("main,short", "PartitionTimeLimit", True),
        # SLURM itself gives this reason only after its first backfill, half a minute on.
        pytest.param("main,short", "PartitionTimeLimit", False, marks=pytest.mark.slow),
    ],
)
def test_a_wait_that_will_end_does_not_end_the_run(
    tmp_path, idlers, wrap, partition, reason, imitated
):
    if imitated:
        slurm("scontrol", "update", "NodeName=n2", "State=DRAIN", "Reason=test")
        free = ("scontrol", "update", "NodeName=n2", "State=RESUME")
        wrap(reason)
    else:
        hog = ("--parsable", "-N2", "--exclusive", "--output=/dev/null", "--wrap=sleep 300")
        free = ("scancel", slurm("sbatch", *hog))
    events, site = [], loopback_site(tmp_path, partition=partition)
    with Launcher(site, tmp_path, on_event=events.append) as launcher:
        future = launcher.submit(idlers.job("patient"))
        try:
            eventually(lambda: future.done() or any(reason in event.detail for event in events))
        finally:
            slurm(*free)
    assert future.result().attempts == 1


def test_more_nodes_than_the_partition_has_end_the_run(tmp_path, idlers):
    with Launcher(loopback_site(tmp_path, nodes_per_block=3), tmp_path) as launcher:
        error = launcher.submit(idlers.job("wide")).exception(timeout=120)
    assert isinstance(error, LaunchError) and "would never start" in str(error)


def test_blocks_too_short_for_any_job_are_not_submitted_for_ever(tmp_path, idlers):
    site = loopback_site(tmp_path, sbatch_options=["--time=1"], restarts=1)
    with Launcher(site, tmp_path) as launcher:
        error = launcher.submit(idlers.job("any")).exception(timeout=200)
    assert "2 blocks in a row did not start: SLURM gave it less time" in str(error)


def test_the_interchange_of_a_users_own_apps_ends_with_a_killed_script(tmp_path):
    code = "import sys, launch, parsl; parsl.load(launch.parsl_config(sys.argv[1])); input('\\n')"
    argv = [sys.executable, "-u", "-c", code, loopback_site(tmp_path)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, cwd=tmp_path, **pipes) as script:
        script.stdout.readline()
        children = psutil.Process(script.pid).children()
        script.kill()
    assert children
    eventually(lambda: not any(map(alive, children)))
