"""The orders in which a graph's sites are laid along the chain."""

from collections.abc import Iterable, Iterator

import numpy as np

_SLACK = 1.15
"""How many times wider than the narrowest an order may be, and still serve a later descent."""

_FAINT, _LEAST_WEIGHT = 1e-7, 0.003
"""The strength whose square no cutoff resolves, and what even such a bond counts for."""

_STARTS = 6
"""Sites from which an order is grown, and angles at which a periodic graph is folded."""


def bond_matrix(sites: int, bonds: np.ndarray, values: np.ndarray | float) -> np.ndarray:
    """The symmetric matrix of values on bonds. Bonds that coincide add."""
    matrix = np.zeros((sites, sites))
    np.add.at(matrix, tuple(bonds.T), values)
    return matrix + matrix.T


def bond_weights(strengths: np.ndarray) -> np.ndarray:
    """What each bond adds to ln(bond dimension), from its strength over the quantum term.

    A weak bond needs fewer orders of perturbation theory, in proportion to 1/ln(1/strength), and
    a faint one none at all. It still costs a little time.
    """
    size = np.clip(np.abs(strengths), _FAINT, 1)
    orders = 1 / (1 - np.log(size)) * (1 - np.log(size) / np.log(_FAINT))
    return (orders + _LEAST_WEIGHT) * (strengths != 0)


def cuts(order: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weight of the bonds across each link of the chain, from their symmetric matrix."""
    forward = np.triu(weights[np.ix_(order, order)])
    return np.cumsum(forward.sum(axis=1) - forward.sum(axis=0))[:-1]


def narrow_orders(
    weights: np.ndarray, known: Iterable[np.ndarray] = (), first: int = 0
) -> Iterator[np.ndarray]:
    """The order with the smallest cuts, then without end others that differ most from all before.

    `known` are orders worth trying, and the sites below `first` always stay together at one end.
    Bond dimensions grow exponentially with the cut, hence the score.
    """
    found = [*known, *_spectral(weights), *_grown(weights, first)]
    orders = np.array([order[np.argsort(order >= first, kind="stable")] for order in found])
    scores = np.array([np.logaddexp2.reduce(cuts(order, weights)) for order in orders])
    scores = np.maximum(scores - np.log2(len(weights) - 1), 0)
    rising = np.argsort(scores.round(6), kind="stable")
    orders = orders[rising[scores[rising] <= _SLACK * scores.min() + 1e-9]]
    likeness = np.abs(np.atleast_2d(np.corrcoef(np.argsort(orders))))
    used, direction = np.zeros(len(orders)), 1
    while True:
        best = np.argmin(used)
        yield orders[best][::direction]
        used, direction = used + likeness[best] ** 4, -direction


def _spectral(weights: np.ndarray) -> Iterator[np.ndarray]:
    """Sites sorted by the graph's longest waves. A ring or a torus comes out folded flat."""
    for matrix in (weights, 1.0 * (weights > weights.max() / 8)):
        waves = np.linalg.eigh(np.diag(matrix.sum(axis=1)) - matrix)[1][:, 1:3]
        for angle in np.pi * np.arange(_STARTS) / _STARTS:
            height = np.cos(angle) * waves[:, 0] + np.sin(angle) * waves[:, -1]
            yield np.argsort(height.round(9), kind="stable")


def _grown(weights: np.ndarray, first: int) -> np.ndarray:
    """From several sites at once, add the site that widens the cut least, or has waited longest."""
    sites, degrees = len(weights), weights.sum(axis=1)
    allowed = first or sites
    spread = np.arange(_STARTS) * allowed // _STARTS
    latest = np.r_[np.argmin(degrees[:allowed]), spread]
    each = np.arange(len(latest))
    orders = np.empty((len(latest), sites), int)
    widening = np.tile(degrees + degrees.sum() * (np.arange(sites) >= allowed), (len(latest), 1))
    reached = np.full(widening.shape, float(sites))
    strong = weights > weights.max() / 8
    for place in range(sites):
        orders[:, place] = latest
        widening -= 2 * weights[latest]
        widening[each, latest] = np.inf
        reached[strong[latest] & (reached == sites)] = place
        # An unreached site would open a second front, however few bonds it has.
        latest = np.argmin(widening + 1e-6 * reached + degrees.max() * (reached == sites), axis=1)
    return orders
