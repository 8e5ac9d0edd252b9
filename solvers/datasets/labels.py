"""A user's labels, each understood or refused, in the order of the instances they belong to."""

from __future__ import annotations

import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np

from solvers.datasets.arrays import Named, named, numeric
from solvers.datasets.blocks import blocks
from solvers.datasets.columns import Column, Status
from solvers.datasets.instances import Instances
from solvers.datasets.pairing import is_shuffled_count, label_order
from solvers.datasets.tables import Table
from solvers.runtime.errors import QuenchedError
from solvers.runtime.tables import names
from solvers.systems import System

_MISSPELT = 0.92
"""A name this close to a known label's is a slip, unless its first letter (an axis) differs."""


def read_labels(
    source: Any, possible: Mapping[str, Column], instances: Instances, shared: bool
) -> Named:
    """Arrays with a row per instance. A name that is not `possible` is the user's own label.

    With `shared`, the inputs came from the same source.
    """
    found = named(source, "labels", None if shared else 1)
    system = instances.system
    labels = _sort_columns(found, possible, system, shared) if isinstance(found, Table) else found
    where, count = labels.where, instances.samples
    labels.take_index(count)
    for name, values in [(name, labels.pop(name)) for name in list(labels)]:
        if name != "bonds" and not (labels.is_dataset and name in ("fingerprint", "checksum")):
            labels.add("energy" if name == names.UNNAMED else names.label_meant(name), values)
    if "energy" not in labels:
        held = labels.listing()
        raise QuenchedError(f"{where} has no total energies, named energy; it holds {held}")
    inputs = system.input_shapes
    for name in list(labels):
        if shared and name in system.array_names:
            del labels[name]
            continue
        if name not in inputs and name not in possible:
            _check_own_name(name, where, possible, system)
        shape = possible[name].shape if name in possible else inputs.get(name)
        labels[name] = _shaped(labels[name], f"{where}: {name}", count, shape)
        if name not in possible and not shared and is_shuffled_count(labels[name]):
            raise QuenchedError(
                f"{where}: {name} looks like the instances' numbers in another order. If it is, "
                "name it index"
            )
    order = None if shared else label_order(labels.index, labels["energy"], instances, where)
    if order is not None:
        labels.update({name: values[:][order] for name, values in labels.items()})
    for name in labels.keys() & inputs.keys():
        _refuse_other_inputs(labels.pop(name), name, instances, where)
    for row in np.flatnonzero(labels.pop("status", np.ones(1))[:] != Status.DONE)[:1]:
        raise QuenchedError(f"{where}: row {row} (counting from 0) has a status other than done")
    return labels


def _sort_columns(
    table: Table, possible: Mapping[str, Column], system: System, shared: bool
) -> Named:
    labels = Named(table.where)
    labels.index = table.index
    for written, values in (*table.columns.items(), *table.series.items()):
        name = names.label_meant(names.plain(written)) if written or shared else "energy"
        if not written and not shared and values.shape[1] > 1:
            raise QuenchedError(
                f"{table.where} has {values.shape[1]} columns: give one column of energies, "
                "or a header such as energy,energy_error"
            )
        is_input = not names.is_quantity(name) or {*names.inputs_meant(name)} & {
            *system.array_names
        }
        if name in possible:
            labels.add(name, values)
        elif not (shared and written in table.series and is_input):
            known = ", ".join(it for it in possible if not it.endswith("_error"))
            raise QuenchedError(
                f"{table.where}: column {written!r} is not a label. Energies must be totals, and "
                f"a label of your own needs an .npz. Choices, each also with _error: {known}"
            )
    return labels


def _check_own_name(name: str, where: str, possible: Mapping[str, Column], system: System) -> None:
    if set(names.inputs_meant(name)) & set(system.array_names):
        raise QuenchedError(f"{where} has {name!r}, which names an input that the system lacks")
    if name in (*type(system).model_fields, "u"):
        raise QuenchedError(
            f"{where} has {name!r}, a parameter that all rows share: give it to the system"
        )
    reserved = names.is_index(name) or re.fullmatch(r"arr_\d+|fingerprint|checksum", name)
    if reserved or not re.fullmatch(r"[a-z]\w*", name):
        raise QuenchedError(f"{where}: {name!r} cannot be the name of a label; rename it")
    alike = [known for known in possible if known[0] == name[0]]
    for known in get_close_matches(name, alike, n=1, cutoff=_MISSPELT):
        raise QuenchedError(f"{where} has the label {name!r}: did you mean {known!r}?")


def _shaped(values: Any, where: str, count: int, shape: tuple[int, ...] | None) -> Any:
    """`values` as `count` rows, which have `shape` if that is known."""
    values = numeric(values, where)
    if not shape and values.shape == (count, 1):
        return values[:][:, 0]
    if count == 1 and values.shape == shape:
        return values[:][None]
    wanted = (count, *(values.shape[1:] if shape is None else shape))
    if values.shape != wanted:
        raise QuenchedError(
            f"{where} has shape {values.shape}, but {count} instances need {wanted}"
        )
    return values


def _refuse_other_inputs(values: Any, name: str, instances: Instances, where: str) -> None:
    for rows in blocks(instances.samples, 8 * instances.system.input_values):
        # Loose enough for one copy to have passed through a text file.
        same = np.isclose(values[rows], instances.inputs(rows)[name], rtol=1e-3, atol=1e-4)
        for row in np.flatnonzero(~same.all(axis=1))[:1]:
            raise QuenchedError(
                f"{where} has other {name} than the inputs, in row {rows.start + row} "
                "(counting from 0), so its labels belong to other instances"
            )
