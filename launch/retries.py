"""A job as a Parsl app, and the retry handler that decides whether it is tried again."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from launch.job import FINAL_CODES, Event, Job, JobFailed, Result
from launch.process.step import Outcome
from site_configs import Site

RESOURCE = "quenched_job"
"""The key under which a task's `parsl_resource_specification` holds its `Attempts`, and the
attribute that marks the functions of our tasks."""


@dataclass(eq=False)
class Attempts:
    """A job and its history."""

    job: Job
    site: Site
    emit: Callable[[Event], None]
    count: int = 0
    seconds: float = 0
    failures: int = 0
    fruitless: int = 0
    """Interruptions since it last made progress."""
    progress: bytes = b""

    def attempt(self, run: Callable[[], Outcome]) -> Result:
        job, outcome = self.job, run()
        self.count += 1
        self.seconds += outcome.seconds
        if outcome.ending != "done":
            raise JobFailed(job.name, outcome.cause, Path(job.log), outcome.code, outcome.ending)
        return Result(self.seconds, self.count, outcome.nodes)

    def allow_another(self, error: JobFailed) -> bool:
        """Failures are limited in number, and interruptions only while they bring no progress."""
        job = self.job
        if error.ending != "interrupted":
            self.failures += 1
            if error.code in FINAL_CODES or self.failures > self.site.retries:
                return False
            self.emit(Event("retrying", job, error.cause))
            return True
        before = self.progress
        with suppress(OSError):
            self.progress = Path(job.progress).read_bytes() if job.progress else before
        self.fruitless = self.fruitless + 1 if self.progress == before else 0
        if self.fruitless > self.site.restarts:
            cause = (
                f"interrupted {self.fruitless} times without progress, last because "
                f"{error.cause}: raise walltime or restarts in the site"
            )
            raise JobFailed(job.name, cause, error.log, error.code, error.ending)
        self.emit(Event("requeued", job, error.cause))
        return True


@dataclass
class RetryHandler:
    """A Config's `retry_handler`. The tasks of others keep the handler that they had."""

    others: Callable[[Exception, Any], float] | None
    budget: int

    def __call__(self, error: Exception, task: Any) -> float:
        """The cost of a failure. A job's limits are its site's, so it pays nothing or all."""
        if not hasattr(task["func"], RESOURCE):
            return self.others(error, task) if self.others else 1
        attempts = task["resource_specification"].get(RESOURCE)
        again = attempts and isinstance(error, JobFailed) and attempts.allow_another(error)
        return 0 if again else self.budget + 1
