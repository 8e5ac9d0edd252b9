"""Making a dataset from labels that were computed elsewhere."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np

from solvers.datasets import hashing
from solvers.datasets.blocks import blocks
from solvers.datasets.columns import Column, Status, possible_columns
from solvers.datasets.header import Header
from solvers.datasets.instances import Instances, Source, given_instances
from solvers.datasets.labels import read_labels
from solvers.datasets.limits import impossible_rows
from solvers.datasets.merging import refuse_mixing
from solvers.datasets.reader import Dataset
from solvers.datasets.writer import creating
from solvers.runtime.errors import QuenchedError
from solvers.runtime.files import locked
from solvers.runtime.mpi import on_root, world
from solvers.systems import Arrays, System


def import_dataset(
    system: System, inputs: Source, labels: Source, out: str | os.PathLike[str]
) -> Dataset:
    """Store `inputs` and `labels`, each a file or arrays by name, as a dataset.

    The labels must follow `system.conventions`, and lie within the exact bounds. An unknown
    ``energy_error`` is stored as NaN. An array of any other name is a label of the user's own.
    """
    shared = same_source(inputs, labels)
    on_root(
        world(), lambda: _store(given_instances(inputs, system, shared), labels, shared, Path(out))
    )
    return Dataset(out)


def same_source(inputs: Source, labels: Source) -> bool:
    """Whether one file, or one object, holds both."""
    inputs = getattr(inputs.arrays, "where", "") if isinstance(inputs, Instances) else inputs
    if isinstance(inputs, str | os.PathLike) and isinstance(labels, str | os.PathLike):
        return Path(inputs).resolve() == Path(labels).resolve()
    return inputs is labels


def _store(instances: Instances, source: Source, shared: bool, out: Path) -> None:
    possible = possible_columns(instances.system)
    labels = read_labels(source, possible, instances, shared)
    columns = {
        name: possible[name] if name in possible else Column(labels[name].shape[1:])
        for name in ("energy", "energy_error", *labels)
    }
    header = Header(instances.system, "imported", columns, instances.samples)
    parts = blocks(header.samples, header.row_bytes)

    def content(rows: slice) -> tuple[Arrays, Arrays, np.ndarray]:
        count, inputs = rows.stop - rows.start, instances.inputs(rows)
        given = {name: np.asarray(labels[name][rows], columns[name].dtype) for name in labels}
        filled = {"energy_error": np.full(count, np.nan), **given}
        for row, reason in impossible_rows(instances.system, inputs, filled).items():
            raise QuenchedError(
                f"{labels.where}, instance {rows.start + row} (counting from 0): {reason}"
            )
        return inputs, filled, np.full(count, Status.DONE, np.uint8)

    def is_stored(dataset: Dataset, rows: slice) -> bool:
        inputs, filled, status = content(rows)
        wanted = hashing.checksums(hashing.fingerprints(inputs), filled, status)
        return np.array_equal(wanted, dataset.label("checksum", rows))

    with locked(out):
        if out.exists():
            with Dataset(out) as dataset:
                refuse_mixing(dataset, header)
                if dataset.samples != header.samples or not all(
                    is_stored(dataset, p) for p in parts
                ):
                    raise QuenchedError(f"{out} holds other rows and is left as it is")
        with creating(out, header) as writer:
            for rows in parts:
                writer.write(np.arange(rows.start, rows.stop), *content(rows))
