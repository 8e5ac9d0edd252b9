"""Turns a site and a command with a rank count into a running MPI job."""

import importlib
from typing import Any

from launch.capacity import Capacity
from launch.job import QUENCHED, Event, Job, JobFailed, JobStopped, LaunchError, Result

__all__ = [
    "QUENCHED",
    "Capacity",
    "Event",
    "Job",
    "JobFailed",
    "JobStopped",
    "LaunchError",
    "Result",
]
_WITH_PARSL = {"Launcher": "launcher", "current": "launcher", "parsl_config": "configs"}


def __getattr__(name: str) -> Any:
    """Planning does not import Parsl."""
    if name not in _WITH_PARSL:
        raise AttributeError(f"module 'launch' has no attribute {name!r}")
    return getattr(importlib.import_module(f"launch.{_WITH_PARSL[name]}"), name)
