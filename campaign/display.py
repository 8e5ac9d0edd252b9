"""Live progress: a line for each event, and a summary with the time left.

The summary also goes to a small file in the run directory, for ``quenched status``.
"""

from __future__ import annotations

import json
import os
import shutil
import socket
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from campaign.stages.base import Stage
from campaign.store.directory import Record, RunDirectory
from campaign.text import duration_text
from launch import Event, Job

_LINE_PERIOD = 20.0  # seconds between summaries in a log, where they cannot overwrite each other
_TRUST = 10.0  # seconds of observed progress that weigh as much as the estimates


class Display:
    """Any thread may call it."""

    def __init__(self, directory: RunDirectory, cores: int) -> None:
        self._directory, self._cores = directory, cores
        self._lock = threading.RLock()
        self._terminal = sys.stderr.isatty()
        self._begun: float | None = None
        self._refreshed, self._printed = 0.0, time.monotonic()
        self._cost: dict[str, float] = {}
        self._share: dict[str, float] = defaultdict(float)
        """The part of each stage that lies in jobs that have ended."""
        self._jobs: dict[str, tuple[str, Job, float]] = {}
        self._running: set[str] = set()
        self._inherited: dict[str, float] = {}
        self._left = self._spent = 0.0
        self._total = self._finished = 0

    def begin(self, remaining: Sequence[Stage], total: int) -> None:
        self._cost = {stage.name: stage.core_seconds() + 1 for stage in remaining}
        self._left = sum(self._cost.values())
        self._total, self._finished = total, total - len(remaining)
        self.refresh()

    def close(self) -> None:
        self._directory.live.unlink(missing_ok=True)
        self._erase()

    def say(self, line: str) -> None:
        with self._lock, suppress(OSError):  # a closed terminal or pipe must not end a campaign
            self._erase()
            print(line, file=sys.stderr, flush=True)

    def expect(self, stage: Stage, jobs: Sequence[Job]) -> None:
        """Share a stage among its jobs."""
        weights = [max(job.seconds * job.ranks, 1e-3) for job in jobs]
        total = sum(weights)
        with self._lock:
            for job, weight in zip(jobs, weights, strict=True):
                self._jobs[job.name] = stage.name, job, weight / total

    def event(self, event: Event) -> None:
        with self._lock:
            if event.job is None:
                self.say(event.detail)
            elif event.kind == "started":
                self._begun = self._begun or time.monotonic()
                self._running.update({event.job.name} & self._jobs.keys())
            else:
                self._running.discard(event.job.name)
                self.say(f"{event.job.name}: {event.kind}: {event.detail}")

    def job_ended(self, job: Job) -> None:
        with self._lock:
            stage, _, share = self._jobs.pop(job.name)
            self._running.discard(job.name)
            self._share[stage] += share
            cost = share * self._cost.get(stage, 0.0)
            self._left -= cost
            self._spent += cost * (1 - self._inherited.pop(job.name, 0.0))

    def finished(self, stage: Stage, record: Record) -> None:
        ranks = f" on {record.ranks} ranks" if record.ranks > 1 else ""
        took = f"{duration_text(record.core_seconds)} of core time{ranks}"
        with self._lock:
            self._finished += 1
            self.say(f"[{self._finished}/{self._total}] {stage.name}: finished, {took}")

    def failed(self, stage: Stage, record: Record) -> None:
        self.drop(stage)
        self.say(f"{stage.name}: FAILED: {record.cause}")

    def drop(self, stage: Stage) -> None:
        """Expect no more of a stage."""
        with self._lock:
            self._left -= self._cost.pop(stage.name, 0.0) * (1 - self._share[stage.name])

    def refresh(self) -> None:
        now = time.monotonic()
        if now - self._refreshed < 1.0:
            return
        self._refreshed = now
        with self._lock:
            fractions, left = self._measure(now)
        live = {"host": socket.gethostname(), "pid": os.getpid(), "running": fractions}
        with suppress(OSError):  # on a full disk, the jobs' own errors say more
            draft = self._directory.live.with_suffix(".part")
            draft.write_text(json.dumps({**live, "seconds_left": left}))
            draft.replace(self._directory.live)
        running = ", ".join(f"{name} {part:.0%}" for name, part in sorted(fractions.items())[:6])
        line = f"{self._finished}/{self._total} stages, about {duration_text(left)} left"
        line += f"; running {running}" if running else "; waiting for cores"
        if self._terminal:
            self._erase(line[: shutil.get_terminal_size().columns - 1])
        elif now - self._printed > _LINE_PERIOD:
            self._printed = now
            self.say(line)

    def _measure(self, now: float) -> tuple[dict[str, float], float]:
        """How far each running stage is, and the seconds left at the pace seen so far."""
        fractions: dict[str, float] = {}
        left, spent = self._left, self._spent
        for name in self._running:
            stage, job, share = self._jobs[name]
            part = _progress(job)
            cost = share * self._cost.get(stage, 0.0)
            if part is not None:
                # What a resumed job finds already done says nothing about the pace.
                spent += cost * (part - self._inherited.setdefault(name, part))
                left -= cost * part
            fractions[stage] = fractions.get(stage, self._share[stage]) + share * (part or 0.0)
        elapsed = now - (self._begun or now)
        busy = min(self._cores, max(len(self._cost), len(self._jobs), 1))
        pace = (max(spent, 0.0) + _TRUST * busy) / (elapsed + _TRUST)
        return fractions, max(left, 0.0) / pace

    def _erase(self, replacement: str = "") -> None:
        if self._terminal:
            with suppress(OSError):
                print(f"\r\x1b[K{replacement}", end="", file=sys.stderr, flush=True)


def _progress(job: Job) -> float | None:
    with suppress(OSError, ValueError, KeyError, ZeroDivisionError):
        if job.progress:
            counts = json.loads(job.progress.read_bytes())
            return min(counts["done"] / counts["total"], 1.0)
    return None
