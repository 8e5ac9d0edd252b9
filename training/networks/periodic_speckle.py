"""`periodic` for speckle: the lowest of the energies that the wells of the potential offer."""

from __future__ import annotations

from typing import cast

import numpy as np
import torch
from torch import Tensor

from solvers.runtime.errors import QuenchedError
from solvers.systems import Arrays, Speckle, System
from training.networks.base import Standard
from training.networks.cavity import Cavity, Periodic
from training.options import PeriodicSpeckleOptions
from training.potentials import smooth_modes, too_rough

_POINTS_PER_CELL = 4
_SEEN = np.arange(-3, 8)
"""The coarse points that a bond shows, counted from its site in its direction."""
_TEMPERATURE = 0.05
"""Of the soft minimum, in units of the energy's spread."""


class PeriodicSpeckle(Periodic):
    """E = soft minimum over sites of a local energy, read from a coarse grid.

    The grid has four points per shortest wavelength and starts at the potential's highest
    point, so shifting or mirroring the fine grid only shifts or mirrors the coarse one.
    """

    def __init__(self, system: Speckle, options: PeriodicSpeckleOptions) -> None:
        super().__init__()
        self.band = options.bandwidth
        self.cavity = Cavity(2 * len(_SEEN), options.channels, options.depth, 1)
        self.energy, self.potential = Standard(), Standard()

    def describe(self, inputs: Arrays, system: System) -> np.ndarray:
        if too_rough(inputs["potential"], system.size, self.band).any():
            raise QuenchedError(
                "a potential is too rough for the coarse grid of `periodic`, which leaves out "
                f"wavelengths below {1 / self.band:g} correlation lengths. Train with a larger "
                "--option bandwidth=, or use global-max"
            )
        return super().describe(inputs, system)

    def grid(self, inputs: Arrays, system: System) -> np.ndarray:
        potential = inputs["potential"]
        cells, stretch = self._cells(system)
        modes = smooth_modes(potential, system.size, self.band)[:, : (system.width + 1) // 2]
        peak = potential.argmax(1)[:, None] / system.width
        shifted = modes * np.exp(2j * np.pi * peak * np.arange(modes.shape[1]))
        coarse = np.fft.irfft(shifted, cells * _POINTS_PER_CELL, norm="forward") * stretch**2
        return coarse.reshape(len(coarse), cells, _POINTS_PER_CELL).transpose(0, 2, 1)

    def features(self, grid: np.ndarray, system: System) -> np.ndarray:
        coarse = grid.transpose(0, 2, 1).reshape(len(grid), -1).astype(np.float32)
        site = np.arange(0, coarse.shape[1], _POINTS_PER_CELL)[:, None]
        return coarse[:, np.stack([site + _SEEN, site - _SEEN]) % coarse.shape[1]]

    def calibrate(self, descriptors: Tensor, targets: Tensor, system: System) -> None:
        self.potential.fit(descriptors)
        self.energy.fit(targets * self._cells(system)[1] ** 2)

    def reach(self, system: System) -> int:
        return self.cavity.depth + len(_SEEN)

    def terms(self, features: Tensor, system: System) -> Tensor:
        potential = self.potential.reduce(features.permute(1, 2, 0, 3).contiguous())
        # The wave function lives where the potential is low, and hardly feels a barrier's height.
        seen = torch.cat([potential, 4 * torch.sigmoid(-2 * potential - 2) - 1], -1)
        return self.cavity(seen, None, (1, -1))

    def pool(self, terms: Tensor) -> Tensor:
        return -_TEMPERATURE * torch.logsumexp(terms / -_TEMPERATURE, 0)

    def finish(self, pooled: Tensor, system: System) -> Tensor:
        return self.energy.restore(pooled[:, 0]) / self._cells(system)[1] ** 2

    def _cells(self, system: System) -> tuple[int, float]:
        """The number of sites, and their spacing over the nominal one.

        A length that holds no whole number of cells is rescaled exactly: stretching x by a
        turns V into a²V and E into a²E.
        """
        nominal = 4 * self.band * cast(Speckle, system).length / _POINTS_PER_CELL
        cells = max(3, round(nominal))
        return cells, nominal / cells
