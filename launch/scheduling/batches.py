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

_SHORT = {"solver": 4.0, "training": 20.0}
"""Seconds up to which a job gains much from sharing a process."""
_LONGEST_BATCH = 90.0


def suits(job: Job) -> bool:
    return job.batchable and job.ranks == 1 and job.seconds <= _SHORT[job.kind]


def grouped(jobs: Sequence[Job], cores: int, walltime: float) -> list[list[Job]]:
    """Batches of about equal length, enough of them to keep the cores busy."""
    total = sum(job.seconds for job in jobs)
    rounds = math.ceil(total / min(_LONGEST_BATCH, walltime / 2) / cores)
    count = min(len(jobs), cores * max(rounds, 1))
    ordered = sorted(jobs, key=lambda job: -job.seconds)
    return [ordered[first::count] for first in range(count)]


def batch_job(jobs: Sequence[Job], plan: Path) -> Job:
    """Write the plan of a batch, and return the job that carries it out."""
    plan.parent.mkdir(parents=True, exist_ok=True)
    commands = [[job.name, str(job.log), str(job.cwd), job.argv] for job in jobs]
    plan.write_text(json.dumps(commands))
    return replace(
        jobs[0],
        name=f"batch/{plan.stem}",
        argv=(*QUENCHED[:-1], "quenched.batch", str(plan)),
        log=plan.with_suffix(".log"),
        progress=plan.with_suffix(".progress"),
        seconds=sum(job.seconds for job in jobs),
        memory=max(job.memory for job in jobs),
        priority=max(job.priority for job in jobs),
    )


def receipt(plan: Path) -> dict[str, float]:
    """The seconds taken by each command of the batch that has succeeded."""
    try:
        lines = plan.with_suffix(".done").read_text().split("\n")
    except OSError:
        return {}
    return dict(json.loads(line) for line in lines if line.endswith("]"))
