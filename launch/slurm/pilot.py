"""A block that SLURM grants: a Parsl pilot job, whose worker starts our tasks as job steps.

Each block has a HighThroughputExecutor of its own, because Parsl cannot send a task to a chosen
block, and packing needs just that.
"""

import itertools
import math
import queue
import shutil
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress

from parsl.executors.high_throughput.errors import ManagerLost, WorkerLost

from launch.job import LaunchError
from launch.process import causes, guardian
from launch.process.cleanup import Cleanup
from launch.process.step import Outcome, Step
from launch.scheduling.blocks import Block, in_thread
from launch.sizes import BlockShape
from launch.slurm import commands, nodes
from launch.slurm.provider import BatchProvider, block_executor
from launch.slurm.worker import exchange
from site_configs import Kind, Site
from site_configs.units import show_duration

_PATIENCE = 0.25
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
        self, site: Site, shape: BlockShape, cleanup: Cleanup, tell: Callable[[str], None]
    ) -> None:
        self._site, self._shape, self._cleanup, self._tell = site, shape, cleanup, tell
        label = f"{time.strftime('%Y%m%d-%H%M%S')}-{cleanup.owner[:4]}-{next(_numbers)}"
        self._folder, self._owner = cleanup.directory / "blocks" / label, f"{cleanup.owner}{label}/"
        self._provider = BatchProvider(site, shape, cleanup.owner)
        self._executor = block_executor(
            site, self._provider, label, self._owner, max_workers_per_node=1
        )
        self._executor.run_dir, self._executor.run_id = str(self._folder.parent), cleanup.job_name
        self._provider.script_dir = str(self._folder)
        self._outbox: queue.SimpleQueue[Step] = queue.SimpleQueue()
        self._outcomes: dict[str, Future[Outcome]] = {}
        self._wake, self._closing = threading.Event(), threading.Event()
        self._sending: Future[Future[dict[str, Outcome]]] | None = None
        self._life = in_thread(self._live)
        self._life.add_done_callback(lambda _: tell(""))

    def run(self, step: Step, kind: Kind) -> Outcome:
        outcome = self._outcomes[step.owner] = Future()
        self._outbox.put(step)
        self._wake.set()
        wait([outcome, self._life], return_when="FIRST_COMPLETED")  # type: ignore[arg-type]
        del self._outcomes[step.owner]
        return outcome.result() if outcome.done() else Outcome("interrupted", str(self.ended))

    def close(self) -> None:
        self._closing.set()
        self._wake.set()

    def join(self) -> None:
        wait([self._life], _COMPLETING + 60)

    def _live(self) -> None:
        try:
            self._submit()
            self._await_worker()
            self._relay()
        except (_Over, LaunchError) as error:
            ended: Exception = error
        except Exception as error:
            ended = LaunchError(f"cannot run a block in {self._folder}: {error}")
        self.occupancy = None
        try:
            self._give_back()
        finally:
            self.ended = ended

    def _submit(self) -> None:
        started = in_thread(self._executor.start)
        self._interchange, seen = [], time.monotonic()
        while not wait([started], timeout=0.5).done:
            # Parsl would wait for two minutes to hear from an interchange that has died.
            if guardian.owned_by(self._owner):
                seen = time.monotonic()
            elif time.monotonic() - seen > 10:
                raise _Over("Parsl's interchange process ended at its start: are the ports free?")
        started.result()
        self._interchange = guardian.owned_by(self._owner)
        self._check()
        command = self._executor.launch_cmd.replace("{block_id}", "0")
        try:
            self.slurm_job = self._provider.submit(command, 1, self._cleanup.job_name)
        except commands.SlurmUnreachable as error:
            self._closing.wait(self._site.poll_time)
            raise _Over(str(error)) from None

    def _info(self) -> commands.JobInfo:
        return self._provider.info(str(self.slurm_job))

    def _check(self, needed: bool = False) -> None:
        if self._closing.is_set() and not needed:
            raise _Over("it was given back")
        if not any(map(guardian.alive, self._interchange)):
            raise _Over("Parsl's interchange process was killed")

    def _call(self, steps: list[Step], patience: float) -> Future[dict[str, Outcome]]:
        """From another thread, as Parsl waits for ever if its interchange has just died."""
        self._check(needed=True)
        self._sending = in_thread(lambda: self._executor.submit(exchange, {}, steps, patience))
        while not wait([self._sending], timeout=1).done:
            self._check()
        return self._sending.result()

    def _await_worker(self) -> None:
        greeting, poll = self._call([], 0), self._site.poll_time
        submitted = asked = queued = time.monotonic()
        said = "None"
        while not wait([greeting], timeout=0.2).done:
            self._check()
            now = time.monotonic()
            if now - asked < min(poll, max(1, (now - submitted) / 4)):
                continue
            asked, info = now, self._info()
            if info.gone:
                self._never_started(info)
            if info.state != "RUNNING":
                queued = now
            elif now - queued > max(120, 20 * poll):
                raise _Over(f"its worker never answered (log: {self._provider.log})")
            if info.state == "PENDING" and info.reason not in (said, "None"):
                said = info.reason
                with suppress(commands.SlurmUnreachable):
                    if nodes.never_starts(info, self._shape, *self._provider.clusters.values()):
                        raise LaunchError(
                            f"SLURM would never start job {self.slurm_job} ({said}): check the "
                            "site's partition, account, qos, walltime, and nodes and their size"
                        )
                self._tell(f"SLURM job {self.slurm_job} waits in the queue ({said})")
        self._answer(greeting)
        while (info := self._info()).state == "UNKNOWN" and not self._closing.wait(5):
            pass
        if info.state != "RUNNING":
            raise _Over(f"SLURM job {self.slurm_job} ended as {info.state}")
        hosts = [(host, self._shape.node) for host in commands.hostnames(info.nodes)]
        self.open(hosts, info.seconds_left - self._shape.margin)
        left = show_duration(min(info.seconds_left, self._shape.resources.walltime))
        self._tell(f"SLURM job {self.slurm_job} runs on {info.nodes}, for up to {left}")

    def _never_started(self, info: commands.JobInfo) -> None:
        log = self._provider.log
        lines = causes.tail(log)
        killed = any("Killed" in line or "Terminated" in line for line in lines)
        if killed or info.state not in ("FAILED", "COMPLETED", "FORGOTTEN"):
            raise _Over(f"SLURM job {self.slurm_job} ended as {info.state}")
        words = causes.last_words(lines)
        if not log.exists():
            words = f"put {self._cleanup.directory} on a file system that the nodes can write to"
        elif any("ConnectionError" in line for line in lines):
            words = (
                f"its node cannot reach the driver at {self._executor.address}: set interface "
                f"and ports in site {self._site.name} to those that are open to the nodes"
            )
        raise LaunchError(
            f"SLURM job {self.slurm_job} ended before it could take work: {words} (log: {log})"
        )

    def _relay(self) -> None:
        """Pass steps to the worker and outcomes back, until the block is closed or lost."""
        running, give_up = 0, math.inf
        outcomes: dict[str, Outcome] = {}
        while True:
            # The pool answers an outcome with new steps, and those should not miss this call.
            self._wake.wait(0.05 if outcomes else 0 if running else 2)
            if self._closing.is_set():
                give_up = min(give_up, time.monotonic() + guardian.GRACE + 3)
                self._check(needed=running > 0 and time.monotonic() < give_up)
            elif not self._outbox.empty():
                time.sleep(0.01)  # the rest of a burst
            self._wake.clear()
            steps = [self._outbox.get() for _ in range(self._outbox.qsize())]
            running += len(steps)
            outcomes = self._answer(self._call(steps, _PATIENCE if running else 0))
            running -= len(outcomes)
            done = [owner for owner, outcome in outcomes.items() if outcome.ending == "done"]
            lost = len(done) < len(outcomes) and not self._info().has_nodes
            for owner in done if lost else outcomes:
                self._outcomes[owner].set_result(outcomes[owner])
            if lost:
                raise _Over(f"SLURM ended job {self.slurm_job}")

    def _answer(self, call: Future[dict[str, Outcome]]) -> dict[str, Outcome]:
        """SLURM is asked only when the worker is late, which spares its controller."""
        # Seconds are counted, not read off the clock, which also runs while we are suspended.
        late, ask_at, poll = 0, 1.0, self._site.poll_time
        while not wait([call], timeout=1).done:
            self._check(needed=not late)
            late += 1
            if late > ask_at:
                if not (info := self._info()).has_nodes:
                    raise _Over(f"SLURM ended job {self.slurm_job}")
                late = late if info.state == "RUNNING" else 0
                ask_at = late + min(poll, late or poll)
            if late > max(40, 4 * poll):
                raise _Over(f"the worker of SLURM job {self.slurm_job} stopped answering")
        if isinstance(error := call.exception(), WorkerLost | ManagerLost):
            raise _Over(f"the worker of SLURM job {self.slurm_job} was lost")
        if error:
            text = " ".join(str(error).split())
            raise LaunchError(f"the worker of SLURM job {self.slurm_job} does not work: {text}")
        return call.result()

    def _give_back(self) -> None:
        """Work is requeued only after this, so that no old rank still writes to its files."""
        deadline, pause, cancelled = time.monotonic() + _COMPLETING, 0.1, False
        while self.slurm_job and time.monotonic() < deadline:
            with suppress(LaunchError):
                cancelled = cancelled or all(self._provider.cancel([self.slurm_job]))
            if self._info().gone:
                guardian.sweep(f"{self._cleanup.owner}{self.slurm_job}/", grace=1)
                break
            time.sleep(pause := min(2 * pause, self._site.poll_time / 4))
        shutil.rmtree(self._executor.cert_dir or "", ignore_errors=True)
        # Parsl's sockets must not be closed while another thread waits on one.
        if self._interchange and (not self._sending or self._sending.done()):
            wait([in_thread(self._executor.shutdown)], timeout=15)
