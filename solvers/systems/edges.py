"""A user's own list of bonds: from a file, an array or a networkx graph."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from solvers.runtime.errors import QuenchedError
from solvers.runtime.tables import names
from solvers.runtime.tables.grid import read_grid

MOST_SITES = 10**7
MOST_BONDS = 3 * MOST_SITES
_FEW_BONDS = 4
"""So short a list was typed, and its repeats are meant."""

_BOND_NUMBER = re.compile(r"|index|(bond|edge)s?(_?(id|index|no|number))?")
"""The name of a column that only counts the bonds."""


def edge_list(source: Any, sites: int | None) -> tuple[np.ndarray, int]:
    """The bonds, shape (bonds, 2), and the number of sites."""
    values: Any
    if isinstance(source, str | os.PathLike):
        where, values = str(source), _read(Path(source))
    elif hasattr(source, "nodes") and hasattr(source, "edges"):
        where, values, sites = "the graph", _of_graph(source), len(source)
    elif isinstance(source, Mapping) and any(isinstance(it, Real) for it in source.values()):
        raise QuenchedError(
            "the lattice gives each bond a value, which would be lost: give its keys as the "
            "lattice, and its values as inputs"
        )
    else:
        where, values = "the lattice", source
    bonds = _pairs(values, where)
    _refuse_both_directions(bonds, where)
    return bonds, _count_sites(bonds, sites, where)


def _read(path: Path) -> np.ndarray:
    try:
        if path.suffix.lower() == ".npy":
            return np.load(path)
        return _read_table(path)
    except (OSError, ValueError, EOFError) as error:
        raise QuenchedError(f"cannot read the lattice {path}: {error}") from None


def _read_table(path: Path) -> np.ndarray:
    """Two columns, or three of which the header marks the first as the bonds' numbers."""
    grid = read_grid(path, integers=True)
    if len(grid.names) == 2 and any(cell.isdigit() for cell in grid.names):
        raise QuenchedError(f"{path}: {', '.join(grid.names)!r} is neither a bond nor a header")
    # networkx ends each row with the edge's attributes.
    bare = grid.values.shape[1] == 3 and grid.text(2) == ["{}"] * len(grid.values)
    values, header = grid.finite([0, 1] if bare else None), list(map(names.plain, grid.names))
    if len(header) == 3 and _BOND_NUMBER.fullmatch(header[0]) and not _is_strength(header[2]):
        order = np.argsort(values[:, 0])
        if not header[0] and (np.diff(order) != 1).any():
            raise QuenchedError(
                f"{path} has a nameless index that is out of order. Name it bond if it gives the "
                "order of the couplings, or drop it if the rows do"
            )
        if not header[0] or (np.diff(values[order, 0]) == 1).all():
            return values[order, 1:]
    if not header and _repeats_only_the_first(values):
        raise QuenchedError(
            f"{path}: the first row could be pandas's header, or a second bond between the sites "
            "0 and 1. Remove it, or put a header such as i,j above it if it is a bond"
        )
    if (
        not header
        and len(values) > 1
        and list(values[0]) == [values[1:].max() + 1, len(values) - 1]
    ):
        raise QuenchedError(
            f"{path}: the first row could be a bond, or the numbers of sites and bonds. "
            "Remove it, or put a header such as 'i j' above it if it is a bond"
        )
    return values


def _is_strength(name: str) -> bool:
    """Whether a plain name stands for a bond's value. A bare j is its second site."""
    return name != "j" and bool(names.inputs_meant(name) or names.is_quantity(name))


def _repeats_only_the_first(values: np.ndarray) -> bool:
    """Whether the list starts with 0, 1, and no other bond stands twice."""
    pairs, counts = np.unique(np.sort(values), axis=0, return_counts=True)
    return values[0].tolist() == [0, 1] and pairs[counts > 1].tolist() == [[0, 1]]


def _refuse_both_directions(bonds: np.ndarray, where: str) -> None:
    """An adjacency matrix gives each bond as (i, j) and (j, i), which would double every term."""
    forward, backward = np.unique(bonds @ (MOST_SITES, 1)), np.sort(bonds @ (1, MOST_SITES))
    if len(bonds) > _FEW_BONDS and np.array_equal(forward, backward):
        raise QuenchedError(
            f"{where} has every bond in both directions, so each would count twice. Keep those "
            "with i < j, and repeat them in that direction if they are meant to count twice"
        )


def _of_graph(graph: Any) -> list[tuple[int, int]]:
    """Nodes that are whole numbers are site numbers. Others are numbered in the graph's order."""
    if graph.is_directed():
        raise QuenchedError("the graph is directed, and bonds are not: use graph.to_undirected()")
    for *_, data in graph.edges(data=True):
        for key, value in data.items():
            name = names.plain(str(key))
            if (name == "j" or _is_strength(name)) and (name != "weight" or value != 1):
                raise QuenchedError(
                    f"the graph has weights ({key!r}), which a lattice would lose: give "
                    "list(graph.edges()) as the lattice, and the weights as inputs"
                )
    site: dict[Any, Any] = {node: _whole_number(node) for node in graph}
    if None in site.values():
        site = {node: number for number, node in enumerate(graph)}
    if (numbers := sorted(site.values())) != list(range(len(graph))):
        raise QuenchedError(
            f"the graph's {len(graph)} nodes are numbered from {numbers[0]} to {numbers[-1]}, not "
            "from 0 without a gap: use networkx.convert_node_labels_to_integers"
        )
    return [(site[first], site[second]) for first, second in graph.edges()]


def _whole_number(node: Any) -> int | None:
    """The number that a node stands for. networkx reads those of a file as text."""
    if isinstance(node, str):
        return int(node) if re.fullmatch(r"0|[1-9][0-9]{0,17}", node) else None
    return int(float(node)) if isinstance(node, Real) and float(node).is_integer() else None


def _pairs(values: Any, where: str) -> np.ndarray:
    try:
        pairs = np.asarray(values if hasattr(values, "shape") else list(values))
        pairs = pairs.astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise QuenchedError(f"{where} must hold one bond per row, as two site numbers") from None
    if not pairs.size:
        raise QuenchedError(f"{where} has no bonds")
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        hint = ""
        if pairs.ndim == 2 and len(pairs) > 2 and np.array_equal(pairs, pairs.T):
            hint = ". If it is an adjacency matrix A, give numpy.argwhere(numpy.triu(A))"
        elif pairs.ndim == 2 and pairs.shape[1] == 3:
            hint = ". If the third column holds couplings, give it as the input"
        elif pairs.ndim == 2 and len(pairs) == 2:
            hint = ". Transpose it"
        raise QuenchedError(
            f"{where} has shape {pairs.shape}, not one bond per row as two site numbers{hint}"
        )
    problems = {
        f"is not two whole numbers from 0 to {MOST_SITES - 1}": ~(
            (pairs >= 0) & (pairs < MOST_SITES) & (pairs == pairs.round())
        ).all(axis=1),
        "joins a site to itself": pairs[:, 0] == pairs[:, 1],
    }
    for problem, wrong in problems.items():
        if wrong.any():
            first, second = pairs[wrong.argmax()]
            raise QuenchedError(
                f"{where}: bond {wrong.argmax() + 1} of {len(pairs)}, "
                f"({first:.10g}, {second:.10g}), {problem}"
            )
    return pairs.astype(int)


def _count_sites(bonds: np.ndarray, sites: int | None, where: str) -> int:
    degrees = np.bincount(bonds.ravel())
    if sites is not None and sites >= len(degrees):
        return sites
    if not degrees[0] and sites in (None, len(degrees) - 1):
        raise QuenchedError(
            f"{where} numbers its sites from {bonds.min()}, and they must count from 0. "
            f"If site 0 is meant to have no bond, give --sites {len(degrees)}"
        )
    if sites is not None:
        raise QuenchedError(f"{where} names site {bonds.max()}, but there are only {sites} sites")
    if not degrees.all():
        raise QuenchedError(
            f"{where} has a gap in its numbering: no bond names site {degrees.argmin()}. "
            f"If that is meant, give --sites {len(degrees)}"
        )
    return len(degrees)
