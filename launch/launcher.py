"""The life of a run: join Parsl's graph, add jobs and other tasks to it, leave nothing behind."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

import parsl
from parsl.dataflow.errors import PropagatedException
from parsl.errors import NoDataFlowKernelError

from launch import configs
from launch.capacity import Capacity
from launch.executor import JobExecutor
from launch.job import Event, Job, JobStopped, LaunchError, Signalled
from launch.process.guardian import GRACE, OWNER
from launch.retries import RESOURCE, Attempts, RetryHandler
from site_configs import Site

T = TypeVar("T")

_active: list["Launcher"] = []
_attaching = threading.RLock()


def _loaded() -> parsl.DataFlowKernel | None:
    with suppress(NoDataFlowKernelError):
        return parsl.dfk()
    return None


def _interrupt(signum: int, frame: object) -> None:
    raise Signalled(signum)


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
        config: parsl.Config | None = None,
        on_event: Callable[[Event], None] | None = None,
    ) -> None:
        self.capacity = site if isinstance(site, Capacity) else Capacity(site)
        self.directory = Path(directory).absolute()
        self._config, self._on_event, self._unfinished = config, on_event, set[Future[Any]]()

    def __enter__(self) -> Self:
        site, kernel, before = self.capacity.site, _loaded(), multiprocessing.active_children()
        given = bool(self._config or site.parsl_config)
        threads = configs.AppThreads(max_threads=self.capacity.cores() + configs.SPARE_THREADS)
        with ExitStack() as exits:
            for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
                # One that the user handles or ignores, as `nohup` does HUP, is left alone.
                if signal.getsignal(number) == signal.SIG_DFL:
                    with suppress(ValueError):  # not the main thread
                        exits.callback(signal.signal, number, signal.signal(number, _interrupt))
            try:
                unwatched = site.monitoring and not (kernel and kernel.config.monitoring)
                if not kernel or unwatched or (given and kernel.config is not self._config):
                    logs = self.directory / "parsl"
                    config = self._config or configs.site_config(self.capacity, logs, threads)
                    kernel = parsl.DataFlowKernel(config) if kernel else parsl.load(config)
                    exits.callback(kernel.cleanup)
                self._attach(kernel, kernel.config.executors if given else None)
            except OSError as error:
                raise LaunchError(f"cannot start a run in {self.directory}: {error}") from error
            # Parsl can pass a failure on only until it is cleaned up.
            exits.callback(lambda: wait(self._unfinished.copy(), GRACE))
            exits.callback(self._executor.shutdown)
            if threads in kernel.config.executors:
                exits.callback(threads.stopped.set_result, None)
                # The processes that apps start inherit this, and so end with the run.
                exits.callback(os.environ.update, {OWNER: os.environ.get(OWNER, "")})
                os.environ[OWNER] = f"{self._executor.cleanup.owner}apps/"
            # The processes of Parsl's monitoring would outlive a driver that is killed.
            self._executor.cleanup.adopt(set(multiprocessing.active_children()) - set(before))
            self._exits = exits.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        with self._exits:
            while kind is None and (self._executor.unfinished or self._unfinished):
                wait(self._unfinished.copy())
                time.sleep(0.005)

    def _attach(self, kernel: parsl.DataFlowKernel, hosts: Sequence[Any] | None) -> None:
        config, self._kernel, self._apps = kernel.config, kernel, dict[Any, Any]()
        with _attaching:
            label = f"quenched-jobs-{len(kernel.executors)}"
            self._executor = JobExecutor(
                self.capacity, self.directory, config.executors[0], hosts, self._on_event, label
            )
            kernel.add_executors([self._executor])
            if not isinstance(config.retry_handler, RetryHandler):
                config.retry_handler = RetryHandler(config.retry_handler, config.retries)
            _active[:] = [*(old for old in _active if not old._executor.cleanup.stopping), self]

    def submit(
        self, job: Job, after: Sequence[Future[Any]] = (), then: Callable[..., Any] | None = None
    ) -> Future[Any]:
        """A task that runs the job once those `after` have succeeded, and retries it.

        It gives the job's Result or what `then` makes of that, or fails with JobFailed,
        JobStopped, another LaunchError or a DependencyError.
        """
        resources = {RESOURCE: Attempts(job, self.capacity.site, self._executor.emit)}
        app = self._app(job.name, _attempt)
        return self._track(app(then, *after, parsl_resource_specification=resources))

    def join(self, name: str, function: Callable[..., Future[T]], *needs: Any) -> Future[T]:
        """A task that calls `function` with the values of `needs`, and ends as its future does."""
        return self._track(self._app(name, _call)(self._executor.cleanup, function, *needs))

    def _app(self, name: str, body: Callable[..., Any]) -> Any:
        """Making an app costs as much as calling it, so only monitoring gets one for each name."""
        key = (name if self._kernel.config.monitoring else body.__name__, body)
        if key not in self._apps:
            named: Any = partial(body)
            vars(named).update({"__name__": key[0], RESOURCE: True})
            job_app = partial(parsl.python_app, executors=[self._executor.label])
            self._apps[key] = (parsl.join_app if body is _call else job_app)(named, self._kernel)
        return self._apps[key]

    def _track(self, future: Future[T]) -> Future[T]:
        self._unfinished.add(future)
        future.add_done_callback(self._forget)
        return future

    def _forget(self, future: Future[Any]) -> None:
        # Parsl takes the repr of each error. With those of all dependencies among its arguments,
        # that would grow exponentially down a graph, and hang a long chain in a RecursionError.
        if isinstance(error := future.exception(), PropagatedException):
            error.args = ([], error.task_id)
        self._unfinished.discard(future)


def _attempt(then: Any, *after: Any, run: Any, **keywords: Any) -> Any:
    result = keywords["parsl_resource_specification"][RESOURCE].attempt(run)
    return then(result) if then else result


def _call(run: Any, function: Callable[..., T], *values: Any) -> T:
    if run.stopping:  # an app has outlived the run, whose files may be another's by now
        raise JobStopped("the run was stopped")
    return function(*values)


def current() -> Launcher:
    """The Launcher that is open, or else one that lives as long as the Parsl that is loaded."""
    with _attaching:
        if alive := [launcher for launcher in _active if not launcher._executor.cleanup.stopping]:
            return alive[-1]
        if not (kernel := _loaded()):
            raise LaunchError("Parsl is not loaded: call parsl.load(launch.parsl_config(SITE))")
        capacity = configs.CAPACITIES.get(kernel.config)
        # A thread pool would be shut down before our executor, and wait for its jobs to end.
        hosts = [e for e in kernel.config.executors if not isinstance(e, parsl.ThreadPoolExecutor)]
        launcher = Launcher(capacity or "local", Path(kernel.run_dir) / "quenched")
        launcher._attach(kernel, None if capacity and not capacity.site.parsl_config else hosts)
        return launcher
