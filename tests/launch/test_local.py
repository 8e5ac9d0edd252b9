"""Real processes on the local site."""

import os
import signal
import subprocess
import sys
import time

import parsl
import pytest
from parsl.providers import LocalProvider

import launch
from launch import Job, JobFailed, JobStopped, Launcher, LaunchError
from launch.process import guardian
from tests.support.launching import Idlers, driver, eventually, processes_of, write_site


@pytest.fixture
def idlers(tmp_path):
    return Idlers(tmp_path)


def local_site(folder, text=""):
    return write_site(
        folder, f'scheduler = "local"\ncores_per_node = 3\nmemory_per_node = "1G"\n{text}'
    )


def test_jobs_run_side_by_side_within_the_cores(tmp_path, idlers):
    with Launcher(local_site(tmp_path), tmp_path) as launcher:
        futures = [launcher.submit(idlers.gated("two", ranks=2))]
        futures += [launcher.submit(idlers.gated(f"one-{i}", "--seconds", 0.1)) for i in range(4)]
        idlers.await_starts(3)
        futures.append(launcher.submit(idlers.job("three", "--seconds", 0.1, ranks=3)))
        idlers.open_gate()
    assert [future.result().attempts for future in futures] == [1] * 6
    assert idlers.peak() == 3
    assert sorted(entry["rank"] for entry in idlers.entries("end", "three")) == [0, 1, 2]


def test_leaving_waits_for_jobs_that_a_callback_submits(tmp_path, idlers):
    def submit_late(_):
        time.sleep(0.2)
        launcher.submit(idlers.job("second"))

    with Launcher(local_site(tmp_path), tmp_path) as launcher:
        launcher.submit(idlers.gated("first")).add_done_callback(submit_late)
        idlers.open_gate()
    assert idlers.entries("end", "second")


def test_jobs_stay_within_the_memory(tmp_path, idlers):
    with Launcher(local_site(tmp_path), tmp_path) as launcher:
        for name in "abc":
            launcher.submit(idlers.job(name, "--seconds", 0.2, memory=0.6 * 2**30))
        refused = launcher.submit(idlers.job("huge", memory=2**31))
    assert (len(idlers.entries("end")), idlers.peak()) == (3, 1)
    assert "2.0 GiB of memory" in str(refused.exception())


def test_ranks_get_threads_gpus_and_the_sites_setup(tmp_path, idlers, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "9")
    text = 'setup = "export A=set"\nenvironment = {B = "$(id)"}\n[training]\ngpus_per_node = 2'
    report = 'echo "$OMP_NUM_THREADS|$CUDA_VISIBLE_DEVICES|$A|$B|$SLURM_STEP_NUM_TASKS"; exec "$@"'
    with Launcher(local_site(tmp_path, text), tmp_path) as launcher:
        for name, threads in (("a", 2), ("b", 1)):
            argv = ["sh", "-c", report, "sh", *idlers.gated(name).argv]
            launcher.submit(Job(name, argv, tmp_path / name, kind="training", threads=threads))
        idlers.await_starts(2)
        idlers.open_gate()
    lines = [(tmp_path / name).read_text().splitlines()[-1] for name in "ab"]
    assert lines == ["2|5|set|$(id)|", "1|7|set|$(id)|"]


def test_odd_names_stay_text_and_the_log_can_rerun_the_command(tmp_path):
    odd = """a b'c"d $(touch pwned) `id`"""
    folder = tmp_path / odd
    folder.mkdir()
    job = Job(odd, ["touch", odd], folder / f"{odd}.log", ranks=2, cwd=folder)
    with Launcher(local_site(tmp_path), folder / "launch") as launcher:
        launcher.submit(job)
    (folder / odd).unlink()
    subprocess.run(["sh", job.log], check=True, stdin=subprocess.DEVNULL)
    assert (folder / odd).exists() and not list(tmp_path.rglob("pwned"))


@pytest.mark.parametrize(
    ("exits", "attempts", "cause"),
    [
        ([1, 1], 3, None),
        ([1, 1, 9], 3, "attempt 3 went wrong (exit code 9)"),
        ([2], 1, "attempt 1 went wrong"),
        ([3], 1, "attempt 1 went wrong"),
        ([75, 1, 75, 1, 75], 6, None),
        ([75] * 9, 4, "interrupted 4 times without progress"),
    ],
)
def test_retries_are_bounded_and_checkpoints_use_none(tmp_path, idlers, exits, attempts, cause):
    with Launcher(local_site(tmp_path, "restarts = 3"), tmp_path) as launcher:
        future = launcher.submit(idlers.job("shaky", "--exits", *exits))
        other = launcher.submit(idlers.job("other"))
    assert len(idlers.entries("start", "shaky")) == attempts
    assert other.result().attempts == 1
    if cause:
        assert isinstance(future.exception(), JobFailed)
        assert future.exception().cause.startswith(cause)
        assert str(tmp_path / "shaky.log") in str(future.exception())
    else:
        assert future.result().attempts == attempts


def test_a_job_that_makes_progress_may_be_interrupted_without_end(tmp_path):
    script = 'echo >> "$QUENCHED_PROGRESS"; [ $(wc -l < "$QUENCHED_PROGRESS") -ge 6 ] || exit 75'
    job = Job("long", ["sh", "-c", script], tmp_path / "log", progress=tmp_path / "progress")
    with Launcher(local_site(tmp_path, "restarts = 1"), tmp_path) as launcher:
        assert launcher.submit(job).result().attempts == 6


ABORT = "from mpi4py.MPI import COMM_WORLD as c; c.Abort(2) if c.rank else c.Barrier()"


@pytest.mark.parametrize(
    ("argv", "ranks", "code", "cause"),
    [
        ([sys.executable, "-c", "{}['key']"], 1, 1, "KeyError: 'key' (exit code 1)"),
        ([sys.executable, "-c", ABORT], 2, 2, "exit code 2"),
        (["sh", "-c", "kill -SEGV $$"], 1, 139, "killed by SIGSEGV"),
        (["sh", "-c", "kill -KILL $$"], 1, 137, "killed by SIGKILL, perhaps for lack of memory"),
        (["no-such-program"], 1, None, "No such file or directory: no-such-program"),
    ],
)
def test_the_cause_of_a_failure_is_named(tmp_path, argv, ranks, code, cause):
    with Launcher(local_site(tmp_path, "retries = 0"), tmp_path) as launcher:
        future = launcher.submit(Job("job", argv, tmp_path / "log", ranks=ranks, cwd=tmp_path))
    assert (future.exception().code, future.exception().cause) == (code, cause)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_log_on_a_full_disk_is_named(tmp_path):
    with Launcher(local_site(tmp_path), tmp_path) as launcher:
        future = launcher.submit(Job("job", ["true"], "/dev/full"))
    assert "No space left on device" in future.exception().cause


def test_a_stalled_job_is_ended_with_its_children_and_a_slow_one_is_not(tmp_path, idlers):
    # The shell dies of TERM and orphans its child, which has left the session and ignores TERM.
    deaf = ["sh", "-c", 'setsid "$@" & wait', "sh", *idlers.gated("deaf", "--deaf").argv]
    beat = ["sh", "-c", 'until [ -e "$0" ]; do touch "$QUENCHED_PROGRESS"; sleep 0.1; done']
    site = local_site(tmp_path, 'stall = "5s"\nretries = 0')
    with Launcher(site, tmp_path) as launcher:
        stalled = launcher.submit(Job("deaf", deaf, tmp_path / "1", progress=tmp_path / "p1"))
        slow = Job("slow", [*beat, idlers.gate], tmp_path / "2", progress=tmp_path / "p2")
        others = [launcher.submit(slow), launcher.submit(idlers.gated("unwatched"))]
        assert "stalled" in stalled.exception().cause
        assert not [p for p in processes_of(tmp_path) if "deaf" in p.cmdline()]
        idlers.open_gate()
    assert [future.result().attempts for future in others] == [1, 1]


def test_an_exception_in_the_driver_checkpoints_and_stops_all_jobs(tmp_path, idlers):
    with pytest.raises(ZeroDivisionError), Launcher(local_site(tmp_path), tmp_path) as launcher:
        futures = [launcher.submit(idlers.gated(name, ranks=2)) for name in "ab"]
        idlers.await_starts(2)
        raise ZeroDivisionError
    assert all(isinstance(future.exception(), JobStopped) for future in futures)
    assert len(idlers.entries("checkpoint")) == len(idlers.entries("start")) == 2
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_driver_leaves_no_rank(tmp_path, idlers, signum):
    site = local_site(tmp_path)
    with driver(tmp_path, site, idlers.gated("a", ranks=2), idlers.gated("b")) as process:
        idlers.await_starts(3)
        os.killpg(process.pid, signum)
        assert process.wait(120) != 0
    # Even after KILL, the next run in the directory starts only when the old ranks are gone.
    with Launcher(site, tmp_path / "launch"):
        assert len(idlers.entries("checkpoint")) == 3
    eventually(lambda: not processes_of(tmp_path))


def test_a_sweep_spares_other_owners(idlers):
    ours, theirs = (
        subprocess.Popen(idlers.gated(name).argv, env={guardian.OWNER: f"{idlers.folder}/{name}/"})
        for name in ("1", "12")
    )
    idlers.await_starts(2)
    guardian.sweep(f"{idlers.folder}/1/", grace=60)
    idlers.open_gate()
    assert (ours.wait(), theirs.wait()) == (75, 0)


def test_a_users_config_in_a_file_runs_the_jobs(tmp_path, idlers):
    (tmp_path / "mine.py").write_text(
        "import parsl\n"
        "pool = parsl.ThreadPoolExecutor(max_threads=1)\n"
        f"config = parsl.Config([pool], run_dir={str(tmp_path / 'mine')!r})\n"
    )
    with Launcher(local_site(tmp_path, 'parsl_config = "mine.py"'), tmp_path) as launcher:
        for name in "abc":
            launcher.submit(idlers.job(name, "--seconds", 0.2))
    assert (len(idlers.entries("end")), idlers.peak()) == (3, 1)
    assert "quenched-jobs" in (tmp_path / "mine" / "000" / "parsl.log").read_text()

    (tmp_path / "empty.py").touch()
    with pytest.raises(LaunchError, match="must define `config`"):
        Launcher(tmp_path / "empty.py", tmp_path).__enter__()


def test_jobs_run_on_the_workers_of_a_parsl_that_the_user_has_loaded(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{os.path.dirname(sys.executable)}")
    workers = parsl.HighThroughputExecutor(
        address="127.0.0.1", max_workers_per_node=1, provider=LocalProvider()
    )
    config = parsl.Config([workers], run_dir=str(tmp_path), strategy_period=0.1)
    job = Job("job", ["printenv", "PARSL_WORKER_RANK"], tmp_path / "log")
    with parsl.load(config):
        launch.current().submit(job).result()
    assert job.log.read_text().splitlines()[-1] == "0"
    with pytest.raises(LaunchError, match="Parsl is not loaded"):
        launch.current()


HUNG_HOROVOD = """
import time, horovod.torch as hvd, torch
hvd.init()
time.sleep(600) if hvd.rank() else hvd.allreduce(torch.ones(1))
"""


def test_warnings_of_a_hung_rank_are_no_progress(tmp_path):
    warn = ["sh", "-c", "while sleep 0.1; do echo One or more tensors were submitted; done"]
    with Launcher(local_site(tmp_path, 'stall = "1s"\nretries = 0'), tmp_path) as launcher:
        future = launcher.submit(
            Job("hung", warn, tmp_path / "log", progress=tmp_path / "progress")
        )
    assert future.exception().ending == "stalled"


@pytest.mark.slow
def test_a_hung_horovod_program_of_the_users_is_a_stall(tmp_path):
    often = {"HOROVOD_STALL_CHECK_TIME_SECONDS": "1"}
    job = Job(
        "hung", [sys.executable, "-c", HUNG_HOROVOD], tmp_path / "log", 2, env=often, stall=25
    )
    with Launcher(local_site(tmp_path, "retries = 0"), tmp_path) as launcher:
        assert launcher.submit(job).exception(timeout=200).ending == "stalled"


def test_a_command_of_ours_reports_its_failure_whatever_the_log_says(tmp_path):
    noisy = local_site(tmp_path, """setup = "echo 'error: oom-kill, said the login script'" """)
    job = Job("job", [*launch.QUENCHED, "inspect", tmp_path / "absent.h5"], tmp_path / "log")
    with Launcher(noisy, tmp_path) as launcher:
        error = launcher.submit(job).exception()
    assert (error.ending, error.code) == ("failed", 2)
    assert "absent.h5" in error.cause


def test_jobs_side_by_side_are_not_pinned_to_the_first_core(tmp_path):
    argv = [sys.executable, "-c", "import os; print(end=f'{sorted(os.sched_getaffinity(0))}\\n')"]
    with Launcher(local_site(tmp_path), tmp_path) as launcher:
        launcher.submit(Job("job", argv, tmp_path / "log", ranks=2)).result()
    assert (tmp_path / "log").read_text().splitlines()[-2:] == [
        str(sorted(os.sched_getaffinity(0)))
    ] * 2


def test_ranks_have_more_than_a_second_to_checkpoint(tmp_path, idlers):
    with pytest.raises(ZeroDivisionError), Launcher(local_site(tmp_path), tmp_path) as launcher:
        launcher.submit(idlers.gated("slow", "--saving", 3, ranks=2))
        idlers.await_starts(2)
        raise ZeroDivisionError
    assert len(idlers.entries("checkpoint")) == 2
