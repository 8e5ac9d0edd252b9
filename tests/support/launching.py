"""Idle jobs, drivers in their own process, and ways to see what they leave behind."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

import site_configs
from launch import Job

ROOT = Path(__file__).parents[2]
IDLE_TASK = [sys.executable, "-I", "-S", str(Path(__file__).with_name("idle_task.py"))]


def write_site(folder, text):
    path = folder / "site.toml"
    path.write_text(text)
    return path


def loopback_site(folder, **changes):
    """The shipped test cluster's file with some values replaced. `tables` is appended."""
    shipped = Path(site_configs.__file__).with_name("slurm-loopback.toml").read_text()
    tables = changes.pop("tables", "")
    kept = [line for line in shipped.splitlines() if line.split(" =")[0] not in changes]
    new = [f"{key} = {json.dumps(value)}" for key, value in changes.items() if value is not None]
    return write_site(folder, "\n".join([*new, *kept, tables]))


def eventually(condition, seconds=120):
    """Wait for a condition. The limit is only there to turn a hang into a failure."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


class Idlers:
    """Makes jobs of idle_task.py that share a record, and reads it."""

    def __init__(self, folder):
        self.folder = folder
        self.record = folder / "record.jsonl"
        self.gate = folder / "gate"

    def argv(self, name, *options):
        return [*IDLE_TASK, name, str(self.record), *map(str, options)]

    def job(self, name, *options, **fields):
        return Job(name, self.argv(name, *options), self.folder / f"{name}.log", **fields)

    def gated(self, name, *options, **fields):
        """A job that runs until `open_gate`."""
        return self.job(name, "--until", self.gate, *options, **fields)

    def open_gate(self):
        self.gate.touch()

    def entries(self, event=None, name=None):
        lines = self.record.read_text().split("\n")[:-1] if self.record.exists() else []
        entries = map(json.loads, lines)
        return [e for e in entries if event in (None, e["event"]) and name in (None, e["name"])]

    def await_starts(self, count, name=None):
        eventually(lambda: len(self.entries("start", name)) >= count)
        return self.entries("start", name)

    def peak(self, node=None):
        """The most ranks that ran at once."""
        running = most = 0
        for entry in self.entries():
            if node in (None, entry["node"]):
                running += 1 if entry["event"] == "start" else -1
                most = max(most, running)
        return most


def processes_of(folder):
    """Processes that name the folder in their command line or environment, or work in it."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            words = [*process.cmdline(), *process.environ().values(), process.cwd()]
            if process != psutil.Process() and any(str(folder) in word for word in words):
                found.append(process)
    return found


_DRIVER = """
import json, sys
from launch import Job, Launcher

site, jobs = json.loads(sys.argv[1])
with Launcher(site, "launch") as launcher:
    futures = [launcher.submit(Job(name, argv, f"{name}.log", ranks)) for name, argv, ranks in jobs]
sys.exit(any(future.exception() for future in futures))
"""


def driver_argv(site, *jobs):
    plan = json.dumps([str(site), [(job.name, job.argv, job.ranks) for job in jobs]])
    # A shell starts background commands with Ctrl-C ignored, and Python would keep it so.
    prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    return [
        sys.executable,
        "-c",
        f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{prelude}{_DRIVER}",
        plan,
    ]


@contextmanager
def driver(folder, site, *jobs):
    """A driver in a process group of its own, as a terminal would start it."""
    process = subprocess.Popen(driver_argv(site, *jobs), cwd=folder, start_new_session=True)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
