"""Telling the user, and the campaign that started this job, how far the job has come."""

from __future__ import annotations

import json
import os
import sys
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

_FILE_VARIABLE = "QUENCHED_PROGRESS"


def heartbeat() -> None:
    """Show that the job is alive, by touching its progress file if it has one."""
    if _FILE_VARIABLE in os.environ:
        with suppress(OSError):  # progress is a courtesy and never fails a job
            Path(os.environ[_FILE_VARIABLE]).touch()


def report_failure(error: BaseException) -> None:
    """Give the launcher an expected error's exit code and message, which MPI's would blur."""
    if "QUENCHED_FAILURE" in os.environ:
        message = getattr(error, "format_message", error.__str__)() or type(error).__name__
        line = json.dumps([getattr(error, "exit_code", 1), " ".join(message.split())])
        with suppress(OSError), open(os.environ["QUENCHED_FAILURE"], "a") as file:
            print(line, file=file)


class Progress:
    """Counts work done, for standard error and the JSON file named by ``QUENCHED_PROGRESS``.

    Make one on a single rank. `done` is the work that an earlier run had finished.
    """

    def __init__(self, total: int, unit: str, done: int = 0) -> None:
        self._total, self._unit, self._inherited = total, unit, done
        self._start = self._printed = self._saved = time.monotonic()
        self._save(done)

    def update(self, done: int, note: str = "") -> None:
        """Record that `done` units are finished. Cheap enough to call after every step."""
        now = time.monotonic()
        if now - self._saved > 0.5 or done >= self._total:
            self._saved = now
            self._save(done)
        if now - self._printed > 5 and done > self._inherited:
            self._printed = now
            left = (now - self._start) * (self._total - done) / (done - self._inherited)
            line = f"{done}/{self._total} {self._unit}, {timedelta(seconds=round(left))} left"
            print(f"{line} {note}".rstrip(), file=sys.stderr, flush=True)

    def _save(self, done: int) -> None:
        if _FILE_VARIABLE in os.environ:
            path = Path(os.environ[_FILE_VARIABLE])
            with suppress(OSError):
                draft = path.with_name(path.name + ".part")
                draft.write_text(json.dumps({"done": done, "total": self._total}))
                draft.replace(path)
