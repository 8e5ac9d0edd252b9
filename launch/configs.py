"""Parsl configurations: a site's, and a user's own."""

import os
import runpy
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from parsl import Config, MonitoringHub, ThreadPoolExecutor

from launch import machine
from launch.capacity import Capacity
from launch.job import JobStopped, LaunchError
from launch.process.step import in_thread
from launch.slurm.provider import BatchProvider, block_executor
from site_configs import Site

SPARE_THREADS = 32  # beyond one for each core, since apps often just wait
CAPACITIES: WeakKeyDictionary[Config, Capacity] = WeakKeyDictionary()
"""The site behind each Config that `parsl_config` has handed out."""


class AppThreads(ThreadPoolExecutor):
    """Runs a campaign's apps in the driver, and gives them up once `stopped` is done."""

    def start(self) -> None:
        super().start()
        self.stopped = Future[None]()

    def submit(self, func: Any, resource_specification: Any, *args: Any, **kwargs: Any) -> Any:
        return super().submit(self._call, resource_specification, partial(func, *args, **kwargs))

    def _call(self, app: Callable[[], Any]) -> Any:
        if not self.stopped.done():
            wait([task := in_thread(app), self.stopped], return_when="FIRST_COMPLETED")
        if self.stopped.done():
            raise JobStopped("the run was stopped")
        return task.result()


def site_config(capacity: Capacity, directory: Path, executor: Any) -> Config:
    """The site's own `parsl_config`, or else a Config of this executor."""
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
        executors=[executor],
        run_dir=str(directory),
        strategy="none" if isinstance(executor, ThreadPoolExecutor) else "simple",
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
    capacity = Capacity(site)
    executor: Any = ThreadPoolExecutor(max_threads=capacity.cores() + SPARE_THREADS)
    if capacity.site.scheduler == "slurm" and not capacity.site.parsl_config:
        shape = capacity.shapes["solver"]
        resources = shape.resources.model_copy(update={"nodes_per_block": 1})
        shape = replace(shape, resources=resources, nodes=shape.nodes[:1])
        provider = BatchProvider(capacity.site, shape, "apps/")
        workers, drain = shape.node.cores, round(shape.seconds)
        executor = block_executor(capacity.site, provider, "apps", "apps/", workers, drain)
    config = site_config(capacity, Path(directory).absolute(), executor)
    CAPACITIES[config] = capacity
    return config
