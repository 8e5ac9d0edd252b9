"""What the loop, `evaluate` and `predict` ask of a task."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from solvers.datasets.instances import Instances, Source, read_inputs
from solvers.datasets.reader import Dataset
from solvers.runtime.errors import QuenchedError
from solvers.systems import Arrays, System


class Task(ABC):
    """A map from inputs to targets, with its loss and its measures of success.

    Wherever `outputs` appears it stacks those of an ensemble's members: (members, rows, ...).
    """

    calibrates: ClassVar[bool] = False
    """Whether an ensemble's `calibration` is to be fitted."""
    least_squares: ClassVar[bool] = False
    """Whether the loss is the squared error of one number, so that a linear solve can finish."""
    reads_disorder: ClassVar[bool] = True
    """Whether the network is shown the system's inputs, and not something that takes solving."""

    def require(self, dataset: Dataset, labels: Sequence[str]) -> None:
        """Refuse a test set that cannot be scored."""
        dataset.require(*labels)

    def inputs(self, dataset: Dataset, rows: slice) -> Arrays:
        """What the network is shown."""
        return dataset.inputs(rows)

    def read(self, source: Source, system: System) -> Instances:
        """The same from a user's file or dict, checked, with `system` at the size found there."""
        return read_inputs(source, system)

    @abstractmethod
    def targets(self, dataset: Dataset, rows: slice) -> np.ndarray:
        """What `loss` compares the network's output with."""

    def output_shape(self, system: System) -> tuple[int, ...]:
        """Of the network's output for one row."""
        return ()

    def loss_unit(self, targets: np.ndarray) -> float:
        """What a dataset's losses are divided by, from a sample of its targets."""
        return 1.0

    @abstractmethod
    def loss(self, output: Tensor, targets: Tensor, system: System) -> Tensor:
        """The loss of each row, shape (rows,)."""

    def calibration(self, held_out: Sequence[tuple[System, np.ndarray, np.ndarray]]) -> Any:
        """JSON data for `prediction`, from (system, outputs, targets) of the validation rows."""
        return None

    @abstractmethod
    def prediction(
        self, outputs: np.ndarray, inputs: Arrays, system: System, calibration: Any
    ) -> Arrays:
        """What `predict` returns, with an ensemble's members combined. Outputs may be NaN."""

    def raised(self, prediction: Arrays, offsets: np.ndarray, system: System) -> Arrays:
        """The prediction once `offsets` are added to the rows' potentials."""
        return prediction

    def in_full(self, prediction: Arrays, system: System) -> Arrays:
        """What ``predict --full`` makes of a prediction."""
        raise QuenchedError("only a wave function can be given in full")

    @abstractmethod
    def compare(self, prediction: Arrays, dataset: Dataset, rows: slice) -> Arrays:
        """A few numbers per row, which are joined over the whole dataset for `metrics`."""

    @abstractmethod
    def metrics(self, compared: Arrays) -> dict[str, Any]:
        """The fields that `evaluate` reports."""
