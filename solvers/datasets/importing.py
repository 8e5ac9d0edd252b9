"""Making a dataset from labels that were computed elsewhere."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from solvers.datasets import hashing
from solvers.datasets.arrays import ARRAY_SUFFIXES, UNNAMED, ArrayFile, numeric
from solvers.datasets.blocks import blocks
from solvers.datasets.columns import Column, Status, fermion_columns
from solvers.datasets.header import Header
from solvers.datasets.instances import Instances, Source, given_instances
from solvers.datasets.merging import refuse_mixing
from solvers.datasets.reader import Dataset
from solvers.datasets.tables import read_table
from solvers.datasets.writer import creating
from solvers.runtime.errors import QuenchedError, unknown
from solvers.runtime.files import locked
from solvers.runtime.mpi import on_root, world
from solvers.systems import Arrays, Fermions, Speckle, System

_TABLE_NAMES = {"e": "energy", "error": "energy_error", "energy error": "energy_error"}


def import_dataset(
    system: System, inputs: Source, labels: Source, out: str | os.PathLike[str]
) -> Dataset:
    """Store `inputs` and `labels`, each a file or arrays by name, as a dataset.

    The labels must follow `system.conventions`. An unknown ``energy_error`` is stored as NaN.
    """
    on_root(world(), lambda: _store(given_instances(inputs, system), labels, Path(out)))
    return Dataset(out)


def _store(instances: Instances, source: Source, out: Path) -> None:
    possible = _possible_columns(instances.system)
    labels = _read_labels(source, possible, instances.samples)
    columns = {name: possible[name] for name in ("energy", "energy_error", *labels)}
    header = Header(instances.system, "imported", columns, instances.samples)
    parts = blocks(header.samples, header.row_bytes)

    def content(rows: slice) -> tuple[Arrays, Arrays, np.ndarray]:
        count = rows.stop - rows.start
        given = {name: np.asarray(labels[name][rows], columns[name].dtype) for name in labels}
        filled = {"energy_error": np.full(count, np.nan), **given}
        return instances.inputs(rows), filled, np.full(count, Status.DONE, np.uint8)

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


def _possible_columns(system: System) -> dict[str, Column]:
    columns = {"energy": Column(), "energy_error": Column()}
    if isinstance(system, Speckle):
        columns["wavefunction"] = Column((system.points,))
    if isinstance(system, Fermions):
        columns |= fermion_columns(system)
        columns["wavefunction"] = Column((math.comb(system.sites, system.sectors[0]),))
    return columns


def _read_labels(source: Source, possible: Mapping[str, Column], samples: int) -> dict[str, Any]:
    if isinstance(source, str | os.PathLike):
        where, labels = str(Path(source)), _read_file(Path(source), possible)
    else:
        where, labels = "labels", dict(source) if isinstance(source, Mapping) else {UNNAMED: source}
    if UNNAMED in labels:
        labels.setdefault("energy", labels.pop(UNNAMED))
    if "energy" not in labels:
        raise QuenchedError(f"{where} has no labels named energy")
    for name, values in labels.items():
        if name not in possible:
            raise unknown(f"label in {where}:", name, possible)
        values, wanted = numeric(values, f"{where}: {name}"), (samples, *possible[name].shape)
        labels[name] = values = (
            values[:, 0] if values.shape == (*wanted, 1) == (samples, 1) else values
        )
        if values.shape != wanted:
            raise QuenchedError(
                f"{where}: {name} has shape {values.shape}, but {samples} instances need {wanted}"
            )
    return labels


def _read_file(path: Path, possible: Mapping[str, Column]) -> dict[str, Any]:
    if path.suffix.lower() in ARRAY_SUFFIXES:
        return ArrayFile(path, possible, group="labels")
    table = read_table(path, width=1)
    if table.values.shape[1] == 1:
        return {"energy": table.values[:, 0]}
    if not table.names:
        raise QuenchedError(
            f"{path} has {table.values.shape[1]} columns: give one column of energies, "
            "or a header such as energy,energy_error"
        )
    names = [_TABLE_NAMES.get(name, name) for name in table.names]
    return dict(zip(names, table.values.T, strict=True))
