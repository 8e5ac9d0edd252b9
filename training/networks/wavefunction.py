"""A dense ReLU network from the density to the ground state (Robledo Moreno et al., 2020)."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from solvers.systems import Arrays, Fermions, System
from training.density_options import WavefunctionOptions, amplitudes
from training.networks.base import Network
from training.networks.charts import Atlas, atlas


class DenseWavefunction(Network):
    """One dense network for each particle number, which the density's sum selects."""

    whitening: Tensor

    def __init__(self, system: Fermions, options: WavefunctionOptions) -> None:
        super().__init__()
        self._numbers, self._dimension = system.sectors, amplitudes(system)
        self.sectors = nn.ModuleList(
            _Sector(atlas(system.sites, number, options.symmetric), self._dimension, options)
            for number in self._numbers
        )
        self.register_buffer("whitening", torch.eye(system.sites))

    def describe(self, inputs: Arrays, system: System) -> np.ndarray:
        return inputs["density"]

    def calibrate(self, descriptors: Tensor, targets: Tensor, system: System) -> None:
        """Give all wave numbers the same spread: near 2k_F the density varies far more."""
        power = torch.fft.rfft(descriptors, norm="ortho").abs().square().mean(0)
        power[0] = torch.inf
        gain = (power + 1e-4 * power[1:].max() + 1e-12).rsqrt()
        unit = torch.fft.rfft(torch.eye(system.width).to(descriptors))
        self.whitening.copy_(torch.fft.irfft(unit * gain, system.width))

    def forward(self, descriptors: Tensor, system: System) -> Tensor:
        whitened = (descriptors - descriptors.mean(1, keepdim=True)) @ self.whitening
        if len(self.sectors) == 1:
            return self.sectors[0](descriptors, whitened)
        states = descriptors.new_zeros(len(descriptors), self._dimension)
        particles = descriptors.sum(1).round()
        for number, sector in zip(self._numbers, self.sectors, strict=True):
            if len(rows := (particles == number).nonzero()[:, 0]):
                states = states.index_copy(0, rows, sector(descriptors[rows], whitened[rows]))
        return states


class _Sector(nn.Module):
    """The layers see every image of the density, and give one amplitude per orbit for each.

    That costs about as much as giving all amplitudes once, and each row teaches up to 4N times.
    """

    crests: Tensor
    sources: Tensor
    flips: Tensor
    places: Tensor
    weights: Tensor

    def __init__(self, tables: Atlas, dimension: int, options: WavefunctionOptions) -> None:
        super().__init__()
        self._dimension = dimension
        for name in ("crests", "sources", "flips", "places", "weights"):
            table = torch.tensor(getattr(tables, name))
            table = table.float() if table.is_floating_point() else table
            self.register_buffer(name, table, persistent=False)
        widths = [tables.crests.shape[1], *[options.width] * options.depth]
        self.hidden = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(widths))
        self.last = nn.Linear(options.width, len(tables.reference))
        with torch.no_grad():
            self.last.weight.mul_(0.1)
            self.last.bias.copy_(torch.tensor(tables.reference * dimension**0.5))

    def forward(self, density: Tensor, whitened: Tensor) -> Tensor:
        chart = (density @ self.crests.T).argmax(1)
        sources = self.sources[chart]
        signal = whitened.gather(1, sources.flatten(1)).view(sources.shape)
        signal = self.hidden[0](signal * self.flips[chart][..., None]).relu()
        for layer in self.hidden[1:]:
            signal = signal + layer(signal).relu()
        parts = (self.last(signal) * self.weights[chart]).flatten(1)
        state = parts.new_zeros(len(parts), self._dimension)
        state = state.scatter_add(1, self.places[chart].flatten(1), parts)
        return nn.functional.normalize(state, dim=1)
