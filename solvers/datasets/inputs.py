"""A user's input arrays, with every name in their source either understood or refused."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from solvers.datasets.arrays import Named, named, numeric
from solvers.datasets.reader import Dataset
from solvers.datasets.tables import Table
from solvers.runtime.errors import QuenchedError
from solvers.runtime.tables import names
from solvers.systems.observables import OBSERVABLES

FAR = "far_couplings"
_RESULTS = {"energy", "wavefunction", "density", "density_correlations", *OBSERVABLES}


def input_arrays(
    source: Any, wanted: Sequence[str], width: int | None = None, labelled: bool = False
) -> Named:
    """Those of the arrays `wanted` that `source` has, finite and of shape (instances, columns).

    An array without a name is the first of them, whose `width` may be known. With `labelled`,
    the source holds labels too, which are left to the reader of labels.
    """
    found = named(source, "inputs", width)
    arrays = _sort_columns(found, wanted, labelled) if isinstance(found, Table) else found
    where = arrays.where
    if names.UNNAMED in arrays:
        _name_array(arrays, wanted)
    if arrays.is_dataset:
        with Dataset(where) as dataset:
            if not dataset.status().all() or len(dataset.damaged()):
                raise QuenchedError(f"{where} has unsolved or corrupt rows, which hold no inputs")
    if not (present := [name for name in wanted if name in arrays]):
        raise QuenchedError(f"{where} has no array named {wanted[0]}; it holds {arrays.listing()}")
    for name in present:
        if name == FAR and getattr(arrays[name], "size", 1) == 0:
            del arrays[name]
            continue
        values = numeric(arrays[name], f"{where}: {name}")
        arrays[name] = values = values[:][None] if values.ndim == 1 else values
        count = len(arrays[present[0]])
        if values.ndim != 2:
            raise QuenchedError(f"{where}: {name} has shape {values.shape}, not (instances, size)")
        if len(values) != count:
            wanted_shape = (count, values.shape[1])
            raise QuenchedError(f"{where}: {name} has shape {values.shape}, not {wanted_shape}")
    arrays.take_index(count)
    arrays.bonds = arrays.pop("bonds", None)
    labelled = labelled or {"status", "energy"} <= arrays.keys()  # all that a solve returned
    for name in [name for name in arrays if name not in wanted]:
        if not _is_label(name, wanted, labelled):
            raise QuenchedError(
                f"{where} has the array {arrays.written[name]!r}, which is not among this "
                f"system's inputs ({', '.join(wanted)}): rename or remove it"
            )
        del arrays[name]
    return arrays


def _is_label(name: str, wanted: Sequence[str], labelled: bool) -> bool:
    if name.removesuffix("_error").removesuffix("_uncertainty") in _RESULTS:
        return True
    if name == "potential":  # beside the densities that it gave
        return "density" in wanted
    return labelled and not set(names.inputs_meant(name)) & set(wanted)


def _name_array(arrays: Named, wanted: Sequence[str]) -> None:
    if "arr_1" in arrays or wanted[0] in arrays:
        raise QuenchedError(
            f"{arrays.where} holds several arrays, and {names.UNNAMED} is nameless: "
            f"save them as {', '.join(wanted)}"
        )
    values = numeric(arrays.pop(names.UNNAMED), arrays.where)
    if FAR in wanted and values.shape[1:-1] == (2,):
        arrays.update({wanted[0]: values[:, 0], FAR: values[:, 1]})
    else:
        arrays[wanted[0]] = values


def _sort_columns(table: Table, wanted: Sequence[str], labelled: bool) -> Named:
    arrays, where = Named(table.where), table.where
    arrays.index, arrays.is_table = table.index, True
    for name in table.columns:
        if not labelled or names.inputs_meant(names.plain(name)):
            raise QuenchedError(
                f"{where}: column {name!r} is not one of the numbered inputs, such as "
                "x0,x1,...: remove it, or start the line with # if it is a title"
            )
    stems: dict[str, str] = {}
    for stem, values in table.series.items():
        meant = [name for name in names.inputs_meant(stem) if name in wanted]
        if len(meant) > 1:
            raise QuenchedError(
                f"{where}: the columns {stem!r} could be {' or '.join(meant)}: write that name"
            )
        # V1, V2, ... is also what R calls any columns.
        if not meant and (names.is_quantity(stem) or (names.inputs_meant(stem) and stem != "v")):
            if labelled and _is_label(names.label_meant(stem), wanted, labelled):
                continue
            raise QuenchedError(
                f"{where} has the columns {stem!r}, which are not among this system's inputs "
                f"({', '.join(wanted)})"
            )
        name = meant[0] if meant else wanted[0]
        if stems.setdefault(name, stem) != stem:
            raise QuenchedError(
                f"{where} has two series of columns for {name}, {stems[name]!r} and {stem!r}: "
                f"name each after one of {', '.join(wanted)}, or remove one"
            )
        arrays[name] = values
    return arrays
