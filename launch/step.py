"""One attempt at a job, watched from the machine that starts it."""

import math
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from launch import guardian, slurm
from launch.causes import explain
from launch.job import CHECKPOINTED
from site_configs.units import show_duration

Ending = Literal["done", "failed", "interrupted"]


@dataclass(frozen=True)
class Step:
    argv: list[str]
    shown: str
    """The command as a user would type it, for the log."""
    env: dict[str, str]
    unset: tuple[str, ...]
    cwd: Path
    log: Path
    progress: Path | None
    owner: str
    lease: Path
    stall: float = math.inf
    seconds: float = math.inf
    """Until it is told to checkpoint, after which it has `margin` seconds to do so."""
    margin: float = 0
    slurm_job: str | None = None


@dataclass(frozen=True)
class Outcome:
    """An interrupted step is not at fault: it lost its nodes, or was asked to stop."""

    ending: Ending
    cause: str = ""
    code: int | None = None
    seconds: float = 0


def _activity(step: Step) -> list[tuple[int, int] | None]:
    """Compared only with itself, since the file server's clock need not agree with ours."""
    marks: list[tuple[int, int] | None] = []
    for path in filter(None, (step.log, step.progress)):
        try:
            status = path.stat()
            marks.append((status.st_mtime_ns, status.st_size))
        except OSError:
            marks.append(None)
    return marks


def _watch(step: Step, waiter: threading.Thread) -> tuple[Ending, str, float] | None:
    """Wait for the step to exit, or return why it has to be stopped and how long it may take."""
    started = changed = time.monotonic()
    seen = _activity(step)
    interval = 1.0 if step.slurm_job else 0.2  # go easy on a shared file system
    while True:
        before = time.monotonic()
        waiter.join(interval)
        if not waiter.is_alive():
            return None
        now = time.monotonic()
        activity = _activity(step)
        # If we were suspended with the job, its silence says nothing.
        if activity != seen or now - before > interval + 10:
            seen, changed = activity, now
        if not step.lease.exists():
            return "interrupted", "the run was stopped", guardian.GRACE
        if now - started > step.seconds:
            return "interrupted", "the walltime ran out", 0.8 * step.margin
        if now - changed > step.stall:
            cause = f"stalled: no progress and no output for {show_duration(step.stall)}"
            return "failed", cause, min(guardian.GRACE, step.stall)


def _spawn(step: Step) -> tuple[subprocess.Popen[bytes], int]:
    """The process, and where its output begins in the log."""
    env = {key: value for key, value in os.environ.items() if not key.startswith(step.unset)}
    # A user's step finds `quenched` and `python` without an activated environment.
    env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), env.get("PATH", os.defpath)])
    env |= step.env | {guardian.OWNER: step.owner}
    for path in filter(None, (step.log, step.progress)):
        path.parent.mkdir(parents=True, exist_ok=True)
    with open(step.log, "ab", buffering=0) as log:
        stamp = time.strftime("%Y-%m-%d %H:%M:%S")
        where = f"cd {shlex.quote(str(step.cwd))}"
        log.write(os.fsencode(f"# {stamp}\n{where} && {step.shown}\n"))
        offset = log.tell()
        # In its own session, so that Ctrl-C reaches it as a request to checkpoint, through us.
        process = subprocess.Popen(
            step.argv,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=step.cwd,
            env=env,
            start_new_session=True,
        )
    return process, offset


def run_step(step: Step) -> Outcome:
    """Run a step to its end. If it did not succeed, none of its processes is left here."""
    started = time.monotonic()
    try:
        process, offset = _spawn(step)
    except OSError as error:
        return Outcome("failed", f"{error.strerror}: {error.filename or step.log}")
    except ValueError as error:
        return Outcome("failed", f"the command cannot be run: {error}")
    waiter = threading.Thread(target=process.wait, daemon=True)
    waiter.start()
    stop = _watch(step, waiter)
    if stop or process.returncode:
        guardian.sweep(step.owner, stop[2] if stop else 2)
        process.send_signal(signal.SIGKILL)  # in case it has cleared its environment
        waiter.join()
    seconds = time.monotonic() - started
    # A command may answer our signal by exiting with 0, without having finished.
    if stop:
        return Outcome(stop[0], stop[1], None, seconds)
    if step.slurm_job and process.returncode and not slurm.is_running(step.slurm_job):
        return Outcome("interrupted", f"SLURM ended job {step.slurm_job}", None, seconds)
    if process.returncode == 0:
        return Outcome("done", "", 0, seconds)
    code, cause = explain(process.returncode, step.log, offset)
    if code == CHECKPOINTED:
        return Outcome("interrupted", "it checkpointed", code, seconds)
    return Outcome("failed", cause, code, seconds)
