"""A stage as tasks of Parsl's graph. Campaigns and `campaign.apps` both go this way."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from launch import Job, Result
from launch.launcher import Launcher

T = TypeVar("T")


def stage_task(
    launcher: Launcher,
    name: str,
    needs: Sequence[Any],
    begin: Callable[..., Sequence[Sequence[Any]]],
    end: Callable[[dict[Job, Result]], T],
    job_ended: Callable[[Job, Future[Any]], None] = lambda job, future: None,
) -> Future[T]:
    """The future of what `end` makes of the results of the stage's jobs.

    Once the futures among `needs` are done, `begin` gets their values and gives the jobs, in groups
    that follow one another. A future stands for a task that it has submitted itself.
    """
    futures: dict[Job, Future[Any]] = {}

    def start(*values: Any) -> Future[T]:
        groups, earlier = begin(*values), list[Future[Any]]()
        for group in groups:
            if group is groups[-1] and len(group) == 1 and isinstance(last := group[0], Job):
                # A last job ends the stage in its own task, which spares Parsl another.
                return submit(last, earlier, lambda result: conclude({last: result}))
            earlier = [submit(job, earlier) if isinstance(job, Job) else job for job in group]
        return launcher.join(f"{name} (end)", lambda *_: _done(conclude({})), *earlier)

    def submit(job: Job, after: list[Future[Any]], then: Any = None) -> Future[Any]:
        future = launcher.submit(job, after, then)
        future.add_done_callback(partial(job_ended, job))
        return future if then else futures.setdefault(job, future)

    def conclude(last: dict[Job, Result]) -> T:
        return end({job: future.result() for job, future in futures.items()} | last)

    return launcher.join(f"{name} (stage)", start, *needs)


def _done(value: T) -> Future[T]:
    future: Future[T] = Future()
    future.set_result(value)
    return future
