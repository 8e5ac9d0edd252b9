"""Pictures of a dataset: one instance, and the distribution of the labels."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import solvers
from solvers.datasets.columns import Status
from solvers.datasets.reader import Dataset
from solvers.runtime.errors import QuenchedError, unknown
from solvers.runtime.files import replacing
from solvers.runtime.mpi import Serial
from solvers.systems import Speckle

_FORMATS = (".png", ".pdf", ".svg", ".jpg")
_SYMBOLS = {"couplings": "$J_j$", "far_couplings": "$J'_j$", "potential": "$v_j$"}


def draw_dataset(dataset: Dataset, row: int, path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise unknown("picture format", path.suffix, _FORMATS)
    if not 0 <= row < dataset.samples or dataset.status()[row] == Status.PENDING:
        raise QuenchedError(f"{dataset.path} has no solved row {row}")
    figure = Figure(figsize=(11, 4), layout="constrained")
    instance, spread = figure.subplots(1, 2, width_ratios=(3, 2))
    draw_instance(instance, dataset, row)
    instance.set_title(f"{dataset.system.kind}, size {dataset.system.size}, row {row}")
    energies = dataset["energy"]
    energies = energies[np.isfinite(energies)]
    # Energies that agree to rounding leave no room for bins.
    bins = np.histogram_bin_edges(energies.astype(np.float32).astype(float).round(6), "sqrt")
    spread.hist(np.clip(energies, bins[0], bins[-1]), bins.tolist(), histtype="stepfilled")
    spread.set(xlabel="ground-state energy", ylabel="instances", title=f"{len(energies)} labels")
    with replacing(path) as draft:
        figure.savefig(draft, dpi=150)


def draw_instance(axes: Axes, dataset: Dataset, row: int = 0) -> None:
    """Draw one instance's inputs, with its density or wave function on a second axis."""
    rows = slice(row, row + 1)
    if isinstance(dataset.system, Speckle):
        _draw_speckle(axes, dataset, dataset.system, rows)
        return
    for name, values in dataset.inputs(rows).items():
        axes.plot(values[0], drawstyle="steps-mid", label=_SYMBOLS[name])
    axes.set(xlabel="site $j$", ylabel="input")
    axes.legend(loc="upper left")
    if "density" in dataset.header.columns:
        twin = axes.twinx()
        twin.plot(dataset.label("density", rows)[0], "o--", color="C2")
        twin.set_ylabel(r"density $\rho_j$", color="C2")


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
