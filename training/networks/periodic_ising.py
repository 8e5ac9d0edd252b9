"""`periodic` for the Ising ring: a sum of local energies on the graph of its bonds."""

from __future__ import annotations

from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from solvers.systems import Arrays, Ising, System
from training.networks.base import Standard
from training.networks.cavity import Cavity, Periodic
from training.networks.fractions import FREQUENCIES, fractions
from training.networks.loops import LOOP_LENGTHS, directed_couplings, directions, loop_sums
from training.options import PeriodicIsingOptions

_RING_DECAYS = (0.1, 0.25, 0.5)
"""Per site, for each part of the ring term, before training."""
# Longer loops are more numerous; these bring each length's sum to order one.
_LOOP_SCALES = np.array([1.0, 0.5, 0.25, 0.125], np.float32)


class PeriodicIsing(Periodic):
    """E = Σ_j ε_j, plus for a plain chain a term for the loop that goes round the ring.

    The network sees |J| and products around loops, so it is gauge invariant, and it sees the
    true graph, so the extra loops of a small ring are not mistaken for the bulk. The ring term
    is bounded by min(|∏J| / Γ^N, its inverse), as the exact one is: it cannot turn into a
    constant, which would bias the energy per site of every other size.
    """

    unit: Tensor

    def __init__(self, system: Ising, options: PeriodicIsingOptions) -> None:
        super().__init__()
        self.chain = system.far_range is None
        features = 2 if self.chain else 2 + 2 * len(LOOP_LENGTHS)
        outputs = 1 + len(_RING_DECAYS) * self.chain
        self.cavity = Cavity(features, options.channels, options.depth, outputs)
        self.energy = Standard()
        self.register_buffer("unit", torch.ones(()))
        self.far_sight = options.reach if self.chain else 0
        if self.far_sight:
            self.fractions = nn.Linear(FREQUENCIES, outputs, bias=False)
            nn.init.zeros_(self.fractions.weight)
        if self.chain:
            self.ring = nn.Linear(2 * len(_RING_DECAYS), 1, bias=False)
            nn.init.zeros_(self.ring.weight)

    def grid(self, inputs: Arrays, system: System) -> np.ndarray:
        return np.stack([inputs[name] for name in system.input_names], axis=1)

    def features(self, grid: np.ndarray, system: System) -> np.ndarray:
        ring = cast(Ising, system)
        steps = directions(grid.shape[-1], ring.far_range)
        bonds = directed_couplings(grid, ring.far_range) / ring.field
        if self.far_sight:
            strongest = max(map(abs, ring.coupling_range)) / ring.field
            beyond = fractions(bonds, self.far_sight, strongest)
            return np.concatenate([bonds[..., None], beyond], axis=-1, dtype=np.float32)
        if self.chain:
            return bonds[..., None]

        def dressed(stiffness: np.ndarray) -> np.ndarray:
            beyond = np.stack([np.roll(stiffness, -step, -1) for step in steps], axis=1)
            return (bonds / np.sqrt(stiffness[:, None] * beyond)).astype(np.float32)

        # A loop's weight in perturbation theory about the paramagnet and about the ordered state.
        disordered = dressed(np.sqrt(1 + (bonds**2).sum(1)) / 2)
        ordered = dressed((1 + np.abs(bonds).sum(1) ** 2) ** 1.5 / 10)
        loops = [loop_sums(weights, steps) * _LOOP_SCALES for weights in (disordered, ordered)]
        return np.concatenate([np.abs(bonds)[..., None], *loops], axis=-1, dtype=np.float32)

    def calibrate(self, descriptors: Tensor, targets: Tensor, system: System) -> None:
        self.energy.fit(targets / (system.width * cast(Ising, system).field))
        self.energy.spread *= system.width**0.5  # the spread of one site's energy
        self.unit.copy_(descriptors[..., 0].square().mean().sqrt().clamp_min(1e-6))

    def reach(self, system: System) -> int:
        steps = directions(system.width, cast(Ising, system).far_range)
        local = (self.cavity.depth + LOOP_LENGTHS[-1]) * max(steps)
        return max(local, self.far_sight)

    def terms(self, features: Tensor, system: System) -> Tensor:
        features = features.permute(1, 2, 0, 3)
        steps = directions(system.width, cast(Ising, system).far_range)
        strength = (features[..., :1].abs() / self.unit).contiguous()
        loops = [] if self.chain else [features[..., 1:]]
        # For uniform couplings these two have a mean near zero and a spread near one.
        seen = torch.cat([1.7 * strength - 1.5, strength.square() - 1, *loops], -1)
        terms = self.cavity(seen, 0.6 * strength, steps)
        if not self.chain:
            return terms
        if self.far_sight:
            terms = terms + self.fractions(features[0, ..., 1:] + features[1, ..., 1:])
        bond = features[0, ..., :1]
        decay = terms[..., 1:] + terms.new_tensor(_RING_DECAYS)
        return torch.cat([terms[..., :1], bond.abs().clamp_min(1e-30).log(), bond < 0, decay], -1)

    def readout(self) -> list[nn.Linear]:
        layers = super().readout() + ([self.ring] if self.chain else [])
        return layers + ([self.fractions] if self.far_sight else [])

    def pool(self, terms: Tensor) -> Tensor:
        return terms.sum(0)

    def finish(self, pooled: Tensor, system: System) -> Tensor:
        total = pooled[:, 0]
        if self.chain:
            sign = 1 - 2 * (pooled[:, 2:3] % 2)
            drift = pooled[:, 1:2]  # ln(|∏J| / Γ^N)
            weight = 2 * (-torch.logaddexp(drift.logaddexp(-drift), pooled[:, 3:] - drift)).exp()
            ring = torch.cat([sign * weight, weight.square()], -1)
            total = total + self.ring(ring.to(self.unit))[:, 0]
        per_site = self.energy.restore(total / system.width)
        return per_site * (system.width * cast(Ising, system).field)
