"""What the training loop asks of a network."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from solvers.systems import Arrays, System


class Network(nn.Module):
    """Maps instances to a task's output, in physical units. Built as ``Class(system, options)``.

    The work is split in two. `describe` has no weights and runs once per row; `forward` runs
    on its results at every step. Both are told the system, so one network serves many sizes.
    """

    piece_sites = 4096
    """Sites, or correlation lengths, in a pass that is no step: few enough to stay in cache."""
    band = math.inf
    """The highest frequency of a continuous potential that it reads, per correlation length."""

    def describe(self, inputs: Arrays, system: System) -> np.ndarray:
        """The descriptors of some instances, one row each. By default (rows, inputs, width)."""
        return np.stack(list(inputs.values()), axis=1)

    def calibrate(self, descriptors: Tensor, targets: Tensor, system: System) -> None:
        """Set scaling buffers from a sample of the training rows. Not called in a transfer."""

    def forward(self, descriptors: Tensor, system: System) -> Tensor:
        raise NotImplementedError

    def infer(self, inputs: Arrays, system: System) -> Tensor:
        """`describe` and `forward` in one. A network may override it to save memory."""
        return self(self.tensor(self.describe(inputs, system)), system)

    def convolutions(self) -> Iterator[nn.Parameter]:
        """The weights that ``--freeze-convolutions`` holds fixed."""
        for module in self.modules():
            if isinstance(module, nn.Conv1d | nn.Conv2d):
                yield from module.parameters()

    def readout(self) -> list[nn.Linear]:
        """Output layers whose first neuron the least-squares finish may refit.

        Each must be called once per pass, with the instances along the last axis but one.
        """
        return []

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def tensor(self, values: np.ndarray) -> Tensor:
        """`values` with the type and on the device of the weights."""
        return torch.from_numpy(np.ascontiguousarray(values)).to(next(self.parameters()))


class Standard(nn.Module):
    """The mean and spread of a quantity in the training set, saved with the weights."""

    mean: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros((), dtype=torch.float64))
        self.register_buffer("spread", torch.ones((), dtype=torch.float64))

    def fit(self, values: Tensor) -> None:
        spread, mean = torch.std_mean(values.double(), correction=0)
        self.mean.copy_(mean)
        self.spread.copy_(torch.where(spread > 1e-9 * mean.abs(), spread, 1.0))

    def reduce(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.spread

    def restore(self, values: Tensor) -> Tensor:
        """The inverse of `reduce`, in double precision: a large mean must not round the rest."""
        return torch.addcmul(self.mean, self.spread, values.double())
