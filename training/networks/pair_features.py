"""What `periodic-correlator` sees of a density from each pair of sites. Free of torch.

The pair (i, l) joins site i to j = i + l, for l up to N/2. Two kinds of physics describe it.
Free fermions with the same density say how disorder cuts off and shifts the correlations.
Bosonisation adds the phase θ = 2π × (the particles passed) of the 2k_F wave, and the amplitude
with which disorder has pinned that wave between and around the two sites.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from training.baselines import by_distance
from training.networks.kohn_sham import density_matrix

_CONTRASTS = (1.0, 0.5)
"""Repulsion lets a weaker potential make the same density, so a fainter copy is solved too."""
_NEAR = (-1, 0, 1)
_KERNELS = 4

END_SIGNS = [-1] * (2 + _KERNELS) + [1] * _KERNELS + [-1] * len(_NEAR) + [1] * 5 * len(_CONTRASTS)
"""What the particle-hole exchange does to each feature of an end."""
SHARED_SIGNS = [1, 1, -1, -1] + [1] * 3 * len(_CONTRASTS) + [1] * 4
"""The same for the pair's own: first cos θ and cos 2k_F l, last the flux's two."""


def chords(sites: int, steps: np.ndarray | None = None) -> np.ndarray:
    """(N/π) sin(πl/N), which stands for l in a ring's power laws. By default l = 1 … N/2."""
    steps = np.arange(1, sites // 2 + 1) if steps is None else steps
    return sites / np.pi * np.abs(np.sin(np.pi / sites * steps))


def pair_features(density: np.ndarray) -> np.ndarray:
    """Shape (rows, site, distance, feature): those of i, those of j, the pair's own, and ρ_i.

    Site j's are site i's in the mirrored ring, so a reflection only swaps the two sets.
    """
    sites = density.shape[1]
    site, distance = np.arange(sites), np.arange(1, sites // 2 + 1)
    particles = density.sum(1).round()[:, None]
    filling = particles / sites
    # Scaled by distance, the squared density matrix of the clean ring is 0 or 1 at half filling.
    scale = (np.pi * chords(sites, site[:, None] - site)) ** 2
    free = [scale * density_matrix(filling + c * (density - filling)) ** 2 for c in _CONTRASTS]
    first, phase = _end(density, free)
    second, _ = _end(density[:, ::-1], [matrix[:, ::-1, ::-1] for matrix in free])
    second = second[:, sites - 1 - (site[:, None] + distance) % sites, distance - 1]

    phase, uniform = phase[..., distance], 2 * np.pi * filling[..., None] * distance
    shared = [np.cos(phase), np.cos(uniform), 3 * np.sin(phase), np.sin(uniform)]
    for matrix in free:
        shared += [_shifted(matrix, -step, step) for step in (0, 1, -1)]
    chord = chords(sites)
    share = np.pi * chord / sites
    # With an even particle number the ring is one of bosons threaded by half a flux quantum.
    flux = 1 - particles[..., None] % 2
    # Only short distances are named. Far apart, the power laws alone describe a uniform density.
    shared += [2 / chord**2, distance == 1]
    shared += [flux, flux * share, density[..., None]]
    return np.concatenate([first, second, _stacked(shared)], -1)


def _end(density: np.ndarray, free: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The features of each pair's first end, and θ from each site to those that follow it."""
    rows, sites = density.shape
    site = np.arange(sites)
    ahead = density[:, (site[:, None] + site) % sites]
    deviation = ahead - density.mean(1)[:, None, None]
    # Counting each end half leaves out the staggered density, which moves no particle.
    phase = 2 * np.pi * (ahead.cumsum(-1) - (ahead + ahead[..., :1]) / 2)
    waves = np.stack([np.cos(phase), np.sin(phase)])
    real, imaginary = ((waves * deviation) @ _kernels(sites)).reshape(2, rows, sites, _KERNELS, -1)
    # One amplitude dominates the whole ring, so the rest is shown as differences from it.
    whole = real[:, :, 0]
    share = np.pi * chords(sites) / sites
    features = [
        whole,
        whole / share**0.5,
        whole * share,
        *(3 * (real[:, :, k] - whole) for k in range(1, _KERNELS)),
    ]
    features += [3 * imaginary[:, :, k] for k in range(_KERNELS)]
    # A pinned amplitude m enters the correlations as m·d^K, and saturates.
    features = [np.arcsinh(3 * chords(sites) ** 0.5 * amplitude) for amplitude in features]
    rest = deviation - whole[..., :1] * waves[0]
    features += [10 * rest[..., step, None] for step in _NEAR]
    for matrix in free:
        features += [_shifted(matrix, *steps) for steps in ((1, 0), (-1, 0), (1, 1))]
        bonds = 2 * _shifted(matrix, 0, 0)[..., :1]
        features += [bonds - 1.5, np.roll(bonds, 1, 1) - 1.5]
    return _stacked(features), phase


def _shifted(matrix: np.ndarray, first: int, second: int) -> np.ndarray:
    """The entries [i + first, j + second] for all pairs, mapped from [0, 1] to [−1, 1]."""
    moved = by_distance(np.roll(matrix, (-first, -second), (1, 2)))
    return 2 * moved[..., 1 : matrix.shape[1] // 2 + 1] - 1


def _stacked(features: list) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*features), -1, dtype=np.float32)


@lru_cache(maxsize=8)
def _kernels(sites: int) -> np.ndarray:
    """Weights by (step from i, kernel × distance): the ring, the arc to j, and either side of i."""
    step, distance = np.arange(sites)[:, None], np.arange(1, sites // 2 + 1)
    inside = (step < distance) + (step == distance) / 2 - (step == 0) / 2
    near = 1 / (1 + chords(sites, step))
    kernels = np.hstack([np.ones_like(inside), inside, inside * near, (1 - inside) * near])
    return kernels / kernels.sum(0)
