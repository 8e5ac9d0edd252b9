"""``quenched run`` and ``quenched status`` as a user meets them."""

import json
import signal
import sys

import psutil
import pytest

from tests.support.campaigns import site, start, states, wait_for, write_script
from tests.support.commands import mpirun, quenched

WAITER = """
study.command("quick", ["sh", "-c", "echo >> ../../quick-ran"])
study.command("slow", ["sh", "-c", "echo $$ > pid; until test -e ../../go; do sleep 0.05; done"])
"""


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_driver_leaves_no_job_and_no_lock(tmp_path, signum):
    script, out = write_script(tmp_path, WAITER), tmp_path / "run"
    pid_file, both = out / "commands/slow/pid", {"quick": "finished", "slow": "running"}
    with start("run", script, "--out", out) as driver:
        try:
            job = int(wait_for(lambda: pid_file.exists() and pid_file.read_text(), driver))
            wait_for(lambda: states(out) == both, driver)
            if signum == signal.SIGKILL:
                second = quenched("run", script, "--out", out, check=False)
                assert second.returncode == 2
                assert "another driver is running" in second.stderr
                assert states(out) == both
        finally:
            driver.send_signal(signum)
        output = driver.communicate()[0]
    assert driver.returncode == (130 if signum == signal.SIGINT else -9)
    assert "Traceback" not in output
    wait_for(lambda: not alive(job))
    assert states(out) == {"quick": "finished", "slow": "partial"}
    (out / "go").touch()
    quenched("run", script, "--out", out)
    assert (out / "quick-ran").read_text() == "\n"


def test_a_failure_sets_the_exit_code_and_shows_in_status(tmp_path):
    script = write_script(tmp_path, 'study.command("bad", ["python", "-c", "1 / 0"])')
    out = tmp_path / "run"
    result = quenched("run", script, "--out", out, "--site", site(tmp_path, retries=0), check=False)
    assert result.returncode == 1
    for text in (result.stderr, quenched("status", out).stdout):
        assert "ZeroDivisionError: division by zero" in text
        assert str(out / "logs/bad.log") in text


def test_a_script_takes_the_flags_of_quenched_run(tmp_path):
    body = """
    word = study.by_scale(smoke="little", workstation="some", paper="much")
    study.command("$(say) 'it'", ["python", "say.py", word + " $HOME; `x`"], outputs=["said"])
    """
    script = write_script(tmp_path, body)
    (tmp_path / "say.py").write_text("import sys; open('said', 'w').write(sys.argv[1])")
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    result = mpirun(0, sys.executable, script, "--scale", "smoke", cwd=elsewhere)
    out = elsewhere / "runs/test-smoke"
    assert (out / "commands/$(say) 'it'/said").read_text() == "little $HOME; `x`"
    assert result.stdout.splitlines()[-1] == f"Report: {out}/report.html"


def test_a_script_may_be_called_campaign_and_need_no_guard(tmp_path):
    body = """
    rank = "from mpi4py import MPI; c = MPI.COMM_WORLD; open(f'{c.rank}-of-{c.size}', 'w')"
    study.command("mpi", ["python", "-c", rank], ranks=2, outputs=["0-of-2", "1-of-2"])
    study.command("ours", ["quenched", "--help"])
    study.main()
    """
    write_script(tmp_path, body, name="campaign.py")
    two = site(tmp_path, cores_per_node=2)
    quenched("run", "campaign.py", "--out", "here", "--site", two, cwd=tmp_path)
    assert states(tmp_path / "here") == {"mpi": "finished", "ours": "finished"}


def test_a_users_own_parsl_config_runs_the_jobs(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from parsl import Config, ThreadPoolExecutor\n"
        "class Noting(ThreadPoolExecutor):\n"
        "    def submit(self, *arguments, **keywords):\n"
        "        open('submitted', 'a').write('job ')\n"
        "        return super().submit(*arguments, **keywords)\n"
        "config = Config([Noting(label='mine')], usage_tracking=0, initialize_logging=False)\n"
    )
    script = write_script(tmp_path, 'study.command("one", ["true"])')
    quenched("run", script, "--site", "mine.py", cwd=tmp_path)
    assert "job" in (tmp_path / "submitted").read_text()
    status = json.loads(quenched("status", tmp_path / "runs/test", "--json").stdout)
    assert status["state"] == "finished"


@pytest.mark.parametrize(
    ("body", "flags", "message"),
    [
        ("study.dataset('a', Ising(sites=8, field=1), 0)", [], "line 4: stage 'a': samples"),
        ("study.command('a', ['true'])\nnonsense", [], "line 5: NameError"),
        ("", [], "has no stages"),
        ("study.command('a', ['true'])", ["--scale", "smok"], "did you mean 'smoke'"),
        (
            "study.command('a', ['true'])\nstudy.command('b', ['true'], ranks=10**5)",
            [],
            "stage 'b'",
        ),
    ],
)
def test_bad_campaigns_are_refused_before_anything_is_written(tmp_path, body, flags, message):
    script = write_script(tmp_path, body)
    result = quenched("run", script, "--out", tmp_path / "run", *flags, check=False)
    assert result.returncode == 2
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "quikstart"], "did you mean 'quickstart'"),
        (["run", "absent.py"], "no script absent.py"),
        (["status", "."], "not a run directory"),
        (["report", "absent"], "not a run directory"),
    ],
)
def test_bad_arguments(tmp_path, words, message):
    result = quenched(*words, cwd=tmp_path, check=False)
    assert result.returncode == 2
    assert message in result.stderr
    assert not list(tmp_path.iterdir())
