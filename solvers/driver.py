"""The one driver: deals instances to ranks, calls a method, and keeps the labels."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias, overload

import numpy as np
from threadpoolctl import threadpool_limits

from solvers import dealing, labelling
from solvers.datasets.blocks import BLOCK_BYTES, RowSet, runs
from solvers.datasets.columns import Status, blank_rows
from solvers.datasets.header import Header
from solvers.datasets.instances import Instances, Source, given_instances
from solvers.datasets.reader import Dataset
from solvers.datasets.resuming import pending_rows
from solvers.datasets.writer import check_parallel, writing
from solvers.method import Batch, Labels, Method, Solver
from solvers.methods import check_system, choose
from solvers.runtime.errors import NotConverged, QuenchedError
from solvers.runtime.files import locked
from solvers.runtime.memory import describe
from solvers.runtime.mpi import Comm, aborting, on_root, together, world
from solvers.runtime.progress import Progress, heartbeat
from solvers.runtime.signals import Interrupted, stop_requested
from solvers.systems import Arrays, System

Keep: TypeAlias = Callable[[Batch, Labels], None]


@overload
def solve(system: System, *, out: None = None, **settings: Any) -> Arrays: ...
@overload
def solve(system: System, *, out: str | os.PathLike[str], **settings: Any) -> Dataset: ...
def solve(  # type: ignore[misc]
    system: System,
    *,
    samples: int | None = None,
    seed: int = 0,
    inputs: Source | None = None,
    out: str | os.PathLike[str] | None = None,
    method: str = "auto",
    tolerance: float | None = None,
    observe: str | Iterable[str] | None = None,
    observable_tolerance: float | None = None,
    wavefunction: bool = False,
    options: Mapping[str, Any] | None = None,
    ranks_per_instance: int | None = None,
    rows: range | None = None,
    comm: Comm = None,
    announce: Callable[[Method], None] | None = None,
) -> Arrays | Dataset:
    """Label `samples` instances drawn from `seed`, or the given `inputs` (arrays or a file).

    With `out` the rows go to that dataset, which is resumed or extended if it exists. Without,
    they stay in memory. Either result gives its inputs, labels and status by name. `rows` limits
    the job to a shard. Under MPI all ranks of `comm` (by default the whole job) make this call.
    `observe` names the labels that are wanted beside the energy. `announce` is told the method.

    >>> from solvers import Ising
    >>> solve(Ising(sites=10, field=1.0), inputs=np.ones(10))["energy"].round(6)
    array([-12.784906])
    """
    comm = comm or world()
    budget = dealing.memory_per_rank(comm)
    with together(comm):
        check_system(system)
        instances = _instances(system, samples, seed, inputs)
        chosen = choose(
            system,
            method,
            tolerance,
            wavefunction,
            options,
            observe=observe,
            observable_tolerance=observable_tolerance,
            instances=instances,
            shared=ranks_per_instance not in (None, 1),
            resuming=out,
        )
        header = _header(chosen, instances, rows)
        size = dealing.group_size(chosen, header.samples, comm.size, budget, ranks_per_instance)
    if announce:
        announce(chosen)
    with dealing.groups_of(size, comm) as group:
        job = _Job(chosen, instances, header, comm, group)
        return job.in_memory(budget) if out is None else job.to_file(Path(out))


def _instances(system: System, samples: int | None, seed: int, inputs: Source | None) -> Instances:
    if inputs is not None and samples is None:
        return replace(given_instances(inputs, system), seed=seed)
    if inputs is not None or samples is None:
        raise QuenchedError("give either a number of samples or inputs, and not both")
    drawn = Instances(system, samples, seed)
    drawn.inputs(slice(0, 1))  # a distribution that cannot work fails before any file is made
    return drawn


def _header(method: Method, instances: Instances, rows: range | None) -> Header:
    rows = range(instances.samples) if rows is None else rows
    if rows.step != 1 or not 0 <= rows.start < rows.stop <= instances.samples:
        raise QuenchedError(f"rows {rows.start}:{rows.stop} are not within 0:{instances.samples}")
    drawn = instances.arrays is None
    return Header(
        system=method.system,
        method=method.name,
        columns=method.columns,
        samples=len(rows),
        first_row=rows.start,
        tolerance=method.tolerance,
        observable_tolerance=method.observable_tolerance,
        seed=int(instances.seed),
        drawn=drawn,
        distribution_source=method.system.identity()["distribution"] if drawn else None,
        options={key: value for key, value in method.options.items() if key not in method.limits},
        limits={key: value for key, value in method.options.items() if key in method.limits},
    )


@dataclass(frozen=True)
class _Job:
    method: Method
    instances: Instances
    header: Header
    comm: Comm
    group: Comm
    causes: dict[int, str] = field(default_factory=dict)
    """Why the first row that this rank's solver gave up on has no label."""

    def in_memory(self, budget: int) -> Arrays:
        header = self.header
        if (needed := header.samples * header.row_bytes * min(self.comm.size, 3)) > budget:
            raise QuenchedError(
                f"{header.samples} rows need {describe(needed)} of memory and "
                f"{describe(budget)} is available: write them to a file with out="
            )
        results = blank_rows(header.columns, header.samples)
        solved: list[np.ndarray] = [np.empty(0, int)]

        def keep(batch: Batch, labels: Labels) -> None:
            solved.append(batch.rows - header.first_row)
            for name, values in results.items():
                values[solved[-1]] = labels[name]

        solver = self.method.solver(self.group)
        with aborting(self.comm):
            self._work(solver, RowSet([header.rows]), keep)
        if self.comm.size > 1:
            mine = np.concatenate(solved)
            for name, values in results.items():
                for rows, part in self.comm.allgather((mine, values[mine])):
                    results[name][rows] = part
        self._check_converged(results["status"], self.comm.allgather(self.causes))
        return {**self.instances.inputs(slice(header.first_row, header.rows.stop)), **results}

    def to_file(self, path: Path) -> Dataset:
        comm, first = self.comm, self.header.first_row
        check_parallel(comm)
        checkpoints = path.with_name(f".{path.name}.checkpoints")
        with locked(path, comm):
            solver = None
            if not on_root(comm, path.exists):
                # A missing library is reported before a file is made.
                solver = self.method.solver(self.group)
                on_root(comm, lambda: shutil.rmtree(checkpoints, ignore_errors=True))
            pending = pending_rows(path, self.header, self.instances, comm)
            if len(pending):
                solver = solver or self.method.solver(self.group)
                with writing(path, comm) as writer:

                    def keep(batch: Batch, labels: Labels) -> None:
                        writer.write(batch.rows - first, batch.inputs, labels, labels["status"])
                        if self.method.checkpoints:
                            batch.discard_checkpoints()

                    on_root(comm, lambda: checkpoints.mkdir(exist_ok=True))
                    self._work(solver, pending, keep, checkpoints)
            comm.Barrier()
            with together(comm):
                dataset = Dataset(path)
            if not on_root(comm, lambda: dataset.status().all()):
                raise Interrupted(f"stopped on request; the same command finishes {path}")
            on_root(comm, lambda: shutil.rmtree(checkpoints, ignore_errors=True))
        causes = comm.allgather(self.causes)
        on_root(comm, lambda: self._check_converged(dataset.status(), causes))
        return dataset

    def _work(
        self, solver: Solver, rows: RowSet, keep: Keep, checkpoints: Path | None = None
    ) -> None:
        """Solve this group's share of `rows`, until it is done or a stop is requested."""
        comm, group, total = self.comm, self.group, self.header.samples
        most = BLOCK_BYTES // replace(self.header, columns=self.method.measured_columns).row_bytes
        batches = dealing.share(
            rows, self.method, most, comm.rank // group.size, comm.size // group.size
        )
        inherited = total - len(rows)
        progress = Progress(total, "rows", inherited) if comm.rank == 0 and checkpoints else None
        crowded = comm.size > 1 and "OMP_NUM_THREADS" not in os.environ
        with threadpool_limits(1) if crowded else nullcontext(), suppress(Interrupted):
            for turn, numbers in enumerate(batches, 1):
                if group.allreduce(int(stop_requested())):
                    return
                batch = Batch(self._inputs(numbers), numbers, self.instances.seed, checkpoints)
                labels = labelling.measure(self.method.system, solver, batch)
                if group.rank == 0:
                    keep(batch, labelling.finish(self.method, labels, batch))
                    heartbeat()
                if batch.causes and not self.causes:
                    self.causes.update([min(batch.causes.items())])
                if progress:  # the other groups are taken to keep pace with this one
                    progress.update(inherited + len(rows) * turn // len(batches))

    def _inputs(self, rows: np.ndarray) -> Arrays:
        parts = [self.instances.inputs(stretch) for _, stretch in runs(rows)]
        if len(parts) == 1:
            return parts[0]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _check_converged(self, status: np.ndarray, causes: list[dict[int, str]]) -> None:
        if len(failed := np.flatnonzero(status == Status.NOT_CONVERGED)):
            limits = ", ".join(f"{key}={value}" for key, value in self.header.limits.items())
            remedy = f"raise a limit with --option (now {limits}), or " if limits else ""
            goal = f"{self.method.tolerance:g}"
            if self.method.observe:
                goal += f" (observables to {self.method.observable_tolerance:g})"
            first = f"the first is row {self.header.first_row + failed[0]}"
            advice = f"{remedy}use another tolerance"
            if explained := [item for of_rank in causes for item in of_rank.items()]:
                advice = "for row {}, {}".format(*min(explained))
            raise NotConverged(
                f"{len(failed)} of {len(status)} instances did not converge to "
                f"{goal} with {self.method.name} and have no label ({first}): {advice}"
            )
