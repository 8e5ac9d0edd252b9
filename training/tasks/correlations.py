"""From the density to the correlations ⟨n_i n_j⟩."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from solvers.datasets.reader import Dataset
from solvers.systems import Arrays, System
from training.baselines import connected, pairs
from training.tasks.density import DensityTask
from training.tasks.pair_bounds import within_bounds

_SMALLEST = 1e-4
"""Relative errors are taken against at least this: a lone particle has ⟨n_i n_j⟩ = 0."""


class Correlations(DensityTask):
    """Networks give ⟨n_i n_j⟩, (rows, N, N). Every error is a mean over the pairs i < j."""

    def targets(self, dataset: Dataset, rows: slice) -> np.ndarray:
        return pairs(dataset.label("density_correlations", rows)).astype(np.float32)

    def output_shape(self, system: System) -> tuple[int, ...]:
        return system.width, system.width

    def loss(self, output: Tensor, targets: Tensor, system: System) -> Tensor:
        """Each row's RMS error. Left unsquared, a few hard rows do not drown the others."""
        return (_errors(output, targets).square().mean(1) + 1e-18).sqrt()

    def prediction(
        self, outputs: np.ndarray, inputs: Arrays, system: System, calibration: Any
    ) -> Arrays:
        correlations = within_bounds(outputs.mean(0), inputs["density"])
        prediction = {"density": inputs["density"], "density_correlations": correlations}
        if len(outputs) > 1:
            prediction["disagreement"] = np.sqrt(pairs(outputs.var(0, ddof=1)).mean(1))
        return prediction

    def compare(self, prediction: Arrays, dataset: Dataset, rows: slice) -> Arrays:
        exact = dataset.label("density_correlations", rows)
        error = np.abs(pairs(prediction["density_correlations"] - exact))
        return {
            "rmse": np.sqrt((error**2).mean(1)),
            "relative_error": (error / pairs(exact).clip(_SMALLEST)).mean(1),
            "max_error": error.max(1),
            "connected_rms": np.sqrt((pairs(connected(exact)) ** 2).mean(1)),
        }

    def metrics(self, compared: Arrays) -> dict[str, Any]:
        rmse, size = (math.sqrt(np.mean(compared[k] ** 2)) for k in ("rmse", "connected_rms"))
        return {
            "rmse": rmse,
            "relative_error": float(compared["relative_error"].mean()),
            "max_error": float(compared["max_error"].max()),
            "connected_error": rmse / size if size else None,
            "product_rmse": size,
        }


class RelativeCorrelations(Correlations):
    """The same with the paper's loss, the mean relative error."""

    def loss(self, output: Tensor, targets: Tensor, system: System) -> Tensor:
        return (_errors(output, targets).abs() / targets.clamp_min(_SMALLEST)).mean(1)


def _errors(output: Tensor, targets: Tensor) -> Tensor:
    sites = output.shape[-1]
    first, second = torch.triu_indices(sites, sites, 1, device=output.device)
    return output.flatten(1).index_select(1, first * sites + second) - targets
