"""What clusters do to jobs, and what users do to drivers."""

import os
import re
import signal

import psutil
import pytest

from launch import Launcher, LaunchError
from tests.support.cluster import queued, slurm
from tests.support.launching import driver, eventually, loopback_site, processes_of

pytestmark = pytest.mark.slurm


def test_scancel_and_a_killed_worker_checkpoint_and_use_no_retry(tmp_path, idlers):
    events = []
    with Launcher(loopback_site(tmp_path, retries=0), tmp_path, on_event=events.append) as launcher:
        future = launcher.submit(idlers.gated("wide", ranks=2))
        slurm("scancel", idlers.await_starts(2)[0]["job"])
        idlers.await_starts(4)
        assert len(idlers.entries("checkpoint")) == 2

        (worker,) = [
            process.parent()
            for process in processes_of(tmp_path)
            if process.name() == "srun" and process.parent().name() != "srun"
        ]
        worker.kill()
        starts = idlers.await_starts(6)
        assert not any(psutil.pid_exists(start["pid"]) for start in starts[:4])
        idlers.open_gate()
    assert future.result().attempts == 3
    assert len({start["job"] for start in starts}) == 3
    assert [e.kind for e in events if e.job] == ["started", "requeued"] * 2 + ["started"]
    assert not processes_of(tmp_path)


def test_a_killed_rank_uses_a_retry_and_a_stalled_job_is_ended(tmp_path, idlers):
    with Launcher(loopback_site(tmp_path, retries=0), tmp_path) as launcher:
        victim = launcher.submit(idlers.gated("victim", ranks=2))
        stalled = launcher.submit(idlers.gated("stalled", "--deaf", ranks=2, stall=2))
        os.kill(idlers.await_starts(2, "victim")[1]["pid"], signal.SIGKILL)
        assert "killed by SIGKILL" in victim.exception().cause
        assert "stalled" in stalled.exception().cause
        eventually(lambda: not any(psutil.pid_exists(e["pid"]) for e in idlers.entries()))
        assert launcher.submit(idlers.job("after", ranks=4)).result().attempts == 1


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_driver_leaves_no_job_running_or_queued(tmp_path, idlers, signum):
    jobs = [idlers.gated(name, ranks=4) for name in ("running", "waiting")]
    with driver(tmp_path, loopback_site(tmp_path, max_blocks=2), *jobs) as process:
        idlers.await_starts(4)
        eventually(lambda: len(queued()) == 2)
        os.killpg(process.pid, signum)
        assert process.wait(120) != 0
    if signum == signal.SIGKILL:
        eventually(lambda: not processes_of(tmp_path))
    assert not queued()
    assert not processes_of(tmp_path)
    assert len(idlers.entries("checkpoint")) == 4


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"partition": "nowhere"}, "SLURM refused the job: .*invalid partition specified: nowhere"),
        ({"partition": "short"}, "would never start .*PartitionTimeLimit"),
        ({"setup": ["false # module load gcc"]}, "set-up line failed: false # module load gcc"),
    ],
)
def test_a_block_that_cannot_work_fails_its_jobs_with_the_reason(
    tmp_path, idlers, changes, message
):
    with Launcher(loopback_site(tmp_path, **changes), tmp_path) as launcher:
        futures = [launcher.submit(idlers.job(name)) for name in "ab"]
    for future in futures:
        with pytest.raises(LaunchError, match=message):
            future.result()
    assert not idlers.entries()


def test_a_killed_interchange_costs_only_its_block(tmp_path, idlers):
    with Launcher(loopback_site(tmp_path, retries=0), tmp_path) as launcher:
        future = launcher.submit(idlers.gated("job"))
        idlers.await_starts(1)
        children = psutil.Process().children()
        (interchange,) = [
            p for p in children if re.search("parsl.*interchange", str(p.as_dict(["cmdline"])))
        ]
        interchange.kill()
        idlers.await_starts(2)
        idlers.open_gate()
    assert future.result().attempts == 2
