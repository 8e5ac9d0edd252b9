"""The convolutional network of Robledo Moreno, Carleo and Georges (2020), for one size."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from solvers.runtime.errors import QuenchedError
from solvers.systems import Arrays, System
from training.density_options import CorrelatorOptions
from training.networks.base import Network, Standard


class Correlator(Network):
    """ReLU convolutions of width 2, then one dense sigmoid layer with a neuron for each pair.

    The input is standardised, and the output starts at the training set's mean with its spread
    as the unit. The first and the last layer could absorb both.
    """

    def __init__(self, system: System, options: CorrelatorOptions) -> None:
        super().__init__()
        sites, left = system.width, system.width - options.convolutions
        if left < 1:
            raise QuenchedError(f"{options.convolutions} convolutions leave none of {sites} sites")
        channels = [1, *[options.filters] * options.convolutions]
        self.stack = nn.ModuleList(nn.Conv1d(*pair, 2) for pair in pairwise(channels))
        for layer in self.convolutions():
            if layer.ndim > 1:
                nn.init.kaiming_normal_(layer, nonlinearity="relu")
        self.last = nn.Linear(left * options.filters, sites * (sites - 1) // 2)
        nn.init.zeros_(self.last.weight)
        self.density, self.logit = Standard(), Standard()

    def describe(self, inputs: Arrays, system: System) -> np.ndarray:
        return inputs["density"]

    @torch.no_grad()
    def calibrate(self, descriptors: Tensor, targets: Tensor, system: System) -> None:
        self.density.fit(descriptors)
        logits = targets.logit(1e-4)
        self.logit.fit(logits - logits.mean(0))
        self.last.bias.copy_(self.logit.reduce(logits.mean(0)))

    def forward(self, descriptors: Tensor, system: System) -> Tensor:
        maps = self.density.reduce(descriptors)[:, None]
        for layer in self.stack:
            maps = layer(maps).relu()
        # Thousands of inputs to each neuron would otherwise need a learning rate of their own.
        reduced = self.last(maps.flatten(1) / self.last.in_features**0.5)
        values = self.logit.restore(reduced).sigmoid().to(descriptors.dtype)
        first, second = torch.triu_indices(system.width, system.width, 1, device=values.device)
        matrix = values.new_zeros(len(values), system.width, system.width)
        matrix[:, first, second] = values
        return matrix + matrix.mT + descriptors.diag_embed()
