"""Campaigns as part of Parsl's graph: a user's apps, their retries, and monitoring."""

import re
import sqlite3
from contextlib import closing

import numpy as np
import parsl
import pytest

import launch
from campaign import Campaign, CampaignFailed, apps
from solvers import Dataset, Ising, QuenchedError
from tests.support.campaigns import ran, site, start, step, wait_for, write_script
from tests.support.commands import ROOT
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
