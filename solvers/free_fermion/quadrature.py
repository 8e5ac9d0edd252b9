"""Zolotarev's rule: sign σ ≈ Σ weight·σ/(σ² + node²), with the fewest nodes for a range of σ."""

from __future__ import annotations

import math

import numpy as np
from numba.extending import register_jitable

from solvers.free_fermion.lanes import LANES
from solvers.free_fermion.wide import dtype_of, exp

_LOG_HIGHEST_LOW = math.log(0.01)
"""A range at least this wide lets the product for the elliptic function end after `_FACTORS`."""
_FACTORS = 4
_TOP = 1.01
"""The range goes a little beyond 1, because the nome is known only to its leading order."""


@register_jitable(error_model="numpy")
def rule(log_low: float, log_lone: float, accuracy: float) -> tuple[np.ndarray, np.ndarray]:
    """Wide nodes and weights that reach `accuracy` from exp(`log_low`) to 1, and at one lone σ.

    They are the midpoint rule in u for (2/π) ∫ σ/(σ² + ω²) dω, with ω ∝ sc u, Jacobi's function.
    The lone σ, −∞ if there is none, must lie so far below the range that one node serves it.
    The number of nodes is a multiple of `LANES`.
    """
    period = math.log(4 * _TOP) - min(log_low, _LOG_HIGHEST_LOW) + 0.01
    lone = int(log_lone > -math.inf)
    needed = int(period * math.log(4 / accuracy) / math.pi**2) + 1 + lone
    size = LANES * ((needed + LANES - 1) // LANES)
    nodes, weights = np.empty(size, dtype_of(exp(0.0))), np.empty(size, dtype_of(exp(0.0)))
    step, nome = period / (size - lone), math.exp(-2 * period)
    for k in range(size - lone):
        u = (k + 0.5) * step
        below, above = math.exp(-2 * u), math.exp(2 * (u - period))
        value, growth = 2 * _TOP * (1 - below), (1 + below) / (1 - below)
        below *= nome
        for factor in range(_FACTORS):
            change = 2 * above / (1 - above) - 2 * below / (1 - below)
            if factor % 2:
                value, growth = value * (1 - above) * (1 - below), growth - change
            else:
                value, growth = value / ((1 - above) * (1 - below)), growth + change
            below, above = below * nome, above * nome
        nodes[k] = exp(u - period) * value
        weights[k] = nodes[k] * (2 / math.pi * step * growth)
    if lone:
        nodes[-1] = exp(log_lone)
        weights[-1] = nodes[-1] * 2.0
    return nodes, weights
