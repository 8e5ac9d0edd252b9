"""A block that SLURM grants: a Parsl pilot job, whose worker starts our tasks as job steps."""

import itertools
import queue
import shutil
import threading
import time
from concurrent.futures import Future, wait
from contextlib import suppress

import zmq

from launch import causes, guardian, slurm
from launch.blocks import Block, Listener
from launch.capacity import Shape
from launch.custody import Custody
from launch.job import LaunchError
from launch.provider import BatchProvider, pilot_executor
from launch.step import Outcome, Step
from launch.worker import exchange
from site_configs import Kind, Site
from site_configs.units import show_duration

# sbatch accepts such jobs, and they would wait for ever.
_HOPELESS = (
    "PartitionTimeLimit",
    "PartitionNodeLimit",
    "PartitionConfig",
    "BadConstraints",
    "InvalidAccount",
    "InvalidQOS",
    "AccountNotAllowed",
    "QOSNotAllowed",
)
_PASSING = ("Socket timed out", "Unable to contact slurm controller", "temporarily unavailable")
_PATIENCE = 0.5
"""How long the worker waits for a step to end, and so the longest that a new step is held up."""
_COMPLETING = 180
"""How long to wait for SLURM to end a job's processes. A dead node can keep it for hours."""

_numbers = itertools.count(1)


class _Over(Exception):
    """The block has ended, for a reason that need not affect the next one."""


class PilotBlock(Block):
    """Lives in a thread of its own, from sbatch until SLURM has ended its last process."""

    set_up = True

    def __init__(
        self, listener: Listener, site: Site, shape: Shape, custody: Custody, address: str
    ) -> None:
        self._listener, self._site, self._shape, self._custody = listener, site, shape, custody
        self._provider = BatchProvider(site, shape, custody.owner, custody.job_name)
        label = f"{time.strftime('%Y%m%d-%H%M%S')}-{custody.owner[:4]}-{next(_numbers)}"
        self._executor = pilot_executor(self._provider, label, address, custody.owner)
        self._executor.run_dir = str(custody.directory / "blocks")
        self._executor.run_id = custody.job_name
        self._outbox: queue.SimpleQueue[tuple[int, Step]] = queue.SimpleQueue()
        self._wake, self._closing = threading.Event(), threading.Event()
        self._gone = False
        self._thread = threading.Thread(target=self._live, name=label, daemon=True)
        self._thread.start()

    def start(self, number: int, step: Step, kind: Kind) -> None:
        self._outbox.put((number, step))
        self._wake.set()

    def close(self) -> None:
        self._closing.set()
        self._wake.set()

    def join(self) -> bool:
        self._thread.join(_COMPLETING + 60)
        return self._gone

    def _live(self) -> None:
        cause, error = "", None
        try:
            self._submit()
            self._await_worker()
            self._relay()
        except _Over as over:
            cause = str(over)
        except LaunchError as failure:
            error = failure
        except Exception as failure:
            error = LaunchError(f"cannot run a block in {self._custody.directory}: {failure}")
        try:
            self._give_back()
        finally:
            self._listener.ended(self, cause or str(error), error)

    def _submit(self) -> None:
        try:
            self._executor.start()
        except Exception:
            if self._executor.interchange_proc:
                self._check_interchange()
            raise
        # With its interchange gone, Parsl would wait for ever to send a task, or to close.
        self._executor.outgoing_q.zmq_socket.setsockopt(zmq.SNDTIMEO, 10_000)
        self._executor.outgoing_q.zmq_socket.setsockopt(zmq.LINGER, 0)
        if self._closing.is_set():
            raise _Over("it was not needed")
        blocks = self._executor.scale_out_facade(1)
        if not blocks:
            (status,) = self._executor.status_facade.values()
            error = self._provider.error or LaunchError(status.message)
            if any(words in str(error) for words in _PASSING):
                self._closing.wait(self._site.poll_time)
                raise _Over(str(error))
            raise error
        self.slurm_job = self._executor.blocks_to_job_id[blocks[0]]

    def _info(self) -> slurm.JobInfo:
        assert self.slurm_job
        try:
            return slurm.job_info(self.slurm_job)
        except LaunchError as error:  # a controller that restarts leaves its jobs running
            return slurm.JobInfo("UNKNOWN", reason=str(error))

    def _call(self, steps: dict[int, Step], patience: float) -> Future[dict[int, Outcome]]:
        try:
            return self._executor.submit(exchange, {}, steps, patience)
        except zmq.Again:
            raise _Over("Parsl's interchange process does not answer") from None

    def _await_worker(self) -> None:
        greeting = self._call({}, 0)
        submitted = asked = queued = time.monotonic()
        said = ""
        while not wait([greeting], timeout=0.2).done:
            if self._closing.is_set():
                raise _Over("it was not needed")
            self._check_interchange()
            now = time.monotonic()
            if now - asked < min(self._site.poll_time, max(1, (now - submitted) / 4)):
                continue
            asked, info = now, self._info()
            if info.gone:
                self._never_started(info)
            if info.state != "RUNNING":
                queued = now
            elif now - queued > max(120, 20 * self._site.poll_time):
                raise _Over(f"its worker never answered (log: {self._provider.log})")
            if info.state == "PENDING" and (info.reason in _HOPELESS or "PerJob" in info.reason):
                raise LaunchError(
                    f"SLURM would never start job {self.slurm_job} ({info.reason}): check the "
                    "site's partition, account, qos, walltime, and nodes and their size"
                )
            if info.state == "PENDING" and info.reason not in (said, "None"):
                said = info.reason
                self._listener.notice(f"SLURM job {self.slurm_job} waits in the queue ({said})")
        if error := greeting.exception():
            self._lost(error)
        self._open()

    def _lost(self, error: BaseException) -> None:
        text = " ".join(str(error).split())
        if type(error).__name__ in ("WorkerLost", "ManagerLost"):
            raise _Over(f"the worker of SLURM job {self.slurm_job} was lost")
        raise LaunchError(f"the worker of SLURM job {self.slurm_job} does not work: {text}")

    def _check_interchange(self) -> None:
        if self._executor.interchange_proc.poll() is not None:
            raise _Over("Parsl's interchange process was killed")

    def _never_started(self, info: slurm.JobInfo) -> None:
        lines = causes.tail(self._provider.log)
        killed = any("Killed" in line or "Terminated" in line for line in lines)
        if killed or info.state not in ("FAILED", "COMPLETED", "FORGOTTEN"):
            raise _Over(f"SLURM job {self.slurm_job} ended as {info.state}")
        words = causes.last_words(lines)
        if not self._provider.log.exists():
            words = f"put {self._custody.directory} on a file system that the nodes can write to"
        elif any("ConnectionError" in line for line in lines):
            words = (
                f"its node cannot reach the driver at {self._executor.address}: "
                f"set interface in site {self._site.name} to a network that the nodes are on"
            )
        raise LaunchError(
            f"SLURM job {self.slurm_job} ended before it could take work: {words} "
            f"(log: {self._provider.log})"
        )

    def _open(self) -> None:
        while (info := self._info()).state == "UNKNOWN" and not self._closing.wait(5):
            pass
        if info.state != "RUNNING":
            raise _Over(f"SLURM job {self.slurm_job} ended as {info.state}")
        hosts = slurm.hostnames(info.nodes)
        self._listener.notice(
            f"SLURM job {self.slurm_job} runs on {info.nodes}, "
            f"for up to {show_duration(min(info.seconds_left, self._shape.resources.walltime))}"
        )
        nodes = [(host, self._shape.node) for host in hosts]
        self._listener.opened(self, nodes, info.seconds_left - self._shape.margin)

    def _relay(self) -> None:
        """Pass steps to the worker and outcomes back, until the block is closed or lost."""
        running = 0
        give_up = float("inf")
        outcomes: dict[int, Outcome] = {}
        while True:
            # The pool answers an outcome with new steps, and those should not miss this call.
            self._wake.wait(0.05 if outcomes else 0 if running else 2)
            if self._closing.is_set():
                give_up = min(give_up, time.monotonic() + guardian.GRACE + 3)
                if not running or time.monotonic() > give_up:
                    raise _Over("it was given back")
            elif not self._outbox.empty():
                time.sleep(0.01)  # the rest of a burst
            self._wake.clear()
            steps = dict(self._outbox.get() for _ in range(self._outbox.qsize()))
            running += len(steps)
            outcomes = self._answer(self._call(steps, _PATIENCE if running else 0))
            running -= len(outcomes)
            try:
                # Before the pool hears of it, or it would put the job back into this block.
                if any(outcome.ending == "interrupted" for outcome in outcomes.values()):
                    self._check_job()
            except _Over:
                outcomes = {n: it for n, it in outcomes.items() if it.ending != "interrupted"}
                raise
            finally:
                for number, outcome in outcomes.items():
                    self._listener.finished(self, number, outcome)

    def _check_job(self) -> str:
        state = self._info().state
        if state not in ("RUNNING", "SUSPENDED", "STOPPED", "UNKNOWN"):
            raise _Over(f"SLURM ended job {self.slurm_job}")
        return state

    def _answer(self, call: Future[dict[int, Outcome]]) -> dict[int, Outcome]:
        """SLURM is asked only when the worker is late, which spares its controller."""
        # Seconds are counted, not read off the clock, which also runs while we are suspended.
        late, ask_at, poll = 0, 1.0, self._site.poll_time
        while not wait([call], timeout=1).done:
            if self._closing.is_set() and late:
                raise _Over("it was given back")
            self._check_interchange()
            late += 1
            if late > ask_at:
                if self._check_job() != "RUNNING":
                    late = 0
                ask_at = late + min(poll, late or poll)
            if late > max(40, 4 * poll):
                raise _Over(f"the worker of SLURM job {self.slurm_job} stopped answering")
        if error := call.exception():
            self._lost(error)
        return call.result()

    def _give_back(self) -> None:
        """Work is requeued only after this, so that no old rank still writes to its files."""
        deadline, pause = time.monotonic() + _COMPLETING, 0.1
        cancelled = False
        while self.slurm_job and time.monotonic() < deadline:
            if not cancelled:
                with suppress(LaunchError):
                    cancelled = all(self._provider.cancel([self.slurm_job]))
            if self._info().gone:
                break
            time.sleep(pause := min(2 * pause, self._site.poll_time / 4))
        self._gone = time.monotonic() < deadline
        if self.slurm_job:
            guardian.sweep(f"{self._custody.owner}{self.slurm_job}/", grace=1)
        self._executor.shutdown()
        if self._executor.cert_dir:
            shutil.rmtree(self._executor.cert_dir, ignore_errors=True)
