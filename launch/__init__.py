"""Turns a site and a command with a rank count into a running MPI job.

    with Launcher("slurm", "run/.launch") as launcher:
        job = Job("labels", [*QUENCHED, "solve", ...], log=Path("labels.log"), ranks=8)
        launcher.submit(job).result()

Parsl is imported only when a `Launcher` is entered or a `Config` is asked for.
"""

from launch.capacity import Capacity
from launch.configs import DRIVER, parsl_config
from launch.job import QUENCHED, Event, Job, JobFailed, JobStopped, LaunchError, Result
from launch.launcher import Launcher, current
from launch.signals import Signalled

__all__ = [
    "DRIVER",
    "QUENCHED",
    "Capacity",
    "Event",
    "Job",
    "JobFailed",
    "JobStopped",
    "LaunchError",
    "Launcher",
    "Result",
    "Signalled",
    "current",
    "parsl_config",
]
