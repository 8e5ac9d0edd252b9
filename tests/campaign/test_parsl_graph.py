"""Campaigns as part of Parsl's graph: a user's apps, their retries, and monitoring."""

import os
import re
import signal
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import parsl
import pytest

import launch
from campaign import Campaign, CampaignFailed, apps, scripts
from solvers import Dataset, Ising, QuenchedError
from tests.support.campaigns import ran, site, start, step, wait_for, write_script
from tests.support.commands import BIN, ROOT, quenched
from tests.support.launching import processes_of


@parsl.python_app
def uniform_rings(coupling, outputs=()):
    import numpy as np

    np.save(outputs[0].filepath, np.full((2, 6), coupling))


@parsl.bash_app
def measure(inputs=(), outputs=()):
    return f"wc -c < {inputs[0]} > {outputs[0]}"


def with_apps(coupling):
    study = Campaign("apps")
    rings = study.app("rings", uniform_rings, outputs=["rings.npy"], coupling=coupling)
    labels = study.dataset("labels", Ising(sites=6, field=1), 2, inputs=rings)
    size = study.app("size", measure, inputs=[labels], outputs=["size"])
    step(study, "after", 'cat "$1"', size)
    return study


def test_a_users_app_feeds_a_stage_and_depends_on_one(tmp_path):
    run = with_apps(1.0).run(out=tmp_path)
    with Dataset(run.path("labels")) as labels:
        np.testing.assert_allclose(labels["energy"], -2 / np.sin(np.pi / 12))
    assert int(run.path("after").read_text()) == run.path("labels").stat().st_size
    assert ran(tmp_path) == ["after"]
    with_apps(1.0).run(out=tmp_path)
    assert ran(tmp_path) == []
    identities = [[stage.identity for stage in with_apps(j).stages] for j in (1.0, 2.0)]
    assert not set(identities[0]) & set(identities[1])


def test_a_failing_app_is_a_failed_stage(tmp_path):
    with pytest.raises(CampaignFailed, match=r"3 that need them.*\n.*rings: TypeError") as failure:
        study = Campaign("apps")
        rings = study.app("rings", uniform_rings, outputs=["rings.npy"], misspelt=1)
        step(study, "c", "true", step(study, "b", "true", step(study, "a", "true", rings)))
        step(study, "other", "true")
        study.run(out=tmp_path)
    assert failure.value.run.stages["other"]["state"] == "finished"
    with pytest.raises(QuenchedError, match="@python_app"):
        study.app("plain", print)


REACHING = """
import threading
from dataclasses import dataclass
import numpy as np
import parsl
import shapes
TOP, NAMES, GRID, LOCK = 1.0, {"a", "b", "c"}, np.arange(5000), threading.Lock()
UNUSED, MIXED = "unused", {"lock": LOCK, "wave": np.sin, "rng": np.random.default_rng(42)}
@dataclass
class Ramp:
    slope: float = 0.25
    def at(self, x):
        return self.slope * x
def helper(depth):
    return helper(depth - 1) if depth else Ramp().at(GRID), MIXED
def made(width):
    @parsl.python_app
    def app(table, offset=TOP + 7):
        from rules import rule
        with LOCK:
            return [rule(name) for name in NAMES], helper(2), width, shapes.SIDES, study.seed
    return app
study.app("app", made(width=11), table="table.csv")
LATE = None
"""


@pytest.mark.parametrize(
    ("file", "old", "new", "redone"),
    [
        ("study.py", 'UNUSED, MIXED = "unused"', '\n\nUNUSED, MIXED = "other"', False),
        ("study.py", "1.0", "2.0", True),
        ("study.py", '"c"', '"d"', True),
        ("study.py", "arange(5000)", "arange(5001)", True),
        ("study.py", "0.25", "0.5", True),
        ("study.py", "slope * x", "slope + x", True),
        ("study.py", "depth - 1", "depth - 2", True),
        ("study.py", "width=11", "width=12", True),
        ("study.py", "seed=3", "seed=4", True),
        ("study.py", "LATE = None", "NAMES = set()", True),
        ("study.py", "np.sin", "np.cos", True),
        ("study.py", "rng(42)", "rng(43)", True),
        ("shapes.py", "4", "5", True),
        ("limits.py", "9", "8", True),
        ("table.csv", "1", "2", True),
    ],
)
def test_an_edit_of_anything_that_an_app_uses_redoes_it(
    tmp_path, monkeypatch, file, old, new, redone
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    script = write_script(tmp_path, REACHING)
    beside = {"shapes.py": "SIDES = 4", "rules.py": "import limits", "limits.py": "MOST = 9"}
    for name, text in (beside | {"table.csv": "1"}).items():
        (tmp_path / name).write_text(text)
    before = scripts.load(str(script)).stages[0].identity
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    assert (scripts.load(str(script)).stages[0].identity != before) == redone
    del sys.modules["shapes"]


def test_an_unchanged_app_is_the_same_in_every_process_and_however_it_is_started(tmp_path):
    script = write_script(tmp_path, REACHING + "print(study.stages[0].identity); raise SystemExit")
    (tmp_path / "shapes.py").touch()
    printed = {
        subprocess.check_output([*argv, script], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed, argv in (("1", [sys.executable]), ("2", [*launch.QUENCHED, "run"]))
    }
    assert len(printed) == 1


def test_an_output_that_nfs_remembers_as_missing_is_found(tmp_path, monkeypatch):
    """Such a client shows a new file only once its folder has been opened again."""
    opened, exists, scandir = set(), Path.exists, os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: opened.add(str(folder)) or scandir(folder))

    def seen(path):
        return exists(path) and (path.name != "out.txt" or str(path.parent) in opened)

    monkeypatch.setattr(Path, "exists", seen)
    study = Campaign("nfs")
    step(study, "short", "true")
    assert study.run(out=tmp_path).stages["short"]["state"] == "finished"


def test_apps_that_exit_or_are_misplaced_or_whose_job_fails_are_failed_stages(tmp_path):
    @parsl.python_app
    def exits():
        sys.exit("no such table")

    @parsl.python_app(executors=["gpu"])
    def misplaced():
        pass

    @parsl.join_app
    def delegates(log):
        return apps.command(["sh", "-c", "echo refused; exit 2"], log=log)

    study = Campaign("apps")
    study.app("exits", exits)
    study.app("misplaced", misplaced)
    study.app("delegates", delegates, log=str(tmp_path / "own.log"))
    with pytest.raises(CampaignFailed, match=r"(?s)no such table.*executor 'gpu'.*refused"):
        study.run(out=tmp_path / "run")


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_running_apps_end_with_the_driver_and_do_not_count_as_finished(tmp_path, signum):
    body = """
    import parsl
    @parsl.python_app
    def endless(outputs=()):
        import subprocess, time
        subprocess.run(["sh", "-c", 'touch "$0"; sleep 600', outputs[0].filepath])
        time.sleep(600)
    @parsl.bash_app
    def shell(outputs=()):
        return f"touch {outputs[0]}; sleep 600; true"
    study.app("endless", endless, outputs=["begun"])
    study.app("shell", shell, outputs=["begun"])
    """
    with start("run", write_script(tmp_path, body), "--out", tmp_path / "run") as driver:
        try:
            wait_for(lambda: len(list(tmp_path.glob("run/commands/*/begun"))) == 2, driver)
            driver.send_signal(signum)
            driver.communicate(timeout=120)  # returns once no process holds the driver's output
        finally:
            driver.kill()
    assert driver.returncode in (128 + signum, -signal.SIGKILL)
    assert all('"started"' in file.read_text() for file in tmp_path.glob("run/records/*"))


def test_a_scripts_app_runs_on_the_workers_of_a_users_config(tmp_path, monkeypatch):
    # Parsl looks for its scripts on PATH, where those of another release may rightly come first.
    monkeypatch.setenv("PATH", os.environ["PATH"] + os.pathsep + str(BIN))
    (tmp_path / "workers.py").write_text(
        "import parsl\n"
        "workers = parsl.HighThroughputExecutor(address='127.0.0.1', max_workers_per_node=1)\n"
        f"config = parsl.Config([workers], run_dir={str(tmp_path / 'runinfo')!r})\n"
    )
    body = """
    import parsl
    def twice(text):
        return 2 * text
    @parsl.python_app
    def writes(outputs=()):
        with open(outputs[0], "w") as file:
            file.write(twice("a"))
    study.app("writes", writes, outputs=["text"])
    """
    words = ("--site", tmp_path / "workers.py", "--out", tmp_path / "run")
    quenched("run", write_script(tmp_path, body), *words)
    assert (tmp_path / "run/commands/writes/text").read_text() == "aa"


def test_a_failure_ends_a_long_and_densely_linked_campaign(tmp_path):
    study, stages = Campaign("chain"), []
    for n in range(600):
        stages.append(study.command(f"s{n}", ["sh", "-c", "exit 2"], inputs=stages[-2:]))
    with pytest.raises(CampaignFailed, match="1 of 600 stages failed, and 599"):
        study.run(out=tmp_path)


def test_a_campaign_joins_the_loaded_parsl_and_keeps_its_retry_policy(tmp_path):
    handled, tries = [], []

    @parsl.python_app
    def flaky():
        tries.append(1)
        raise ValueError

    config = launch.parsl_config(site(tmp_path, retries=1), tmp_path / "runinfo")
    config.garbage_collect, config.retries = False, 4
    config.retry_handler = lambda error, task: handled.append(task["func_name"]) or 2
    study = Campaign("joined")
    step(study, "second", "true", step(study, "first", "true"))
    with parsl.load(config) as kernel:
        study.run(out=tmp_path / "run")
        failing = apps.command(["sh", "-c", "echo ran; false"], log=tmp_path / "false.log")
        assert failing.exception().__cause__.code == 1
        # Enough of them that some are sent to our executors, which hand them on.
        assert all(isinstance(flaky().exception(), ValueError) for _ in range(10))
    jobs = [task for task in kernel.tasks.values() if task["resource_specification"]]
    first, second, *_ = [task for task in kernel.tasks.values() if task["join"]]
    assert second["depends"] == [first["app_fu"]] and first["joins"] is jobs[0]["app_fu"]
    assert [task["fail_count"] for task in jobs] == [0, 0, 2]
    assert (len(tries), set(handled)) == (30, {"flaky"})


def test_a_users_apps_keep_the_file_staging_of_their_executor(tmp_path):
    with zipfile.ZipFile(tmp_path / "inputs.zip", "w") as archive:
        for n in range(20):
            archive.writestr(f"{n}.txt", str(n))

    @parsl.python_app
    def read(inputs=()):
        return int(Path(inputs[0]).read_text()), Path(inputs[0]).parent

    (tmp_path / "staged").mkdir()
    threads = parsl.ThreadPoolExecutor(working_dir=str(tmp_path / "staged"))
    with parsl.load(parsl.Config([threads], run_dir=str(tmp_path / "runinfo"))):
        apps.command(["true"], log=tmp_path / "true.log").result()
        futures = [
            read(inputs=[parsl.File(f"zip:{tmp_path}/inputs.zip/{n}.txt")]) for n in range(20)
        ]
        assert [f.result() for f in futures] == [(n, tmp_path / "staged") for n in range(20)]


def test_monitoring_shows_stages_and_attempts_and_ends_with_a_killed_driver(tmp_path):
    body = """
    once = study.command("shaky", ["sh", "-c", "test -e tried || { touch tried; false; }"])
    study.command("endless", ["sleep", "600"], inputs=[once])
    """
    database = tmp_path / "run/.launch/parsl/monitoring.db"
    query = "select task_func_name, try_id, task_status_name from task join status using (task_id)"

    def states():
        try:
            with closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as connection:
                return set(connection.execute(query))
        except sqlite3.OperationalError:  # not made yet
            return set()

    expected = {
        ("shaky", 0, "fail_retryable"),
        ("shaky", 1, "exec_done"),
        ("shaky (stage)", 0, "exec_done"),
        ("endless", 0, "running"),
    }
    words = ("--site", site(tmp_path, monitoring=True), "--out", tmp_path / "run")
    with start("run", write_script(tmp_path, body), *words) as driver:
        try:
            wait_for(lambda: expected <= states(), driver)
        finally:
            driver.kill()
        driver.communicate(timeout=120)  # returns once no process holds the driver's output
    wait_for(lambda: not processes_of(tmp_path))


def test_no_private_name_of_parsl_is_used():
    sources = [*ROOT.glob("launch/**/*.py"), *ROOT.glob("campaign/**/*.py")]
    private = re.compile(
        r"(parsl|kernel|config|executor|provider)\._\w|parsl[\w.]* import _|_parsl_"
    )
    assert [path.name for path in sources if private.search(path.read_text())] == []
