"""Copying finished rows into a new dataset: joining shards, and changing the number of rows."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from solvers.datasets.blocks import blocks
from solvers.datasets.columns import Status
from solvers.datasets.header import REVISION, Header
from solvers.datasets.reader import Dataset
from solvers.datasets.suspects import suspect_rows, warn
from solvers.datasets.writer import creating
from solvers.runtime.errors import QuenchedError
from solvers.runtime.files import locked
from solvers.runtime.mpi import on_root, world
from solvers.runtime.progress import heartbeat


def refuse_mixing(dataset: Dataset, wanted: Header) -> None:
    if found := dataset.header.differences(wanted):
        raise QuenchedError(
            f"{dataset.path} was made with other parameters and is left as it is: "
            f"it has {'; '.join(found)}"
        )


def rebuild(path: Path, header: Header, sources: Sequence[Path], complete: bool = False) -> None:
    """Replace `path` by a dataset with every intact row of `sources` that `header` covers.

    A row that did not converge under other limits becomes pending. With `complete`, a pending
    row is an error, and `path` is left as it was.
    """
    revisions = [REVISION]
    for source in sources:
        with Dataset(source) as dataset:
            if len(suspect_rows(dataset)):
                revisions.append(dataset.header.revision)
    header = replace(header, revision=min(revisions))
    status = np.zeros(header.samples, np.uint8)
    instances = np.zeros(header.samples, np.uint64)
    with creating(path, header) as writer:
        for source in sources:
            with Dataset(source) as dataset:
                found = dataset.status()
                found[dataset.damaged()] = Status.PENDING
                if dataset.header.limits != header.limits:
                    found[found == Status.NOT_CONVERGED] = Status.PENDING
                for block in blocks(dataset.samples, header.row_bytes):
                    here = block.start + np.flatnonzero(found[block])
                    there = here + dataset.header.first_row - header.first_row
                    inside = (there >= 0) & (there < header.samples)
                    here, there = here[inside], there[inside]
                    prints = dataset.fingerprints(here)
                    if ((status[there] != Status.PENDING) & (instances[there] != prints)).any():
                        raise QuenchedError(f"{source} overlaps a shard with other instances")
                    new = np.isin(status[there], (Status.PENDING, Status.NOT_CONVERGED))
                    here, there = here[new], there[new]
                    if len(here):
                        writer.write(there, dataset.inputs(here), dataset.labels(here), found[here])
                        status[there], instances[there] = found[here], prints[new]
                    heartbeat()
        if complete and len(missing := np.flatnonzero(status == Status.PENDING)):
            raise QuenchedError(
                f"cannot make {path}: {len(missing)} rows are in no shard, unsolved or corrupt; "
                f"the first is row {header.first_row + missing[0]}"
            )


def merge(
    shards: Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    samples: int | None = None,
) -> Dataset:
    """Join shards into `out`, keeping only the first `samples` rows if that is given.

    Any dataset of the same parameters can serve as a shard. An existing `out` always does, so its
    rows are never lost. The shards are left in place.
    """
    on_root(world(), lambda: _merge([Path(shard) for shard in shards], Path(out), samples))
    return Dataset(out)


def _merge(shards: list[Path], out: Path, samples: int | None) -> None:
    if not shards:
        raise QuenchedError("there are no shards to merge")
    with locked(out):
        sources = list(dict.fromkeys([*shards, out] if out.exists() else shards))
        headers: dict[Path, Header] = {}
        for source in sources:
            with Dataset(source) as dataset:
                headers[source] = dataset.header
                refuse_mixing(dataset, headers[sources[0]])
        start = min(header.first_row for header in headers.values())
        stop = max(header.rows.stop for header in headers.values())
        if samples is not None:
            if not 0 < samples <= stop - start:
                raise QuenchedError(f"cannot keep {samples} of the shards' {stop - start} rows")
            stop = start + samples
        if out in headers and headers[out].rows.stop > stop:
            raise QuenchedError(f"{out} holds more than {samples} rows: give another --out")
        rebuild(out, headers[shards[-1]].covering(range(start, stop)), sources, complete=True)
        with Dataset(out) as dataset:
            warn(dataset)
