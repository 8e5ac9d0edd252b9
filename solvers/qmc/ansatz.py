"""Which terms each kind of guide has for an instance, and their values before learning."""

from __future__ import annotations

import numpy as np

from solvers.qmc.graph import Graph
from solvers.qmc.guide import Guide

_PARTNERS = 12
_LOCAL_SITES = 13
_SITES_PER_DOMAIN_UNIT = 16
_DOMAIN_SITES = 50
_LEAST_INFLUENCE = 0.03
"""Below it one spin changes another's flip ratio by a few percent at the most."""


def first_guide(
    kind: str, graph: Graph, walkers: np.ndarray, rng: np.random.Generator, valleys: bool = False
) -> Guide:
    """The guide to start from. `walkers` are the whole annealed population.

    With `valleys`, no term joins sites that hardly influence each other. Within one valley such a
    term fits as well as a true one, but in the next it has the wrong sign. The wide units are
    such terms too, once stiff spins hold the domains in place.
    """
    sites = graph.sites
    no_pairs, no_units = np.full((sites, sites), np.nan), np.empty((0, sites))
    if kind == "none":
        return Guide.of(no_pairs, no_units)
    pair = _perturbative_pairs(graph)
    if kind == "rbm":
        noise = rng.normal(0, 0.02, pair.shape)
        return Guide.of(no_pairs, 0.5 * np.eye(sites) + 2 * pair + noise, root=True)
    influence = _influence(graph)
    linked = (influence > _LEAST_INFLUENCE) | (not valleys)
    order = np.where(linked, _ranks(influence), np.inf)
    paired = (order + order.T <= 2 * _PARTNERS) & ~np.eye(sites, dtype=bool)
    if kind == "pair":
        return Guide.of(np.where(paired, pair, np.nan), no_units)
    near = order < _LOCAL_SITES
    local = near * (0.8 * np.eye(sites) + pair.clip(-0.4, 0.4) + rng.normal(0, 0.02, pair.shape))
    # Near its usual angle ln cosh θ acts as a sum of pairs, which must not be counted twice.
    angles = np.sqrt(np.mean((walkers @ local.T) ** 2, axis=0))
    # A part stays, because the first-order pairs order the spins too little.
    pair -= 0.7 * (local.T * np.tanh(angles) / angles) @ local
    units = np.where(near, local, np.nan)
    if not (valleys and len(graph.stiff)):
        units = np.r_[units, _domain_units(walkers, _pieces(linked), rng)]
    return Guide.of(np.where(paired, pair, np.nan), units)


def omits_bonds(guide: Guide, graph: Graph, least: float) -> bool:
    """Whether a guide with pair terms has none for some coupling stronger than `least`."""
    omitted = np.triu(np.abs(graph.matrix()) > least)
    omitted[tuple(guide.pairs.T)] = False
    return bool(len(guide.pairs) and omitted.any())


def _perturbative_pairs(graph: Graph) -> np.ndarray:
    """A = J/4 for weak couplings, and a flip ratio near 1/h against a strong local field h."""
    fields = np.maximum(graph.strongest_fields, 1e-9)
    response = np.arcsinh(fields / 2) / (2 * fields)
    return graph.matrix() * (response[:, None] + response) / 2


def _influence(graph: Graph) -> np.ndarray:
    """How strongly two sites are linked: a sum over paths, damped at each bond."""
    scale = np.sqrt(np.maximum(graph.strongest_fields, 1e-9))
    paths = np.linalg.inv(np.eye(graph.sites) - 0.9 * abs(graph.matrix()) / np.outer(scale, scale))
    return paths / np.sqrt(np.outer(paths.diagonal(), paths.diagonal()))


def _pieces(linked: np.ndarray) -> np.ndarray:
    """A number for each site, which is the same for those that a path of links joins."""
    if linked.all():  # the usual case, which is spared a slow import
        return np.zeros(len(linked), int)
    from scipy.sparse.csgraph import connected_components

    return connected_components(linked)[1]


def _ranks(values: np.ndarray) -> np.ndarray:
    """Each entry's place within its row, from 0 for the largest."""
    return np.argsort(np.argsort(-values, kind="stable"), kind="stable")


def _domain_units(walkers: np.ndarray, piece: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Wide units along the main patterns of the walkers' spin correlations.

    Such a unit saturates at the sign of a domain's order. That gives each spin its own mean field
    without breaking the symmetry, which pairs can imitate only by linking all sites. It stays
    within one `piece`, which numbers the groups of sites that are linked.
    """
    count, sites = walkers.shape
    correlations = walkers.T.astype(float) @ walkers / count * (piece[:, None] == piece)
    patterns, pivots = [], []
    for _ in range(max(2, sites // _SITES_PER_DOMAIN_UNIT)):
        pivot = np.argmax((correlations**2).sum(axis=0))
        pivots.append(pivot)
        patterns.append(correlations[pivot] / np.sqrt(correlations[pivot, pivot] + 1e-6))
        correlations -= np.outer(patterns[-1], patterns[-1])
    units = 0.1 * np.array(patterns) + rng.normal(0, 0.02, (len(patterns), sites))
    units[1:][_ranks(abs(units[1:])) >= _DOMAIN_SITES] = np.nan
    units[piece[pivots, None] != piece] = np.nan
    return units
