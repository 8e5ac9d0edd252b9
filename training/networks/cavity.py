"""Message passing along the bonds of a ring: the core of the `periodic` networks."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from solvers.systems import Arrays, System
from training.networks.base import Network, Standard

_WINDOW_SITES = 8192


class Cavity(nn.Module):
    """A learned cavity method. Tensors have the layout (direction, site, instance, channel).

    The message from site j along a bond sums up all that j hears from its *other* bonds,

        m(j → k) = |J| g(bond) ⊙ tanh(b(bond) + W Σ_{l ≠ k} m(l → j)),

    and is iterated `depth` times. All directions share their weights, so translations and
    reflections only permute the outputs, and a bond of zero strength carries nothing.
    """

    def __init__(self, features: int, channels: int, depth: int, outputs: int) -> None:
        super().__init__()
        self.depth = depth
        self.embed = _layer(features, channels)
        self.gate = _layer(channels, channels, gain=2.0)
        self.drive = _layer(channels, channels, gain=2.0)
        self.relay = _layer(channels, channels, gain=1.5, bias=False)
        self.bond = _layer(3 * channels, channels)
        self.bond_out = _layer(channels, outputs, gain=0.1)
        self.site = _layer(channels, channels)
        self.site_out = _layer(channels, outputs, gain=0.1)

    def forward(self, features: Tensor, strength: Tensor | None, steps: tuple[int, ...]) -> Tensor:
        """The terms of each site, (site, instance, output). Direction i leads to j + steps[i]."""
        reverse = _reverse(features.shape[1], steps, features.device)

        def deliver(sent: Tensor) -> Tensor:
            return sent.flatten(0, 1).index_select(0, reverse).view(sent.shape)

        bond = silu(self.embed(features))
        gate, drive = self.gate(bond), self.drive(bond)
        if strength is not None:
            gate = gate * strength
        heard = deliver(gate * _squash(drive))
        for _ in range(self.depth - 1):
            heard = deliver(gate * _squash(drive + self.relay(_others(heard))))
        terms = self.bond_out(silu(self.bond(torch.cat([_others(heard), heard, bond], -1))))
        if strength is not None:
            terms = terms * strength
        return terms.sum(0) + self.site_out(silu(self.site(heard.sum(0))))

    def messages(self) -> Iterator[nn.Parameter]:
        for layer in (self.embed, self.gate, self.drive, self.relay):
            yield from layer.parameters()


class Periodic(Network):
    """A network of local terms and a pooling, which reads a long ring a window at a time."""

    cavity: Cavity
    energy: Standard

    def grid(self, inputs: Arrays, system: System) -> np.ndarray:
        """What the network reads of each instance, (rows, values, sites)."""
        raise NotImplementedError

    def features(self, grid: np.ndarray, system: System) -> np.ndarray:
        """What each directed bond of the ring `grid` shows, (rows, direction, site, feature)."""
        raise NotImplementedError

    def reach(self, system: System) -> int:
        """The distance beyond which nothing changes a site's terms."""
        raise NotImplementedError

    def terms(self, features: Tensor, system: System) -> Tensor:
        """The local terms, (site, instance, output)."""
        raise NotImplementedError

    def pool(self, terms: Tensor) -> Tensor:
        """Reduce over the first axis. Pooling the pooled parts must equal pooling the whole."""
        raise NotImplementedError

    def finish(self, pooled: Tensor, system: System) -> Tensor:
        """The energies."""
        raise NotImplementedError

    def describe(self, inputs: Arrays, system: System) -> np.ndarray:
        return self.features(self.grid(inputs, system), system)

    def forward(self, descriptors: Tensor, system: System) -> Tensor:
        return self.finish(self.pool(self.terms(descriptors, system)), system)

    def infer(self, inputs: Arrays, system: System) -> Tensor:
        grid = self.grid(inputs, system)
        sites, halo = grid.shape[-1], self.reach(system)
        window = max(_WINDOW_SITES, 2 * halo)
        if sites <= window + 2 * halo:
            return self(self.tensor(self.features(grid, system)), system)
        parts = []
        for start in range(0, sites, window):
            stop = min(start + window, sites)
            piece = grid[..., np.arange(start - halo, stop + halo) % sites]
            terms = self.terms(self.tensor(self.features(piece, system)), system)
            parts.append(self.pool(terms[halo:-halo].double()))
        return self.finish(self.pool(torch.stack(parts)), system)

    def convolutions(self) -> Iterator[nn.Parameter]:
        return self.cavity.messages()

    def readout(self) -> list[nn.Linear]:
        return [self.cavity.bond_out, self.cavity.site_out]


def _squash(values: Tensor) -> Tensor:
    """½ tanh(x/2), at a third of the cost of torch's tanh."""
    return torch.sigmoid(values) - 0.5


def _others(heard: Tensor) -> Tensor:
    return heard.flip(0) if len(heard) == 2 else heard.sum(0) - heard


@lru_cache(maxsize=64)
def _reverse(sites: int, steps: tuple[int, ...], device: torch.device) -> Tensor:
    """For each directed bond, the index of the same bond seen from its other end."""
    site = torch.arange(sites, device=device)
    back = [steps.index(-step if -step in steps else step) for step in steps]
    return torch.cat([i * sites + (site + s) % sites for i, s in zip(back, steps, strict=True)])


def _layer(inputs: int, outputs: int, gain: float = 1.0, bias: bool = True) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=bias)
    nn.init.normal_(layer.weight, std=gain / inputs**0.5)
    if bias:
        nn.init.normal_(layer.bias, std=0.3 * gain)
    return layer
