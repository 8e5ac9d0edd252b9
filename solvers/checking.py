"""Checking stored rows against today's solvers, and mending those that are wrong."""

from __future__ import annotations

import filecmp
import itertools
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from solvers.datasets.blocks import blocks
from solvers.datasets.columns import Status
from solvers.datasets.header import REVISION
from solvers.datasets.instances import Instances
from solvers.datasets.limits import impossible_rows
from solvers.datasets.reader import Dataset
from solvers.datasets.suspects import ORIGINAL, originals, suspect_rows
from solvers.datasets.writer import writing
from solvers.driver import solve
from solvers.runtime.errors import NotConverged
from solvers.runtime.files import locked, replacing
from solvers.runtime.mpi import Comm, Serial, on_root, together, world
from solvers.systems import Arrays
from solvers.systems.observables import OBSERVABLES

_ERRORS_APART = 4
"""Combined errors between two labels that count as a difference: by chance, 6 rows in 10⁵."""
_UNSTATED_ERROR = 1e-4
"""Relative, for an imported energy that states none."""


@dataclass
class Checked:
    """What `check` found. Rows are counted from the file's first."""

    path: Path
    method: str
    solved: int = 0
    """How many rows were solved again."""
    wrong: dict[int, str] = field(default_factory=dict)
    undecided: dict[int, str] = field(default_factory=dict)
    """Rows that are corrupt, or that today's solver could neither confirm nor better."""
    mended: bool = False
    original: Path | None = None
    """The copy of the dataset as it was, if rows were replaced."""

    @property
    def sound(self) -> bool:
        """Whether the dataset is now free of wrong and of undecided rows."""
        return not self.undecided and (self.mended or not self.wrong)


def check(
    path: str | os.PathLike[str],
    *,
    mend: bool = False,
    every_row: bool = False,
    options: Mapping[str, Any] | None = None,
    comm: Comm = None,
) -> Checked:
    """Solve a dataset's suspect rows, or `every_row`, again, and find those that differ.

    With `mend` they are replaced, and the dataset as it was is kept beside it. Imported labels
    are held against the exact bounds, and are never replaced. `options` can raise the method's
    limits. Under MPI all ranks of `comm` make this call, and share the rows.
    """
    comm, path = comm or world(), Path(path)
    with together(comm):
        Dataset(path).close()  # before a lock is made for a file that is no dataset
    with locked(path, comm) if mend else nullcontext(), Dataset(path) as dataset:
        found = Checked(path, dataset.header.method)
        imported, damaged = found.method == "imported", dataset.damaged(comm)
        found.undecided = dict.fromkeys(damaged.tolist(), "it fails its checksum")
        rows = np.flatnonzero(dataset.status()) if every_row else suspect_rows(dataset)
        rows = np.setdiff1d(rows, damaged)
        fresh = _solve_again(dataset, rows, options or {}, comm) if len(rows) else None

        def conclude() -> Checked:
            if imported:
                found.wrong |= _out_of_bounds(dataset)
            if fresh:
                with Dataset(fresh) as new:
                    _compare(dataset, rows, new, found)
                    if mend and not imported:
                        _mend(dataset, rows, new, found)
                if (mend or imported) and not found.undecided:
                    fresh.unlink()
            return found

        return on_root(comm, conclude)


@dataclass(frozen=True)
class _Chosen:
    """Some rows of a dataset's array, read a slice at a time."""

    dataset: Dataset
    name: str
    rows: np.ndarray

    def __getitem__(self, places: slice) -> np.ndarray:
        return self.dataset.label(self.name, self.rows[places])


def _solve_again(
    dataset: Dataset, rows: np.ndarray, options: Mapping[str, Any], comm: Comm
) -> Path:
    """Into a hidden dataset, so that a check can be resumed, and a mend after it costs nothing."""
    header, path = dataset.header, dataset.path
    folder = path.parent if os.access(path.parent, os.W_OK) else Path.cwd()
    settings = repr((header.system, header.method, header.tolerance, header.options, REVISION))
    key = xxh3_64_hexdigest(dataset.fingerprints(rows).tobytes() + settings.encode())
    out = folder / f".{path.name}.check-{key[:8]}"
    arrays = {name: _Chosen(dataset, name, rows) for name in header.system.input_names}
    request: dict[str, Any] = {"options": options}
    if header.method != "imported":
        request = {
            "method": header.method,
            "tolerance": header.tolerance,
            "observe": [name for name in header.columns if name in OBSERVABLES],
            "observable_tolerance": header.observable_tolerance,
            "wavefunction": "wavefunction" in header.columns,
            "options": {**header.options, **header.limits, **options},
        }
    instances = Instances(header.system, len(rows), arrays=arrays)
    with suppress(NotConverged):
        seed = header.seed or 0
        solve(header.system, inputs=instances, seed=seed, out=out, comm=comm, **request).close()
    return out


def _out_of_bounds(dataset: Dataset) -> dict[int, str]:
    return {
        rows.start + row: reason
        for rows in blocks(dataset.samples, dataset.header.row_bytes)
        for row, reason in impossible_rows(
            dataset.system, dataset.inputs(rows), dataset.labels(rows)
        ).items()
    }


def _compare(dataset: Dataset, rows: np.ndarray, fresh: Dataset, found: Checked) -> None:
    found.solved = len(rows)
    for places in blocks(len(rows), dataset.header.row_bytes):
        here = rows[places]
        old, new = dataset.labels(here), fresh.labels(places)
        before, now = dataset.status(here), fresh.status(places)
        wrong: dict[int, str] = {}
        for place, reason in _differences(old, new, found.method, fresh.header.tolerance or 0):
            wrong.setdefault(place, reason)
        for place in np.flatnonzero((before != now) & (found.method != "imported")).tolist():
            words = Status(before[place]).word, Status(now[place]).word
            wrong.setdefault(place, "it is stored as {}, and is now {}".format(*words))
        for place in np.flatnonzero((now == Status.NOT_CONVERGED) & (before != now)).tolist():
            wrong.pop(place, None)
            found.undecided[int(here[place])] = "today's solver did not converge"
        for place, reason in sorted(wrong.items()):
            # DMRG is variational, so the lower of two energies is the better.
            margin = _ERRORS_APART * np.hypot(
                old["energy_error"][place], new["energy_error"][place]
            )
            rose = new["energy"][place] - old["energy"][place] > margin
            verdicts = found.undecided if found.method == "dmrg" and rose else found.wrong
            verdicts.setdefault(int(here[place]), reason)


def _differences(
    old: Arrays, new: Arrays, method: str, tolerance: float
) -> Iterator[tuple[int, str]]:
    """The places where two sets of labels disagree beyond their errors, with the reasons."""
    for name in ("energy", "density", "density_correlations", *OBSERVABLES):
        if name not in old or name not in new:
            continue
        error_name = f"{name}_error" if f"{name}_error" in new else "correlation_error"
        errors = [labels.get(error_name, np.zeros(1)) for labels in (old, new)]
        unit = abs(new[name]) if name == "energy" else 1.0
        if method == "imported":
            errors[0] = np.where(errors[0] > 0, errors[0], _UNSTATED_ERROR * unit)
        allowed = _ERRORS_APART * np.hypot(*errors)
        if method != "qmc":  # whose tolerance is an error bar, and can be far above the stored one
            allowed = np.fmax(allowed, (1 if name == "energy" else 3) * tolerance * unit)
        apart = abs(old[name] - new[name]).reshape(len(new[name]), -1)
        for place in np.flatnonzero(
            (apart > allowed.reshape(len(allowed), -1)).any(axis=1)
        ).tolist():
            if name == "energy":
                stored, solved = (
                    f"{it[name][place]:.10g} ± {it[error_name][place]:.1g}" for it in (old, new)
                )
                yield place, f"the energy is stored as {stored}, and is now {solved}"
            else:
                yield place, f"{name} differs by up to {apart[place].max():.2g}"


def _mend(dataset: Dataset, rows: np.ndarray, fresh: Dataset, found: Checked) -> None:
    """Rewrite a copy of the dataset, which then takes its place in one step."""
    replaced = np.isin(rows, list(found.wrong))
    if found.method == "qmc":  # a row that agrees can still have had too small an error
        replaced = fresh.status() != Status.NOT_CONVERGED
    places = np.flatnonzero(replaced)
    cleared = not np.isin(rows, list(found.undecided)).any()
    found.mended = True
    if not len(places) and (dataset.header.revision >= REVISION or not cleared):
        return
    if len(places):
        found.original = _keep_original(dataset.path)
    with replacing(dataset.path) as draft:
        shutil.copy(dataset.path, draft)
        with writing(draft, Serial()) as writer:
            for block in blocks(len(places), dataset.header.row_bytes):
                part = places[block]
                writer.write(rows[part], fresh.inputs(part), fresh.labels(part), fresh.status(part))
            if cleared:
                writer.mark_revision(REVISION)


def _keep_original(path: Path) -> Path:
    """A copy that overwrites no earlier one. That of a mend which was cut short serves again."""
    earlier = originals(path)
    for copy in earlier:
        if filecmp.cmp(copy, path, shallow=False):
            return copy
    endings = (f"{ORIGINAL}-{turn}" if turn > 1 else ORIGINAL for turn in itertools.count(1))
    copy = next(it for end in endings if (it := path.with_name(path.name + end)) not in earlier)
    with replacing(copy) as draft:
        shutil.copyfile(path, draft)
    return copy
