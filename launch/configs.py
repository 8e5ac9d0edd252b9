"""Parsl configurations: a site's, and a user's own. Parsl is imported when one is asked for."""

import os
import runpy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from launch import machine
from launch.capacity import Capacity
from launch.job import LaunchError
from site_configs import Site

if TYPE_CHECKING:
    from parsl import Config

DRIVER = "quenched"
"""The label of the thread pool in the driver, which runs a user's own apps."""

CAPACITIES: "WeakKeyDictionary[Config, Capacity]" = WeakKeyDictionary()
"""The site behind each Config that `parsl_config` has handed out."""


def site_config(capacity: Capacity, directory: Path, *executors: Any) -> "Config":
    """The site's own `parsl_config`, or else a Config of these executors, by default threads."""
    from parsl import Config, MonitoringHub, ThreadPoolExecutor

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
        executors=executors or [ThreadPoolExecutor(DRIVER, max_threads=capacity.cores() + 32)],
        run_dir=str(directory),
        strategy="simple" if executors else "none",
        monitoring=MonitoringHub() if capacity.site.monitoring else None,
        usage_tracking=0,
        initialize_logging=False,
    )


def parsl_config(
    site: Site | str | os.PathLike[str] = "local", directory: str | os.PathLike[str] = "runinfo"
) -> "Config":
    """A Config for a Parsl script of the user's own, which keeps its logs in `directory`.

    The script's apps run in threads, or on a SLURM site in one-node blocks that Parsl submits on
    demand. While it is loaded, `launch.current()` runs jobs on the same site.
    """
    from launch.slurm.provider import BatchProvider, block_executor

    capacity, executors = Capacity(site), []
    if capacity.site.scheduler == "slurm" and not capacity.site.parsl_config:
        shape = capacity.shapes["solver"]
        resources = shape.resources.model_copy(update={"nodes_per_block": 1})
        shape = replace(shape, resources=resources, nodes=shape.nodes[:1])
        provider = BatchProvider(capacity.site, shape, "apps/")
        options = {"max_workers_per_node": shape.node.cores, "drain_period": round(shape.seconds)}
        executors.append(block_executor(capacity.site, provider, "apps", "apps/", **options))
    config = site_config(capacity, Path(directory).absolute(), *executors)
    CAPACITIES[config] = capacity
    return config
