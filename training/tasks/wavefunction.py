"""From the density to the ground state's amplitudes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from torch import Tensor

from solvers.datasets.columns import Status
from solvers.datasets.reader import Dataset
from solvers.operators.fermions import FermionSector, basis, leading_sign
from solvers.systems import Arrays, Fermions, System
from training.baselines import pairs
from training.tasks.degeneracy import ground_level, representative
from training.tasks.density import DensityTask, fermions, particle_numbers

_sector = lru_cache(maxsize=4)(FermionSector)


class Wavefunction(DensityTask):
    """Networks give a normalised vector in the sector of the density's particle number.

    The infidelity is 1 − |⟨exact|predicted⟩|. A degenerate row has no density of its own, so it
    is shown one of its states' densities and scored by the overlap with its whole level.
    """

    def require(self, dataset: Dataset, labels: Sequence[str]) -> None:
        dataset.label("wavefunction", slice(0, 0))
        dataset.require()

    def inputs(self, dataset: Dataset, rows: slice) -> Arrays:
        density = dataset.label("density", rows)
        for row, (sector, level) in _levels(dataset, rows).items():
            density[row] = sector.density(representative(sector, level))
        return {"density": density}

    def targets(self, dataset: Dataset, rows: slice) -> np.ndarray:
        return dataset.label("wavefunction", rows).astype(np.float32)

    def output_shape(self, system: System) -> tuple[int, ...]:
        return (math.comb(system.width, fermions(system).sectors[0]),)

    def loss(self, output: Tensor, targets: Tensor, system: System) -> Tensor:
        # For unit vectors this is 1 − |overlap|, without the cancellation.
        aligned = targets.where((output * targets).sum(1, keepdim=True) >= 0, -targets)
        return (output - aligned).square().sum(1) / 2

    def prediction(
        self, outputs: np.ndarray, inputs: Arrays, system: System, calibration: Any
    ) -> Arrays:
        outputs = outputs * np.where(np.vecdot(outputs, outputs[0]) < 0, -1, 1)[..., None]
        state = outputs.mean(0)
        state *= leading_sign(state) / np.linalg.norm(state, axis=1, keepdims=True)
        prediction = {"particles": particle_numbers(inputs["density"]), "wavefunction": state}
        if len(outputs) > 1:
            prediction["disagreement"] = 1 - np.abs(np.vecdot(outputs, state)).mean(0)
        return prediction

    def in_full(self, prediction: Arrays, system: System) -> Arrays:
        states = np.zeros((len(prediction["particles"]), 2**system.width))
        for number in fermions(system).sectors:
            (rows,) = np.nonzero(prediction["particles"] == number)
            states[rows[:, None], basis(system.width, number)] = prediction["wavefunction"][rows]
        states[np.isnan(prediction["wavefunction"][:, 0])] = np.nan
        return {**prediction, "wavefunction": states}

    def compare(self, prediction: Arrays, dataset: Dataset, rows: slice) -> Arrays:
        state, exact = prediction["wavefunction"], dataset.label("wavefunction", rows)
        correlations = dataset.label("density_correlations", rows)
        levels = _levels(dataset, rows)
        for row, (sector, level) in levels.items():
            nearest = (level @ state[row]) @ level
            size = np.linalg.norm(nearest)
            exact[row] = nearest / size if size else level[0]
            correlations[row] = sector.correlations(exact[row])
        potential = dataset.label("potential", rows)
        energy, rebuilt = rebuild(prediction, potential, fermions(dataset.system))
        error = rebuilt - correlations
        return {
            "infidelity": (1 - np.abs(np.vecdot(state, exact))).clip(0),
            "density_error": np.sqrt((error.diagonal(axis1=1, axis2=2) ** 2).mean(1)),
            "correlation_error": np.sqrt((pairs(error) ** 2).mean(1)),
            "energy_error": energy - dataset.label("energy", rows),
            "degenerate": np.isin(np.arange(len(state)), list(levels)),
        }

    def metrics(self, compared: Arrays) -> dict[str, Any]:
        infidelity = compared["infidelity"]
        return {
            "median_infidelity": float(np.median(infidelity)),
            "mean_infidelity": float(infidelity.mean()),
            "p99_infidelity": float(np.quantile(infidelity, 0.99)),
            "max_infidelity": float(infidelity.max()),
            **{
                f"{name}_rmse": math.sqrt(np.mean(compared[f"{name}_error"] ** 2))
                for name in ("density", "energy", "correlation")
            },
            "degenerate_rows": int(compared["degenerate"].sum()),
        }


def rebuild(
    prediction: Arrays, potential: np.ndarray, ring: Fermions
) -> tuple[np.ndarray, np.ndarray]:
    """The energies of predicted states in `potential`, and their ⟨n_i n_j⟩."""
    energy, correlations = np.empty(len(potential)), np.empty((*potential.shape, ring.sites))
    for number in np.unique(prediction["particles"]).tolist():
        rows = prediction["particles"] == number
        sector, states = _sector(ring, number), prediction["wavefunction"][rows]
        energy[rows] = sector.energy(states, potential[rows])
        correlations[rows] = sector.correlations(states)
    return energy, correlations


def _levels(dataset: Dataset, rows: slice) -> dict[int, tuple[FermionSector, np.ndarray]]:
    """The ground levels of those of `rows` that are degenerate."""
    found = {}
    for row in np.flatnonzero(dataset.status(rows) == Status.DEGENERATE).tolist():
        number = int(dataset.label("particles", rows)[row])
        sector = _sector(fermions(dataset.system), number)
        potential = dataset.label("potential", rows)[row]
        found[row] = sector, ground_level(sector, potential)
    return found
