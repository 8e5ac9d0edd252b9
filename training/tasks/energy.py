"""From the disorder to the ground-state energy."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from solvers.datasets.reader import Dataset
from solvers.systems import Arrays, Fermions, Speckle, System
from solvers.systems.bounds import energy_bounds
from training.tasks.base import Task

_SIGMAS_95 = 1.96


class Energy(Task):
    """Squared errors in units of the dataset's variance, so that a loss reads as 1 − R²."""

    calibrates = True
    least_squares = True

    def targets(self, dataset: Dataset, rows: slice) -> np.ndarray:
        return dataset.label("energy", rows)

    def loss_unit(self, targets: np.ndarray) -> float:
        return _variance(targets) or 1.0

    def loss(self, output: Tensor, targets: Tensor, system: System) -> Tensor:
        return (output - targets).square()

    def calibration(self, held_out: Sequence[tuple[System, np.ndarray, np.ndarray]]) -> Any:
        """Scale the members' spread so that 95% of the held-out errors lie within 1.96 of it.

        A few members often agree by chance, so their mean variance is added as a floor.
        """
        variances = [outputs.var(0) / _extent(system) for system, outputs, _ in held_out]
        floor = max(float(np.concatenate(variances).mean()), 1e-30)
        ratios = [
            np.abs(outputs.mean(0) - targets) / _spread(outputs, system, floor)
            for system, outputs, targets in held_out
        ]
        factor = np.quantile(np.concatenate(ratios), 0.95, method="higher") / _SIGMAS_95
        return {"floor": floor, "factor": float(factor)}

    def prediction(
        self, outputs: np.ndarray, inputs: Arrays, system: System, calibration: Any
    ) -> Arrays:
        energy = outputs.mean(0)
        if (known := ~np.isnan(energy)).any():
            bounds = _bounds(system, {name: values[known] for name, values in inputs.items()})
            energy[known] = energy[known].clip(*bounds)
        prediction = {"energy": energy}
        if calibration:
            spread = _spread(outputs, system, calibration["floor"])
            prediction["energy_uncertainty"] = calibration["factor"] * spread
        return prediction

    def raised(self, prediction: Arrays, offsets: np.ndarray, system: System) -> Arrays:
        particles = system.sectors[0] if isinstance(system, Fermions) else 1
        return {**prediction, "energy": prediction["energy"] + particles * offsets}

    def compare(self, prediction: Arrays, dataset: Dataset, rows: slice) -> Arrays:
        compared = {
            "exact": self.targets(dataset, rows),
            "predicted": prediction["energy"],
            # Imported labels may come without an error.
            "label_error": np.nan_to_num(dataset.label("energy_error", rows)),
        }
        if "energy_uncertainty" in prediction:
            compared["uncertainty"] = prediction["energy_uncertainty"]
        return compared

    def metrics(self, compared: Arrays) -> dict[str, Any]:
        exact, noise = compared["exact"], compared["label_error"]
        error, variance = compared["predicted"] - exact, _variance(exact)
        found: dict[str, Any] = {
            "r2": None,
            "rmse": math.sqrt(np.mean(error**2)),
            "bias": float(error.mean()),
            "mae": float(np.abs(error).mean()),
            "max_error": float(np.abs(error).max()),
            "r2_error": None,
            "label_rms_error": math.sqrt(np.mean(noise**2)),
            "r2_ceiling": None,
        }
        if variance:
            unexplained = float(np.mean(error**2)) / variance
            # The delta method for a ratio of two means over the same rows.
            influence = (error**2 - unexplained * (exact - exact.mean()) ** 2) / variance
            found["r2"] = 1 - unexplained
            found["r2_error"] = float(influence.std(ddof=1)) / math.sqrt(len(exact))
            found["r2_ceiling"] = 1 - found["label_rms_error"] ** 2 / variance
        if "uncertainty" in compared:
            sigma = np.hypot(compared["uncertainty"], noise)
            found["coverage_68"] = float(np.mean(np.abs(error) <= sigma))
            found["coverage_95"] = float(np.mean(np.abs(error) <= _SIGMAS_95 * sigma))
            found["mean_uncertainty"] = float(compared["uncertainty"].mean())
        return found


def _bounds(system: System, inputs: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """Speckle's best bounds half solve it, which would flatter a network and double its time."""
    if isinstance(system, Speckle):
        return inputs["potential"].min(1), inputs["potential"].mean(1)
    return energy_bounds(system, inputs)


def _variance(energies: np.ndarray) -> float:
    """The variance, or zero where the energies differ by rounding only."""
    variance = float(energies.var())
    return variance if variance > (1e-13 * energies.mean()) ** 2 else 0.0


def _extent(system: System) -> int:
    """How the variance of independent local errors grows with the size."""
    return 1 if system.kind == "speckle" else system.width


def _spread(outputs: np.ndarray, system: System, floor: float) -> np.ndarray:
    return np.sqrt(outputs.var(0) + floor * _extent(system))
