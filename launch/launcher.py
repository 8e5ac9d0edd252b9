"""The life of a run: load Parsl, take jobs, and leave nothing behind."""

import logging
import os
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Self

from launch import configs
from launch.blocks import Block, Listener, ResidentBlock
from launch.capacity import Capacity, Shape
from launch.custody import Custody
from launch.job import Event, Job, JobStopped, LaunchError, Result
from launch.pool import Pool
from launch.signals import signals_as_interrupts
from launch.waiting import Task
from site_configs import Site

if TYPE_CHECKING:
    from parsl import Config, DataFlowKernel

_active: list["Launcher"] = []
_attaching = threading.Lock()


class Launcher:
    """Runs jobs on a site, as a context manager.

    Leaving the block waits for all jobs. Leaving it with an exception, which Ctrl-C, TERM and HUP
    raise, has them checkpoint and end. `directory` takes batch scripts and logs, and must be on
    a file system that the nodes share. With a Parsl `config`, jobs run on its executors, and the
    site only says how many may run at once and how ranks are started.
    """

    def __init__(
        self,
        site: Capacity | Site | str | os.PathLike[str],
        directory: str | os.PathLike[str],
        config: "Config | None" = None,
        on_event: Callable[[Event], None] | None = None,
    ) -> None:
        self.capacity = site if isinstance(site, Capacity) else Capacity(site)
        self.directory = Path(directory).absolute()
        self._config, self._on_event = config, on_event
        self._inbox: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._unfinished: dict[Future[Result], Job] = {}
        self._lock = threading.Lock()
        self._refusal: LaunchError | None = LaunchError("use the Launcher in a `with` block")
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        import parsl
        from parsl.errors import ConfigurationError

        site = self.capacity.site
        config = self._config or (site.parsl_config and configs.users_config(site.parsl_config))
        try:
            with ExitStack() as exits:
                exits.enter_context(signals_as_interrupts())
                loaded = config or configs.driver_config(self.capacity, self.directory / "parsl")
                try:
                    kernel = parsl.load(loaded)
                except ConfigurationError:  # the caller has loaded Parsl for work of their own
                    kernel = parsl.DataFlowKernel(loaded)
                exits.callback(kernel.cleanup)
                self._open(kernel, pilots=site.scheduler == "slurm" and not config)
                exits.callback(self._close)
                self._exits = exits.pop_all()
        except OSError as error:
            raise LaunchError(f"cannot start a run in {self.directory}: {error}") from error
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        with self._exits:
            while kind is None and self._unfinished and self._thread.is_alive():
                wait(list(self._unfinished))
                time.sleep(0.005)

    def _open(self, kernel: "DataFlowKernel", pilots: bool) -> None:
        site = self.capacity.site
        address = configs.driver_address(site) if pilots else ""
        self._custody = Custody(self.directory, slurm=pilots)

        def new_block(listener: Listener, shape: Shape) -> Block:
            if pilots:
                from launch.pilot import PilotBlock

                return PilotBlock(listener, site, shape, self._custody, address)
            if site.scheduler != "allocation":
                return ResidentBlock(listener, kernel, shape.nodes)
            left = shape.seconds - (time.monotonic() - self.capacity.measured)
            return ResidentBlock(listener, kernel, shape.nodes, left, os.environ["SLURM_JOB_ID"])

        self._pools = {
            name: Pool(
                self.capacity, shape, self._custody, new_block, pilots, self._inbox.put, self._emit
            )
            for name, shape in self.capacity.pools.items()
        }
        self._refusal = None
        self._thread = threading.Thread(target=self._serve, name="launcher", daemon=True)
        self._thread.start()
        _active.append(self)

    def submit(self, job: Job) -> Future[Result]:
        """Queue a job. Its future fails with JobFailed, JobStopped or another LaunchError."""
        future: Future[Result] = Future()
        future.set_running_or_notify_cancel()
        try:
            claim = self.capacity.claim(job)
        except LaunchError as error:
            future.set_exception(error)
            return future
        shape = self.capacity.shapes[job.kind]
        width = sum(room.width(shape.node) for room in claim.rooms)
        with self._lock:
            if self._refusal:
                future.set_exception(self._refusal)
                return future
            self._unfinished[future] = job
        future.add_done_callback(self._forget)
        self._inbox.put(partial(self._pools[shape.name].add, Task(job, claim, width, future)))
        return future

    def _forget(self, future: Future[Result]) -> None:
        """Only after the caller's own callbacks, which may submit the next job."""
        self._inbox.put(partial(self._unfinished.__delitem__, future))

    def _abandon(self, error: Callable[[Job], LaunchError]) -> None:
        for future, job in list(self._unfinished.items()):
            if not future.done():
                future.set_exception(error(job))

    def _emit(self, event: Event) -> None:
        try:
            if self._on_event:
                self._on_event(event)
        except Exception:  # a display that fails must not take the jobs with it
            logging.getLogger(__name__).exception("on_event failed")

    def _serve(self) -> None:
        try:
            while self._read_inbox():
                for pool in self._pools.values():
                    pool.advance()
        except Exception as error:
            failure = LaunchError(f"the launcher failed: {type(error).__name__}: {error}")
            failure.__cause__ = error
            self._refuse(failure)
            self._abandon(lambda job: failure)

    def _read_inbox(self) -> bool:
        """Act on all that has come in, so that jobs submitted together are packed together."""
        timeout = 0.5
        try:
            while action := self._inbox.get(timeout=timeout):
                action()
                timeout = 0
        except queue.Empty:
            return True
        return False

    def _refuse(self, error: LaunchError) -> None:
        with self._lock:
            self._refusal = self._refusal or error

    def _close(self) -> None:
        orderly = False
        try:
            _active.remove(self)
            self._refuse(JobStopped("the run was stopped"))
            self._inbox.put(None)
            self._thread.join()
            self._custody.stop_steps()
            blocks = [block for pool in self._pools.values() for block in pool.close()]
            orderly = all([block.join() for block in blocks])  # noqa: C419 (wait for every one)
        finally:
            self._abandon(lambda job: JobStopped(f"{job.name} was stopped before it finished"))
            self._custody.release(orderly)


def current() -> Launcher:
    """The Launcher that is open, or else one that lives as long as the Parsl that is loaded."""
    import parsl
    from parsl.errors import NoDataFlowKernelError

    with _attaching:
        if _active:
            return _active[-1]
        try:
            kernel = parsl.dfk()
        except NoDataFlowKernelError:
            raise LaunchError(
                "Parsl is not loaded: call parsl.load(launch.parsl_config(SITE)) first"
            ) from None
        capacity = configs.CAPACITIES.get(kernel.config)
        launcher = Launcher(capacity or "local", Path(kernel.run_dir) / "quenched")
        site = launcher.capacity.site
        launcher._open(kernel, pilots=site.scheduler == "slurm" and not site.parsl_config)
        cleanup = kernel.cleanup

        def close_first() -> None:
            if launcher in _active:
                launcher._close()
            cleanup()

        # Parsl has no hook for this, and its thread pool would wait for our steps to end.
        kernel.cleanup = close_first  # type: ignore[method-assign]
        return launcher
