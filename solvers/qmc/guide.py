"""The guiding wave function, and its flip ratios for a block of walkers.

Every guide has the form ψ(s) = exp(Σ_{i<j} A_ij s_i s_j) Π_a cosh^p(Σ_j W_aj s_j), with sparse A
and W, and p = 1 or ½. It is positive and even under a global flip, like the ground state.
"""

from __future__ import annotations

import math
from typing import NamedTuple, Self

import numpy as np

from solvers.qmc.lanes import absolute, exp, load, spread, sqrt, store
from solvers.runtime.kernels import kernel

LARGEST_WEIGHT = 1.25
"""Bound on |W|, which keeps the difference in `flip_ratios` accurate in single precision."""

Tables = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class Guide(NamedTuple):
    """`parameters` holds A for each of `pairs`, then W in the order of `unit_sites`."""

    parameters: np.ndarray
    pairs: np.ndarray
    partner_start: np.ndarray
    """Site j's entries in `partners` and `partner_pair` start here, as in a CSR matrix."""
    partners: np.ndarray
    partner_pair: np.ndarray
    unit_start: np.ndarray
    unit_sites: np.ndarray
    root: bool
    """Whether p = ½."""

    @classmethod
    def of(cls, pair: np.ndarray, hidden: np.ndarray, root: bool = False) -> Self:
        """From a dense symmetric A and a dense W, with NaN where there is no parameter."""
        paired, linked = ~np.isnan(pair), ~np.isnan(hidden)
        upper = np.triu(paired)
        number = np.zeros(pair.shape, int)
        number[upper] = np.arange(upper.sum())
        indices = (
            np.argwhere(upper),
            np.r_[0, paired.sum(axis=1).cumsum()],
            paired.nonzero()[1],
            (number + number.T)[paired],
            np.r_[0, linked.sum(axis=1).cumsum()],
            linked.nonzero()[1],
        )
        weights = hidden[linked].clip(-LARGEST_WEIGHT, LARGEST_WEIGHT)
        parameters = np.r_[pair[upper], weights].astype(np.float32)
        return cls._make([parameters, *(np.array(i, np.uint32, order="C") for i in indices), root])

    def logarithm(self, states: np.ndarray) -> np.ndarray:
        """ln ψ of states of shape (count, sites), up to a constant."""
        pair, weights = np.split(self.parameters.astype(float), [len(self.pairs)])
        links = np.cumsum(states[:, self.unit_sites] * weights, axis=1)
        angles = np.diff(np.pad(links, ((0, 0), (1, 0)))[:, self.unit_start], axis=1)
        units = np.logaddexp(angles, -angles).sum(axis=1)
        return states[:, self.pairs].prod(axis=2) @ pair + (0.5 if self.root else 1) * units


@kernel(error_model="numpy")
def tabulate(guide: Guide) -> Tables:
    """−2A for each partner, 2W and tanh 2W for each link, and Π_a cosh 2W_aj for each site."""
    pair = np.empty(len(guide.partners), np.float32)
    for k in range(len(pair)):
        pair[k] = -2 * guide.parameters[guide.partner_pair[k]]
    doubled = np.empty(len(guide.unit_sites), np.float32)
    slopes = np.empty(len(doubled), np.float32)
    scales = np.empty(len(guide.partner_start) - 1, np.float64)
    for j in range(len(scales)):
        scales[j] = 1.0
    weights = guide.parameters[len(guide.pairs) :]
    for k in range(len(doubled)):
        doubled[k] = 2 * weights[k]
        slopes[k] = _tanh(np.float64(doubled[k]))
    # From the rounded tanh, so that a flip and its reverse have reciprocal ratios.
    for k in range(len(doubled)):
        scales[guide.unit_sites[k]] *= 1.0 - np.float64(slopes[k]) ** 2
    for j in range(len(scales)):
        scales[j] = 1.0 / math.sqrt(scales[j])
    return pair, doubled, slopes, scales


@kernel(inline="always")
def _tanh(x: float) -> float:
    """Lambert's continued fraction, which vectorises and errs by under 1e-10 for |x| ≤ 2.5."""
    y = x * x
    top = 34459425.0 + y * (4729725.0 + y * (135135.0 + y * (990.0 + y)))
    return x * top / (34459425.0 + y * (16216200.0 + y * (945945.0 + y * (13860.0 + 45.0 * y))))


@kernel(error_model="numpy")
def activate(guide: Guide, doubled: np.ndarray, spins: np.ndarray, units: np.ndarray) -> None:
    """Write t_a = tanh Σ_j W_aj s_j to row a of `units`, given 2W."""
    start, linked = guide.unit_start, guide.unit_sites
    for a in range(len(units)):
        angle = spread(0.0)
        for k in range(start[a], start[a + 1]):
            angle += doubled[k] * load(spins, linked[k])
        store(units, a, 1.0 - 2.0 / (exp(angle) + 1.0))


@kernel(error_model="numpy")
def flip_ratios(
    guide: Guide, tables: Tables, spins: np.ndarray, units: np.ndarray, ratios: np.ndarray
) -> None:
    """Write ψ(s with spin j flipped)/ψ(s) to row j of `ratios`, and their sum to the last row.

    All arrays have a column for each lane. `units` receives t_a = tanh θ_a, with θ = Ws. It uses
    cosh(θ_a − 2W_aj s_j)/cosh θ_a = cosh 2W_aj · |s_j − t_a tanh 2W_aj|. Nothing is carried from
    flip to flip, so rounding cannot build up, and the work is the number of parameters.
    """
    pair, doubled, slopes, scales = tables
    sites, start, linked = len(scales), guide.unit_start, guide.unit_sites
    for j in range(sites):
        store(ratios, j, spread(scales[j]))
    activate(guide, doubled, spins, units)
    for a in range(len(units)):
        unit = load(units, a)
        for k in range(start[a], start[a + 1]):
            site = linked[k]
            store(ratios, site, load(ratios, site) * (load(spins, site) - unit * slopes[k]))
    summed = spread(0.0)
    for j in range(sites):
        ratio = absolute(load(ratios, j))
        if guide.root:
            ratio = sqrt(ratio)
        if len(pair):
            field = spread(0.0)
            for k in range(guide.partner_start[j], guide.partner_start[j + 1]):
                field += pair[k] * load(spins, guide.partners[k])
            ratio *= exp(field * load(spins, j))
        store(ratios, j, ratio)
        summed += ratio
    store(ratios, sites, summed)
