"""Correlations from the density at any size, with the ring's symmetries and sum rules built in."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear, silu

from solvers.systems import Arrays, System
from training.density_options import PeriodicCorrelatorOptions, periodic_correlator
from training.networks.base import Network
from training.networks.pair_features import END_SIGNS, SHARED_SIGNS, chords, pair_features
from training.tasks.density import fermions

_FREE_AMPLITUDE = 1 / (2 * math.pi**2)
_PIVOT = 3.0
"""At this distance κ leaves the wave unchanged, which lets it be learned apart from b."""
_PAIRS_AT_ONCE = 2**13
_END = len(END_SIGNS)


class PeriodicCorrelator(Network):
    """One small network, shared by all pairs, gives the coefficients of two power laws:

        ⟨n_i n_j⟩ − ρ_i ρ_j = a/d² + (b + b' cos θ + b'' cos 2k_F l)/d^(2κ),

    where d is the chord distance. All five start at their values for free fermions, and the
    network is told nothing about the clean ring with interaction.
    """

    signs: Tensor

    def __init__(self, system: System, options: PeriodicCorrelatorOptions) -> None:
        super().__init__()
        channels, signs = options.channels, torch.tensor(2 * END_SIGNS + SHARED_SIGNS).float()
        self.register_buffer("signs", signs, persistent=False)
        self.embed = nn.Linear(len(signs), channels)
        self.layers = nn.ModuleList(nn.Linear(channels, channels) for _ in range(options.depth))
        self.site = nn.Linear(2 * channels, channels)
        self.last = nn.Linear(channels, 5)
        for layer in (self.embed, *self.layers):
            nn.init.normal_(layer.weight, std=1.0 / layer.in_features**0.5)
        with torch.no_grad():
            self.embed.weight[:, -2:] = 0  # the flux acts only once a training has seen it
            self.last.weight.zero_()
            self.last.bias.copy_(torch.tensor([-1.0, 0.0, 0.0, 1 / _PIVOT, 0.0]))

    def describe(self, inputs: Arrays, system: System) -> np.ndarray:
        return np.concatenate([pair_features(part) for part in _parts(inputs, system)])

    def forward(self, descriptors: Tensor, system: System) -> Tensor:
        return complete(self._connected(descriptors), descriptors[:, :, 0, -1])

    def infer(self, inputs: Arrays, system: System) -> Tensor:
        """Finish in double precision, so that the diagonal and the sum rule hold to rounding."""
        periodic_correlator(fermions(system))
        parts = [self._connected(self.tensor(pair_features(p))) for p in _parts(inputs, system)]
        density = torch.tensor(inputs["density"], dtype=torch.float64, device=self.device)
        return complete(torch.cat(parts).double(), density)

    def convolutions(self) -> Iterator[nn.Parameter]:
        return self.embed.parameters()

    def _connected(self, features: Tensor) -> Tensor:
        """The connected correlations of the pairs (i, i + l), shape (rows, site, distance)."""
        ring = _ring(features.shape[1], features.dtype, features.device)
        hidden = self._invariants(features[..., :-1])
        hidden = hidden + silu(self.layers[0](hidden))
        hidden = hidden + self._from_sites(hidden, ring)
        for layer in self.layers[1:]:
            hidden = hidden + silu(layer(hidden))
        smooth, exponent, plain, shifted, rigid = self.last(hidden).unbind(-1)
        wave = plain + shifted * features[..., 2 * _END] + rigid * features[..., 2 * _END + 1]
        # κ stays between 0 and 2, so that no density can make the power overflow.
        decay = (-2 * (1 + exponent.tanh()) * (ring.chord / _PIVOT).log()).exp()
        return _FREE_AMPLITUDE * (smooth / ring.chord**2 + wave * decay / _PIVOT)

    def _invariants(self, features: Tensor) -> Tensor:
        """The first layer, averaged over swapping the ends and over particles and holes."""
        first, second, shared = self.embed.weight.split([_END, _END, len(SHARED_SIGNS)], 1)
        weight = torch.cat([self.embed.weight, torch.cat([second, first, shared], 1)])
        weight, bias = torch.cat([weight, weight * self.signs]), self.embed.bias.repeat(4)
        averages = [
            silu(linear(piece, weight, bias)).unflatten(1, (4, -1)).sum(1) / 2
            for piece in features.flatten(0, 2).split(_PAIRS_AT_ONCE)
        ]
        return torch.cat(averages).unflatten(0, features.shape[:3])

    def _from_sites(self, hidden: Tensor, ring: _Ring) -> Tensor:
        """Tell each pair about the other pairs of its two sites, and about the whole ring."""
        weights = ring.once / ring.chord
        weighted = hidden * (weights / weights.sum() / 2)[:, None]
        site = weighted.sum(2).index_add(1, ring.partners, weighted.flatten(1, 2))
        site = silu(self.site(torch.cat([site, site.mean(1, keepdim=True).expand_as(site)], -1)))
        return site[:, :, None] + site.index_select(1, ring.partners).view(hidden.shape)


def complete(connected: Tensor, density: Tensor) -> Tensor:
    """⟨n_i n_j⟩ from the connected part by (site, distance), with ⟨n_i n_i⟩ = ρ_i and the sum rule.

    A fixed particle number makes each row of the connected part add up to zero. What a row
    misses is taken off as (λ_i + λ_j)/d², which spares the small correlations of distant sites.
    """
    rows, sites, _ = connected.shape
    ring = _ring(sites, density.dtype, density.device)
    matrix = connected.new_zeros(rows, sites * sites)
    matrix = matrix.index_copy(1, ring.entries, (connected * ring.once).flatten(1))
    matrix = matrix.view(rows, sites, sites)
    matrix = matrix + matrix.mT + (density * (1 - density)).diag_embed()
    shift = matrix.sum(2) @ ring.balance
    matrix = matrix - ring.nearness * (shift[:, :, None] + shift[:, None])
    return matrix + density[:, :, None] * density[:, None]


class _Ring(NamedTuple):
    chord: Tensor
    once: Tensor
    """One for each distance, but ½ for opposite sites, which are listed from both ends."""
    nearness: Tensor
    """1/d² between all sites."""
    balance: Tensor
    """From the rows' sums to the λ of `complete`."""
    partners: Tensor
    """The second site of each pair."""
    entries: Tensor
    """Where each pair stands in a flattened N × N matrix."""


@lru_cache(maxsize=16)
def _ring(sites: int, dtype: torch.dtype, device: torch.device) -> _Ring:
    site, distance = np.arange(sites)[:, None], np.arange(1, sites // 2 + 1)
    nearness = np.where(site == site.T, np.inf, chords(sites, site - site.T)) ** -2.0
    balance = np.linalg.inv(np.diag(nearness.sum(1)) + nearness)
    reals = (chords(sites), np.where(2 * distance == sites, 0.5, 1.0), nearness, balance)
    partners = (site + distance) % sites
    indices = (partners, sites * site + partners)
    return _Ring(
        *(torch.tensor(values, dtype=dtype, device=device) for values in reals),
        *(torch.tensor(values.flatten(), device=device) for values in indices),
    )


def _parts(inputs: Arrays, system: System) -> Iterator[np.ndarray]:
    density, step = inputs["density"], max(1, 2 * _PAIRS_AT_ONCE // system.width**2)
    return (density[start : start + step] for start in range(0, len(density), step))
