"""Parsl configurations: a site's, and a user's own."""

import os
import runpy
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from parsl import Config, MonitoringHub, ThreadPoolExecutor

from launch import machine
from launch.capacity import Capacity
from launch.job import LaunchError
from launch.slurm.provider import BatchProvider, block_executor
from site_configs import Site

CAPACITIES: WeakKeyDictionary[Config, Capacity] = WeakKeyDictionary()
"""The site behind each Config that `parsl_config` has handed out."""


def site_config(capacity: Capacity, directory: Path, *executors: Any) -> Config:
    """The site's own `parsl_config`, or else a Config of these executors, by default threads."""
    if path := capacity.site.parsl_config:
        try:
            config = runpy.run_path(str(path)).get("config")
        except Exception as error:
            raise LaunchError(f"cannot load {path}: {type(error).__name__}: {error}") from error
        if not isinstance(config, Config):
            raise LaunchError(f"{path} must define `config`, a parsl.Config")
        return config
    if capacity.site.monitoring and not machine.installed("sqlalchemy"):
        raise LaunchError("monitoring needs SQLAlchemy: pip install 'parsl[monitoring]'")
    return Config(
        executors=executors or [ThreadPoolExecutor("threads", max_threads=capacity.cores() + 32)],
        run_dir=str(directory),
        strategy="simple" if executors else "none",
        monitoring=MonitoringHub() if capacity.site.monitoring else None,
        usage_tracking=0,
        initialize_logging=False,
    )


def parsl_config(
    site: Site | str | os.PathLike[str] = "local", directory: str | os.PathLike[str] = "runinfo"
) -> Config:
    """A Config for a Parsl script of the user's own, which keeps its logs in `directory`.

    The script's apps run in threads, or on a SLURM site in one-node blocks that Parsl submits on
    demand. While it is loaded, `launch.current()` runs jobs on the same site.
    """
    capacity, executors = Capacity(site), []
    if capacity.site.scheduler == "slurm" and not capacity.site.parsl_config:
        shape = capacity.shapes["solver"]
        resources = shape.resources.model_copy(update={"nodes_per_block": 1})
        shape = replace(shape, resources=resources, nodes=shape.nodes[:1])
        provider = BatchProvider(capacity.site, shape, "apps/")
        workers, drain = shape.node.cores, round(shape.seconds)
        executors.append(block_executor(capacity.site, provider, "apps", "apps/", workers, drain))
    config = site_config(capacity, Path(directory).absolute(), *executors)
    CAPACITIES[config] = capacity
    return config
