"""Cheap campaigns: stages are shell one-liners that count how often they ran."""

import json
import signal
import subprocess
import time
from functools import partial
from textwrap import dedent

import psutil

from tests.support.commands import BIN, quenched

HEADER = """\
from campaign import Campaign
from solvers import Fermions, Ising, Speckle
study = Campaign("test", seed=3)
"""


def step(study, name, script, *arguments, **settings):
    """A stage that runs `script` in sh, with its output going to out.txt, and notes its name."""
    text = f'echo "$0" >> "$QUENCHED_RUN/ran"; {{ {script}; }} > out.txt'
    argv = ["sh", "-c", text, name, *arguments]
    return study.command(name, argv, outputs=["out.txt"], **settings)


def ran(out):
    """The steps that have run since the last call."""
    file = out / "ran"
    names = file.read_text().splitlines() if file.exists() else []
    file.unlink(missing_ok=True)
    return sorted(names)


def write_script(folder, body, name="study.py"):
    script = folder / name
    script.write_text(HEADER + dedent(body) + '\nif __name__ == "__main__":\n    study.main()\n')
    return script


def states(out):
    status = json.loads(quenched("status", out, "--json").stdout)
    return {stage["name"]: stage["state"] for stage in status["stages"]}


def start(*words):
    """A driver in the background."""
    argv = [BIN / "quenched", *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL}
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(argv, text=True, start_new_session=True, preexec_fn=heed, **pipes)


def wait_for(condition, driver=None, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert driver is None or driver.poll() is None, driver.stdout.read()
        assert time.monotonic() < deadline, "the awaited condition never came"
        time.sleep(0.02)
    return found


def site(folder, **keys):
    """A local site with its own sizes."""
    lines = [
        f"{key} = {json.dumps(value)}" for key, value in {"scheduler": "local", **keys}.items()
    ]
    file = folder / "site.toml"
    file.write_text("\n".join(lines))
    return file


def still_running(out):
    """Processes whose command names the run directory."""
    processes = psutil.process_iter(["cmdline"])
    return [found for found in processes if str(out) in " ".join(found.info["cmdline"] or ())]
