"""Running several short ``quenched`` commands in one process, which imports its libraries once.

Each command writes to its own log, and leaves a line in the batch's receipt when it has succeeded.
One without a line is then launched on its own, so a batch never decides that a stage has failed.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from launch.job import QUENCHED, Job
from launch.scheduling.packing import Task

_SHORT = {"solver": 4.0, "training": 20.0}
"""Seconds up to which a job gains much from sharing a process."""
_LONGEST_BATCH = 90.0


def suits(job: Job) -> bool:
    return job.batchable and job.ranks == 1 and job.seconds <= _SHORT[job.kind]


def grouped(tasks: Sequence[Task], cores: int, walltime: float) -> list[list[Task]]:
    """Batches of about equal length, enough of them to keep the cores busy."""
    total = sum(task.job.seconds for task in tasks)
    rounds = math.ceil(total / min(_LONGEST_BATCH, walltime / 2) / cores)
    count = min(len(tasks), cores * max(rounds, 1))
    ordered = sorted(tasks, key=lambda task: -task.job.seconds)
    return [ordered[first::count] for first in range(count)]


def write_plan(jobs: Sequence[Job], plan: Path) -> None:
    plan.write_text(json.dumps([[job.name, str(job.log), str(job.cwd), job.argv] for job in jobs]))


def job(jobs: Sequence[Job], plan: Path) -> Job:
    """The job that carries out a plan."""
    return replace(
        jobs[0],
        name=f"batch/{plan.stem}",
        argv=(*QUENCHED[:-1], "quenched.batch", str(plan)),
        log=plan.with_suffix(".log"),
        progress=plan.with_suffix(".progress"),
        seconds=sum(job.seconds for job in jobs),
        priority=max(job.priority for job in jobs),
    )


def receipt(plan: Path) -> dict[str, float]:
    """The seconds taken by each command of the batch that has succeeded."""
    try:
        lines = plan.with_suffix(".done").read_text().split("\n")
    except OSError:
        return {}
    return dict(json.loads(line) for line in lines if line.endswith("]"))
