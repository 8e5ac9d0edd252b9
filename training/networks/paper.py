"""The networks of Saraceni, Cantori and Pilati (2020), Appendix A.

Inputs and targets are standardised, which the first and the last layer could absorb.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import pairwise
from typing import TypeVar, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from solvers.systems import Arrays, System
from training.networks.base import Network, Standard
from training.networks.convolution import convolve
from training.options import ConvolutionOptions, DenseOptions, ExtensiveOptions

Layer = TypeVar("Layer", nn.Linear, nn.Conv1d)
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu_,
    "elu": functional.elu_,
}
"""In place, so that the gradient of elu comes from its result, without a second exponential."""


class Scaled(Network):
    """A network whose `body` maps standardised descriptors to E/N, or for speckle to E."""

    def __init__(self, system: System, interleaved: bool) -> None:
        super().__init__()
        self.interleaved = interleaved
        self.channels = 1 if interleaved else len(system.input_names)
        self.descriptor, self.energy = Standard(), Standard()
        if system.kind == "speckle":  # these networks read every point of the fine grid
            self.piece_sites = 320

    def body(self, descriptors: Tensor) -> Tensor:
        raise NotImplementedError

    def describe(self, inputs: Arrays, system: System) -> np.ndarray:
        stacked = np.stack([inputs[name] for name in system.input_names], axis=1)
        if self.interleaved:
            return stacked.transpose(0, 2, 1).reshape(len(stacked), 1, -1)
        return stacked

    def calibrate(self, descriptors: Tensor, targets: Tensor, system: System) -> None:
        self.descriptor.fit(descriptors)
        self.energy.fit(targets / self.extent(system))

    def extent(self, system: System) -> float:
        """The energy divided by the quantity that `body` learns."""
        return 1 if system.kind == "speckle" else system.width

    def forward(self, descriptors: Tensor, system: System) -> Tensor:
        reduced = self.body(self.descriptor.reduce(descriptors))
        return self.output(self.energy.restore(reduced) * self.extent(system), system)

    def output(self, energies: Tensor, system: System) -> Tensor:
        return energies.relu() if system.kind == "speckle" else energies


class _Headed(Scaled):
    head: _Head

    def readout(self) -> list[nn.Linear]:
        return [self.head.last]


class Dense(_Headed):
    """All-to-all layers, which tie the network to one size."""

    def __init__(self, system: System, options: DenseOptions) -> None:
        super().__init__(system, options.layout == "interleaved")
        self.head = _Head(system.width * len(system.input_names), options)

    def body(self, descriptors: Tensor) -> Tensor:
        return self.head(descriptors.flatten(1))


class GlobalMax(_Headed):
    """Convolutions, the maximum of each filter over the whole system, and dense layers."""

    average = False

    def __init__(self, system: System, options: ConvolutionOptions) -> None:
        super().__init__(system, options.layout == "interleaved")
        self.stack = _Convolutions(self.channels, options, self.average, pool_last=False)
        self.head = _Head(options.filters, options)

    def body(self, descriptors: Tensor) -> Tensor:
        maps = self.stack(descriptors)
        return self.head(maps.mean(-1) if self.average else maps.amax(-1))


class GlobalAverage(GlobalMax):
    """The same with averages in the local and the global pooling."""

    average = True


class Extensive(_Headed):
    """E = Σ over overlapping periodic tiles of one small network (Mills et al., 2019).

    Where the focus does not divide the size, the last tile counts by the share that is its own.
    """

    def __init__(self, system: System, options: ExtensiveOptions) -> None:
        super().__init__(system, interleaved=False)
        self.focus, self.context = options.focus, options.context
        self.stack = _Convolutions(self.channels, options, average=False, pool_last=True)
        width = self.focus + 2 * self.context
        for _ in range(options.convolutions // options.pool_every):
            width = math.ceil(width / options.pool)
        self.head = _Head(options.filters * width, options)

    def extent(self, system: System) -> float:
        return system.width / self.focus

    def calibrate(self, descriptors: Tensor, targets: Tensor, system: System) -> None:
        super().calibrate(descriptors, targets, system)
        self.energy.spread *= self.extent(system) ** 0.5  # the spread of one tile's energy

    def body(self, descriptors: Tensor) -> Tensor:
        rows, _, sites = descriptors.shape
        starts = torch.arange(0, sites, self.focus, device=descriptors.device)
        within = torch.arange(-self.context, self.focus + self.context, device=starts.device)
        tiles = descriptors[:, :, (starts[:, None] + within) % sites].permute(2, 0, 1, 3)
        energies = self.head(self.stack(tiles.flatten(0, 1)).flatten(1)).view(-1, rows).T
        return (energies * ((sites - starts).clamp_max(self.focus) / sites)).sum(1)


class _Convolutions(nn.Module):
    """Zero-padded convolutions of unit stride. A pooling keeps an incomplete last tile."""

    def __init__(
        self, channels: int, options: ConvolutionOptions, average: bool, pool_last: bool
    ) -> None:
        super().__init__()
        self.options, self.average = options, average
        count = options.convolutions
        self.pooled = range(options.pool_every, count + pool_last, options.pool_every)
        widths = [channels] + [options.filters] * (count - 1)
        self.layers = nn.ModuleList(
            _glorot(nn.Conv1d(width, options.filters, options.kernel)) for width in widths
        )

    def forward(self, maps: Tensor) -> Tensor:
        activate, maps = _ACTIVATIONS[self.options.activation], maps.mT
        for number, layer in enumerate(cast(list[nn.Conv1d], self.layers), start=1):
            maps = convolve(maps, layer)
            if number not in self.pooled or self.options.pool == 1:
                maps = activate(maps)
            elif self.average:
                maps = self._pool(functional.avg_pool2d, activate(maps))
            else:  # a maximum commutes with the activation, which then has less to do
                maps = activate(self._pool(functional.max_pool2d, maps))
        return maps[..., : self.options.filters].mT

    def _pool(self, pooling: Callable[..., Tensor], maps: Tensor) -> Tensor:
        """As images of height one with channels last, maps get torch's vectorised kernels."""
        images = maps[:, None].permute(0, 3, 1, 2)
        return pooling(images, (1, self.options.pool), ceil_mode=True).permute(0, 2, 3, 1)[:, 0]


class _Head(nn.Module):
    """Dense layers and the single output neuron."""

    def __init__(self, inputs: int, options: DenseOptions) -> None:
        super().__init__()
        self.activation = options.activation
        widths = [inputs, *options.hidden]
        self.layers = nn.ModuleList(_glorot(nn.Linear(*pair)) for pair in pairwise(widths))
        self.last = _glorot(nn.Linear(widths[-1], 1))

    def forward(self, values: Tensor) -> Tensor:
        for layer in self.layers:
            values = _ACTIVATIONS[self.activation](layer(values))
        return self.last(values)[:, 0]


def _glorot(layer: Layer) -> Layer:
    """Start as Keras does, in which the paper's networks were written."""
    nn.init.xavier_uniform_(layer.weight)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer
