"""One attempt at a job, watched from the machine that starts it."""

import logging
import math
import os
import queue
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from launch.job import Ending
from launch.process import guardian
from launch.process.causes import explain
from site_configs.units import show_duration

T = TypeVar("T")


@dataclass
class Step:
    argv: list[str]
    shown: str
    """The command as a user would type it, for the log."""
    env: dict[str, str]
    unset: tuple[str, ...]
    cwd: Path
    log: Path
    progress: Path | None
    stall: float
    reports: bool
    """Whether it is a command of ours, which says in a file why it failed."""
    interval: float
    """Between two looks at its files."""
    owner: str = ""
    run_file: Path = Path()
    seconds: float = math.inf
    """Until it is told to checkpoint, after which it has `margin` seconds to do so."""
    margin: float = 0


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    cause: str = ""
    code: int | None = None
    seconds: float = 0
    nodes: tuple[str, ...] = ()


_ended: queue.SimpleQueue[tuple[str, Outcome]] = queue.SimpleQueue()


def in_thread(function: Callable[..., T], *arguments: Any) -> Future[T]:
    """In a daemon thread, which unlike those of a pool cannot keep Python from exiting."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        except SystemExit as end:  # which Parsl would never pass on
            future.set_exception(RuntimeError(f"it called sys.exit({end.code!r})"))

    threading.Thread(target=run, daemon=True).start()
    return future


def _activity(step: Step) -> tuple[int, int] | None:
    """Compared only with itself, since the file server's clock need not agree with ours.

    Beside a progress file the log does not count: Horovod warns every minute of a rank that hangs.
    """
    with suppress(OSError):
        status = (step.progress or step.log).stat()
        return status.st_mtime_ns, status.st_size
    return None


def _watch(step: Step, waiter: threading.Thread) -> tuple[Ending, str, float] | None:
    """Wait for the step to exit, or return why it has to be stopped and how long it may take."""
    started = changed = time.monotonic()
    seen = _activity(step)
    while True:
        before = time.monotonic()
        waiter.join(step.interval)
        if not waiter.is_alive():
            return None
        now = time.monotonic()
        activity = _activity(step)
        # If we were suspended with the job, its silence says nothing.
        if activity != seen or now - before > step.interval + 10:
            seen, changed = activity, now
        if not step.run_file.exists():
            return "interrupted", "the run was stopped", guardian.GRACE
        if now - started > step.seconds:
            return "interrupted", "the walltime ran out", 0.8 * step.margin
        if now - changed > step.stall:
            missing = "progress" if step.progress else "output"
            cause = f"stalled: no {missing} for {show_duration(step.stall)}"
            return "stalled", cause, min(guardian.GRACE, step.stall)


def _spawn(step: Step, report: Path) -> tuple[subprocess.Popen[bytes], int]:
    """The process, and where its output begins in the log."""
    env = {key: value for key, value in os.environ.items() if not key.startswith(step.unset)}
    # A user's step finds `quenched` and `python` without an activated environment.
    env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), env.get("PATH", os.defpath)])
    env |= step.env | {guardian.OWNER: step.owner}
    if step.reports:
        report.touch()  # now, or NFS would go on taking it for missing
        env["QUENCHED_FAILURE"] = str(report)
    for path in filter(None, (step.log, step.progress)):
        path.parent.mkdir(parents=True, exist_ok=True)
    with open(step.log, "ab", buffering=0) as log:
        stamp, where = time.strftime("%Y-%m-%d %H:%M:%S"), f"cd {shlex.quote(str(step.cwd))}"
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


def _run(step: Step) -> tuple[Ending, str, int | None]:
    report = step.run_file.with_name(step.owner.replace("/", "-"))
    process, offset = _spawn(step, report)
    waiter = threading.Thread(target=process.wait, daemon=True)
    waiter.start()
    stop = _watch(step, waiter)
    if stop or process.returncode:
        guardian.sweep(step.owner, stop[2] if stop else 2)
        process.send_signal(signal.SIGKILL)  # in case it has cleared its environment
        waiter.join()
    if stop:  # a command may answer our signal by exiting with 0, without having finished
        return stop[0], stop[1], None
    if process.returncode:
        return explain(process.returncode, step.log, offset, report)
    return "done", "", 0


def run_step(step: Step) -> Outcome:
    """Run a step to its end. If it did not succeed, none of its processes is left here."""
    started = time.monotonic()
    try:
        return Outcome(*_run(step), time.monotonic() - started)
    except OSError as error:
        return Outcome("failed", f"{error.strerror}: {error.filename or step.log}")
    except Exception as error:  # the driver must hear of every step, or it would wait for ever
        return Outcome("failed", f"the command cannot be run: {error}")


def exchange(steps: list[Step], patience: float) -> dict[str, Outcome]:
    """Start steps, and return by owner those that have ended, waiting up to `patience` for one.

    Parsl's one worker in a block does this. A worker for each step would put hundreds of Python
    processes on the block's first node.
    """
    logging.getLogger("parsl").setLevel(logging.WARNING)  # or each call adds to the worker's log
    for step in steps:
        in_thread(lambda step: _ended.put((step.owner, run_step(step))), step)
    outcomes = []
    with suppress(queue.Empty):
        outcomes.append(_ended.get(timeout=patience))
        outcomes += [_ended.get() for _ in range(_ended.qsize())]
    return dict(outcomes)
