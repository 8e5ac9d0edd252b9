"""A block that SLURM grants: a Parsl pilot job, whose worker starts our tasks as job steps.

Each block has a HighThroughputExecutor of its own, because Parsl cannot send a task to a chosen
block, and packing needs just that.
"""

import math
import queue
import secrets
import shutil
import threading
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

from parsl.executors.high_throughput.errors import ManagerLost, WorkerLost

from launch.job import LaunchError
from launch.process import causes, guardian
from launch.process.step import Outcome, Step, exchange, in_thread
from launch.scheduling.pool import Block, Pool
from launch.slurm import commands, nodes
from launch.slurm.provider import BatchProvider, block_executor
from site_configs import Kind
from site_configs.units import show_duration

_PATIENCE = 0.25
"""How long the worker waits for a step to end, and so the longest that a new step is held up."""
_COMPLETING = 180
"""How long to wait for SLURM to end a job's processes. A dead node can keep it for hours."""


class _Over(Exception):
    """The block has ended, for a reason that need not affect the next one."""


class PilotBlock(Block):
    """Lives in a thread of its own, from sbatch until SLURM has ended its last process."""

    submitted = True

    def __init__(self, pool: Pool) -> None:
        super().__init__(self._run)
        self._pool, self._site, self._shape, run = pool, pool.site, pool.shape, pool.cleanup
        label = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
        self._folder, self._owner = run.directory / "blocks" / label, f"{run.owner}{label}/"
        self._provider = BatchProvider(pool.site, pool.shape, run.owner)
        self._executor = block_executor(pool.site, self._provider, label, self._owner, workers=1)
        self._executor.run_dir, self._executor.run_id = str(self._folder.parent), run.job_name
        self._provider.script_dir = str(self._folder)
        self._outbox: queue.SimpleQueue[Step] = queue.SimpleQueue()
        self._outcomes: dict[str, Future[Any]] = {}
        self._wake, self._closing = threading.Event(), threading.Event()
        self._interchange: list[Any] = []
        self._calling, self._reason = in_thread(self._executor.start), "None"
        self._life = in_thread(self._live)

    def _run(self, step: Step, kind: Kind) -> Outcome:
        outcome = self._outcomes[step.owner] = Future()
        self._outbox.put(step)
        self._wake.set()
        wait([outcome, self._life], return_when="FIRST_COMPLETED")
        return outcome.result() if outcome.done() else Outcome("interrupted", str(self.ended))

    def close(self) -> None:
        self._closing.set()
        self._wake.set()

    def join(self) -> None:
        wait([self._life], _COMPLETING + 60)

    def _live(self) -> None:
        try:
            self._open()
            self._relay()
        except Exception as error:
            known = isinstance(error, _Over | LaunchError)
            ended = error if known else LaunchError(f"the block in {self._folder} failed: {error}")
        self.occupancy = None
        try:
            self._give_back()
        finally:
            self.ended = ended
            self._pool.changed.set()

    def _open(self) -> None:
        self._await(self._calling)
        command = self._executor.launch_cmd.replace("{block_id}", "0")
        try:
            job = self.slurm_job = self._provider.submit(command, 1, self._pool.cleanup.job_name)
        except commands.SlurmUnreachable as error:
            self._closing.wait(self._site.poll_time)
            raise _Over(str(error)) from None
        self._exchange([], 0)
        while (info := self._provider.info(job)).state == "UNKNOWN" and not self._closing.wait(5):
            pass
        if info.state != "RUNNING":
            raise _Over(f"SLURM job {job} ended as {info.state}")
        hosts = [(host, self._shape.node) for host in commands.hostnames(info.nodes)]
        self.open(hosts, info.seconds_left - self._shape.margin)
        left = show_duration(min(info.seconds_left, self._shape.resources.walltime))
        self._pool.notice(f"SLURM job {job} runs on {info.nodes}, for up to {left}")

    def _relay(self) -> None:
        """Pass steps to the worker and outcomes back, until the block is closed or lost."""
        running, give_up, outcomes = 0, math.inf, dict[str, Outcome]()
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
            steps = [self._outbox.get() for _ in range(self._outbox.qsize())]
            outcomes = self._exchange(steps, _PATIENCE if running or steps else 0)
            running += len(steps) - len(outcomes)
            for owner in [owner for owner in outcomes if outcomes[owner].ending == "done"]:
                self._outcomes.pop(owner).set_result(outcomes[owner])
            if failed := outcomes.keys() & self._outcomes.keys():
                self._ask_slurm()  # they are not at fault if it has ended the block
            for owner in failed:
                self._outcomes.pop(owner).set_result(outcomes[owner])

    def _exchange(self, steps: list[Step], patience: float) -> dict[str, Outcome]:
        # From another thread, as Parsl waits for ever to reach an interchange that has died.
        self._calling = in_thread(self._executor.submit, exchange, {}, steps, patience)
        try:
            return self._await(self._await(self._calling))
        except (WorkerLost, ManagerLost):
            raise _Over(f"the worker of SLURM job {self.slurm_job} was lost") from None

    def _await(self, call: Future[Any]) -> Any:
        """SLURM is asked only when the answer is late, and ever less often, to spare it."""
        # Seconds are counted, not read off the clock, which also runs while we are suspended.
        waited, silent, ask_at, poll = 0, 0, 1.0, self._site.poll_time
        while not wait([call], timeout=1).done:
            waited, silent = waited + 1, silent + 1
            if self._closing.is_set() and (waited > 1 or not self.opened):
                raise _Over("it was given back")
            alive = list(filter(guardian.alive, self._interchange))
            self._interchange = alive or guardian.owned_by(self._owner)
            if not self._interchange and (self.slurm_job or waited > 10):
                raise _Over("Parsl's interchange process was killed, or found no free port")
            if self.slurm_job and waited > ask_at:
                silent = silent if self._ask_slurm() == "RUNNING" else 0
                ask_at = waited + min(poll, waited / 4)
            if silent > (max(40, 4 * poll) if self.opened else max(120, 20 * poll)):
                raise _Over(f"the worker does not answer (log: {self._provider.log})")
        return call.result()

    def _ask_slurm(self) -> str:
        """The job's state, if it can still be of use."""
        job = str(self.slurm_job)
        info = self._provider.info(job)
        if self.opened and not info.has_nodes:
            raise _Over(f"SLURM ended job {job}")
        if info.gone:
            raise self._why_it_failed(info.state)
        if info.state == "PENDING" and info.reason not in (self._reason, "None"):
            self._reason = info.reason
            with suppress(commands.SlurmUnreachable):
                nodes.check_wait(job, info, self._shape, self._provider.resources[job])
            self._pool.notice(f"SLURM job {job} waits in the queue ({info.reason})")
        return info.state

    def _why_it_failed(self, state: str) -> Exception:
        log, job = self._provider.log, f"SLURM job {self.slurm_job}"
        lines = causes.tail(log)
        killed = any("Killed" in line or "Terminated" in line for line in lines)
        if killed or state not in ("FAILED", "COMPLETED", "FORGOTTEN"):
            return _Over(f"{job} ended as {state}")
        words = causes.last_words(lines)
        if not log.exists():
            words = f"put {self._folder.parents[1]} on a file system that the nodes can write to"
        elif any("ConnectionError" in line for line in lines):
            words = (
                f"its node cannot reach the driver at {self._executor.address}: set interface "
                f"and ports in site {self._site.name} to those that are open to the nodes"
            )
        return LaunchError(f"{job} ended before it could take work: {words} (log: {log})")

    def _give_back(self) -> None:
        """Work is requeued only after this, so that no old rank still writes to its files."""
        deadline, pause, cancelled = time.monotonic() + _COMPLETING, 0.1, False
        while self.slurm_job and time.monotonic() < deadline:
            with suppress(LaunchError):
                cancelled = cancelled or all(self._provider.cancel([self.slurm_job]))
            if self._provider.info(self.slurm_job).gone:
                guardian.sweep(f"{self._pool.cleanup.owner}{self.slurm_job}/", grace=1)
                break
            time.sleep(pause := min(2 * pause, self._site.poll_time / 4))
        if wait([self._calling], timeout=5).done:  # or it still waits on one of Parsl's sockets
            wait([in_thread(self._executor.shutdown)], timeout=15)
        shutil.rmtree(self._executor.cert_dir or "", ignore_errors=True)
