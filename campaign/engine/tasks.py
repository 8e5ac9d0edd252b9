"""A stage as tasks of Parsl's graph. Campaigns and `campaign.apps` both go this way."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

from launch import Job
from launch.launcher import Launcher

T = TypeVar("T")


def stage_task(
    launcher: Launcher,
    name: str,
    needs: Sequence[Any],
    begin: Callable[..., Iterable[Sequence[Job | Future[Any]]]],
    end: Callable[[], T],
    watch: Callable[[Job, Future[Any]], None] = lambda job, future: None,
) -> Future[T]:
    """The future of what `end` gives after all jobs have succeeded.

    Once the futures among `needs` are done, `begin` gets their values and gives the jobs, in groups
    that follow one another. A future stands for a task that it has submitted itself.
    """

    def start(*values: Any) -> Future[T]:
        earlier: list[Future[Any]] = []
        for group in begin(*values):
            earlier = [submit(job, earlier) if isinstance(job, Job) else job for job in group]
        return launcher.join(f"{name} (end)", conclude, *earlier)

    def submit(job: Job, after: Sequence[Future[Any]]) -> Future[Any]:
        watch(job, future := launcher.submit(job, after))
        return future

    def conclude(*_: Any) -> Future[T]:
        result: Future[T] = Future()
        result.set_result(end())
        return result

    return launcher.join(f"{name} (stage)", start, *needs)
