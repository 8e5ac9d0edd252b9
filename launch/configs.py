"""Parsl configurations: a site's, and a user's own."""

import os
import runpy
import socket
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from launch import guardian
from launch.capacity import Capacity
from launch.job import LaunchError
from site_configs import Site

if TYPE_CHECKING:
    from parsl import Config

DRIVER = "quenched"
"""The label of the thread pool in the driver."""

CAPACITIES: "WeakKeyDictionary[Config, Capacity]" = WeakKeyDictionary()
"""The site behind each Config that `parsl_config` has handed out."""

# In its own session, or Ctrl-C would end the interchange and leave the driver waiting for it.
_INTERCHANGE = (
    "import os, runpy; os.setsid(); "
    "runpy.run_module('parsl.executors.high_throughput.interchange', run_name='__main__')"
)


def driver_address(site: Site) -> str:
    """Where the nodes reach the driver. Left to itself, Parsl would ask a public web service."""
    import psutil

    if site.interface:
        addresses = {
            name: entry.address
            for name, entries in psutil.net_if_addrs().items()
            for entry in entries
            if entry.family == socket.AF_INET
        }
        if site.interface not in addresses:
            raise LaunchError(
                f"this machine has no network interface {site.interface!r}: "
                f"set interface in site {site.name} to one of {', '.join(addresses)}"
            )
        return addresses[site.interface]
    name = site.address or socket.gethostname()
    try:
        address = socket.gethostbyname(name)
        with socket.create_server((address, 0)):
            return address
    except OSError as error:
        raise LaunchError(
            f"cannot listen at {name} ({error.strerror}): set interface in site {site.name}"
        ) from None


def channel_options(address: str, owner: str | None = None) -> dict[str, Any]:
    """Arguments that every HighThroughputExecutor of ours gets."""
    # Without SPT_NOENV, the interchange overwrites its environment with its process title.
    mark = ["env", f"{guardian.OWNER}={owner}", "SPT_NOENV=1"] if owner else []
    return {
        "address": address,
        "encrypted": True,
        "interchange_launch_cmd": [*mark, sys.executable, "-P", "-c", _INTERCHANGE],
        "heartbeat_period": 5,
        "heartbeat_threshold": 120,
        "poll_period": 100,
    }


def driver_config(capacity: Capacity, directory: Path, *executors: Any) -> "Config":
    """A thread for each step that can run at once, and some for the caller's own apps."""
    from parsl import Config, ThreadPoolExecutor

    threads = ThreadPoolExecutor(label=DRIVER, max_threads=capacity.cores() + 32)
    return Config(
        executors=executors or [threads],
        run_dir=str(directory),
        strategy="simple" if executors else "none",
        usage_tracking=0,
        initialize_logging=False,
    )


def users_config(path: Path) -> "Config":
    from parsl import Config

    try:
        config = runpy.run_path(str(path)).get("config")
    except Exception as error:
        raise LaunchError(f"cannot load {path}: {type(error).__name__}: {error}") from error
    if not isinstance(config, Config):
        raise LaunchError(f"{path} must define `config`, a parsl.Config")
    return config


def parsl_config(
    site: Site | str | os.PathLike[str] = "local", directory: str | os.PathLike[str] = "runinfo"
) -> "Config":
    """A Config for a Parsl script of the user's own, which keeps its logs in `directory`.

    The script's apps run in threads, or on a SLURM site in blocks that Parsl submits on demand.
    While it is loaded, `launch.current()` runs jobs on the same site.
    """
    capacity = Capacity(site)
    executors = []
    if capacity.site.parsl_config:
        config = users_config(capacity.site.parsl_config)
    else:
        if capacity.site.scheduler == "slurm":
            from launch.provider import app_executor

            executors.append(app_executor(capacity, driver_address(capacity.site)))
        config = driver_config(capacity, Path(directory).absolute(), *executors)
    CAPACITIES[config] = capacity
    return config
