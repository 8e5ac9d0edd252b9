"""The life of a run: join Parsl's graph, add jobs and other tasks to it, leave nothing behind."""

import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from launch import configs
from launch.capacity import Capacity
from launch.job import Event, Job, JobStopped, LaunchError, Result
from launch.process.guardian import GRACE
from launch.retries import RESOURCE, Attempts, RetryHandler
from launch.signals import signals_as_interrupts
from site_configs import Site

if TYPE_CHECKING:
    from parsl import Config, DataFlowKernel

T = TypeVar("T")

_active: list["Launcher"] = []
_attaching = threading.RLock()


def _loaded() -> "DataFlowKernel | None":
    import parsl
    from parsl.errors import NoDataFlowKernelError

    with suppress(NoDataFlowKernelError):
        return parsl.dfk()
    return None


class Launcher:
    """Runs jobs on a site as Parsl tasks, in the kernel that is loaded or else in its own.

    Leaving the `with` block waits for all jobs. Leaving it with an exception, which Ctrl-C, TERM
    and HUP raise, has them checkpoint and end. `directory` takes batch scripts and logs, and must
    be on a file system that the nodes share. With a Parsl `config`, jobs run on its executors, and
    the site only says how many may run at once and how ranks are started.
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
        self._unfinished: set[Future[Any]] = set()
        self._refusal: LaunchError | None = LaunchError("use the Launcher in a `with` block")

    def __enter__(self) -> Self:
        import parsl

        site, kernel = self.capacity.site, _loaded()
        given = bool(self._config or site.parsl_config)
        try:
            with ExitStack() as exits:
                exits.enter_context(signals_as_interrupts())
                before = set(multiprocessing.active_children())
                if not kernel or site.monitoring or (given and kernel.config is not self._config):
                    config = self._config or configs.site_config(
                        self.capacity, self.directory / "parsl"
                    )
                    kernel = parsl.DataFlowKernel(config) if kernel else parsl.load(config)
                    exits.callback(kernel.cleanup)
                self._attach(kernel, kernel.config.executors if given else None)
                exits.callback(self._close)
                # Those of Parsl's monitoring would outlive a driver that is killed.
                self._executor.cleanup.adopt(set(multiprocessing.active_children()) - before)
                self._exits = exits.pop_all()
        except OSError as error:
            raise LaunchError(f"cannot start a run in {self.directory}: {error}") from error
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        with self._exits:
            while kind is None and (self._executor.unfinished or self._unfinished):
                wait(self._unfinished.copy())
                time.sleep(0.005)

    def _attach(self, kernel: "DataFlowKernel", hosts: Sequence[Any] | None) -> None:
        from launch.executor import JobExecutor

        config, self._kernel = kernel.config, kernel
        with _attaching:
            label = f"quenched-jobs-{len(kernel.executors)}"
            self._executor = JobExecutor(
                label, self.capacity, self.directory, config.executors, hosts, self._on_event
            )
            kernel.add_executors([self._executor])
            if not isinstance(config.retry_handler, RetryHandler):
                config.retry_handler = RetryHandler(config.retry_handler, config.retries)
            self._refusal = None
            _active.append(self)

    def _close(self) -> None:
        self._refusal = JobStopped("the run was stopped")
        self._executor.shutdown()
        wait(self._unfinished.copy(), GRACE)  # Parsl cannot fail a task once it is cleaned up

    def submit(self, job: Job, after: Sequence[Future[Any]] = ()) -> Future[Result]:
        """A task that runs the job once those `after` have succeeded, and retries it.

        Its future fails with JobFailed, JobStopped, another LaunchError or a DependencyError.
        """
        from parsl import python_app

        def attempt(*_: Any, run: Any, parsl_resource_specification: dict[str, Attempts]) -> Result:
            return parsl_resource_specification[RESOURCE].attempt(run)

        if self._refusal:
            return _refused(self._refusal)
        attempt.__name__ = job.name  # as which Parsl's logs and monitoring show it
        app = python_app(attempt, self._kernel, executors=[self._executor.label])
        attempts = Attempts(job, self.capacity.site, self._executor.emit)
        return self._track(app(*after, parsl_resource_specification={RESOURCE: attempts}))

    def join(self, name: str, function: Callable[..., Future[T]], *needs: Any) -> Future[T]:
        """A task that calls `function` in the driver with the values of the futures in `needs`,
        and ends as the future which that returns."""
        from parsl import join_app

        def call(*values: Any) -> Future[T]:
            return function(*values)

        if self._refusal:
            return _refused(self._refusal)
        call.__name__ = name
        return self._track(join_app(call, self._kernel)(*needs))

    def _track(self, future: Future[T]) -> Future[T]:
        self._unfinished.add(future)
        future.add_done_callback(self._forget)
        return future

    def _forget(self, future: Future[Any]) -> None:
        from parsl.dataflow.errors import PropagatedException

        # Parsl takes the repr of each error. With those of all dependencies among its arguments,
        # that would grow exponentially down a graph, and hang a long chain in a RecursionError.
        if isinstance(error := future.exception(), PropagatedException):
            error.args = ([], error.task_id)
        self._unfinished.discard(future)


def _refused(error: LaunchError) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_exception(error)
    return future


def current() -> Launcher:
    """The Launcher that is open, or else one that lives as long as the Parsl that is loaded."""
    from parsl import ThreadPoolExecutor

    with _attaching:
        _active[:] = [launcher for launcher in _active if not launcher._executor.cleanup.stopping]
        if not _active:
            if not (kernel := _loaded()):
                raise LaunchError(
                    "Parsl is not loaded: call parsl.load(launch.parsl_config(SITE)) first"
                )
            capacity = configs.CAPACITIES.get(kernel.config)
            # A thread pool would be shut down before our executor, and wait for its jobs to end.
            hosts = [e for e in kernel.config.executors if not isinstance(e, ThreadPoolExecutor)]
            launcher = Launcher(capacity or "local", Path(kernel.run_dir) / "quenched")
            launcher._attach(kernel, None if capacity and not capacity.site.parsl_config else hosts)
        return _active[-1]
