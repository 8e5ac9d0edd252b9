"""Pictures of a dataset: one instance, and the distribution of the labels."""

from __future__ import annotations

from pathlib import Path
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

import solvers
from solvers.datasets.columns import Status
from solvers.datasets.reader import Dataset
from solvers.runtime.errors import QuenchedError, unknown
from solvers.runtime.files import replacing
from solvers.runtime.mpi import Serial
from solvers.systems import Arrays, Lattice, LatticeSystem, Speckle
from solvers.systems.observables import OBSERVABLES

_FORMATS = (".png", ".pdf", ".svg", ".jpg")
_BASES = {
    "square": ((1, 0), (0, 1)),
    "triangular": ((1, 0), (-0.5, 0.75**0.5)),
    "cubic": ((1, 0), (0, 1), (0.3, 0.2)),
}
"""Where a step along each axis leads on the page."""


def draw_dataset(dataset: Dataset, row: int, path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise unknown("picture format", path.suffix, _FORMATS)
    if not 0 <= row < dataset.samples or dataset.status()[row] == Status.PENDING:
        raise QuenchedError(f"{dataset.path} has no solved row {row}")
    columns = dataset.header.columns
    numbers = ["energy", *(it for it in OBSERVABLES if it in columns and not columns[it].shape)]
    figure = Figure(figsize=(7 + 4 * len(numbers), 4), layout="constrained")
    widths = (3, *[2] * len(numbers))
    instance, *spreads = figure.subplots(1, len(widths), width_ratios=widths)
    draw_instance(instance, dataset, row)
    size = dataset.system.parameters().get("lattice", f"size {dataset.system.size}")
    instance.set_title(f"{dataset.system.kind}, {size}, row {row}")
    for axes, name in zip(spreads, numbers, strict=True):
        _draw_spread(axes, dataset[name], name)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=150)


def _draw_spread(axes: Axes, values: np.ndarray, name: str) -> None:
    values = values[np.isfinite(values)]
    # Values that agree to rounding leave no room for bins.
    unit = abs(values).max(initial=0) or 1.0
    shares = (values / unit).round(7)
    alike = len(shares) and not np.ptp(shares)
    span = (shares[0] - 1e-3, shares[0] + 1e-3) if alike else None
    bins = unit * np.histogram_bin_edges(shares, "sqrt", span)
    axes.hist(np.clip(values, bins[0], bins[-1]), bins.tolist(), histtype="stepfilled")
    axes.set(xlabel=name, ylabel="instances", title=f"{len(values)} labels")


def draw_instance(axes: Axes, dataset: Dataset, row: int = 0) -> None:
    """Draw one instance's inputs. Along a line, its labels on the sites go on a second axis."""
    rows, system = slice(row, row + 1), dataset.system
    if not isinstance(system, LatticeSystem):
        _draw_speckle(axes, dataset, cast(Speckle, system), rows)
        return
    inputs = {name: values[0] for name, values in dataset.inputs(rows).items()}
    if system.lattice.shape not in ("ring", "chain"):
        _draw_lattice(axes, system, inputs)
        return
    for name, values in inputs.items():
        axes.plot(values, drawstyle="steps-mid", label=name)
    axes.set(xlabel="site $j$", ylabel="input")
    axes.legend(loc="upper left")
    local = ["density", *(name for name, it in OBSERVABLES.items() if it.axes == ("sites",))]
    if shown := [name for name in local if name in dataset.header.columns]:
        twin = axes.twinx()
        for colour, name in enumerate(shown, len(inputs) + 1):
            twin.plot(dataset.label(name, rows)[0], "o--", color=f"C{colour}", label=name)
        twin.legend(loc="upper right")


def _draw_lattice(axes: Axes, system: LatticeSystem, inputs: Arrays) -> None:
    """Bonds and sites, each coloured by the first input that it has."""
    places, ends = _layout(system.lattice)
    dots = axes.scatter(
        places[:, 0], places[:, 1], min(80, 8000 / system.sites), color="black", zorder=3
    )
    lines = LineCollection(
        list(ends), color="grey", norm=CenteredNorm(), linewidth=min(3, 40 / system.sites**0.5)
    )
    axes.add_collection(lines)
    for group, marks, colours in (("bonds", lines, "coolwarm"), ("sites", dots, "viridis")):
        names = [term.name for term in system.terms if term.group == group and term.name in inputs]
        if names:
            marks.set(array=inputs[names[0]], cmap=colours, color=None)
            axes.figure.colorbar(marks, ax=axes, label=names[0])
    axes.autoscale()
    axes.set(aspect="equal", xticks=[], yticks=[])


def _layout(lattice: Lattice) -> tuple[np.ndarray, np.ndarray]:
    """Where the sites lie, and the ends of each bond. One that wraps around is drawn as a stub."""
    if len(lattice.extent) == 1:
        angles = 2 * np.pi * np.arange(lattice.sites) / lattice.sites
        places = np.c_[np.cos(angles), np.sin(angles)]
        return places, places[lattice.bonds]
    cells = np.transpose(np.unravel_index(np.arange(lattice.sites), lattice.extent))
    first, second = cells[lattice.bonds.T]
    steps = (
        (second - first) % lattice.extent * np.where((second < first).any(axis=1), 0.5, 1)[:, None]
    )
    basis = np.array(_BASES[lattice.shape])
    return cells @ basis, np.stack([first, first + steps], axis=1) @ basis


def _draw_speckle(axes: Axes, dataset: Dataset, system: Speckle, rows: slice) -> None:
    potential = dataset.inputs(rows)["potential"][0]
    if "wavefunction" in dataset.header.columns:
        state = dataset.label("wavefunction", rows)[0]
    else:
        state = solvers.solve(
            system, inputs=potential, wavefunction=True, tolerance=1e-8, comm=Serial()
        )["wavefunction"][0]
    position = np.arange(system.points) * system.spacing
    axes.plot(position, potential, label="$V(x)$")
    axes.axhline(potential.mean(), color="black", linewidth=0.8, label="$V_0$")
    axes.axhline(dataset.label("energy", rows)[0], color="C3", linestyle="-.", label="$E$")
    axes.set(xlabel=r"$x/\gamma$", ylabel="energy / $E_c$", xlim=(0, system.length))
    axes.legend(loc="upper left")
    if np.isfinite(state).all():
        twin = axes.twinx()
        twin.semilogy(position, np.maximum(state**2 / system.spacing, 1e-25), "--", color="C2")
        twin.set_ylabel(r"$\gamma\,|\phi(x)|^2$", color="C2")
