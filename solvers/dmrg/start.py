"""Where a chain starts: in every classical arrangement at once, each with its Boltzmann weight.

The rest of the chain sees only a block's charge and the spins at its edge. One state for each
such *boundary* therefore holds the whole thermal superposition, and transfer matrices find it.
No valley or distribution of the particles is preferred but by its energy.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from solvers.dmrg.blocks import Basis, enlarged, offsets
from solvers.dmrg.terms import PARITY, Local, Terms

_DEPTH = 20
"""Boundaries whose best arrangement lies this many temperatures above the best are left out."""

_MOST_SEARCHED = 1 << 13
"""Boundaries followed at a cut. The search is exhaustive up to 14 spins at the edge."""

_MOST_KEPT = 64
"""Boundaries that a block starts with."""

_WEAK = 0.1
"""Weaker couplings, in units of the quantum term, would only multiply the boundaries."""


class _Cut(NamedTuple):
    """Move m leads from boundary `parents[m]`, with the new spin `spins[m]`, to `children[m]`.

    Under a parity, boundaries are told apart only up to a flip of all spins, and `signs` is −1 for
    the moves that need one.
    """

    parents: np.ndarray
    spins: np.ndarray
    signs: np.ndarray
    children: np.ndarray
    costs: np.ndarray
    charges: np.ndarray
    lowest: np.ndarray
    """For each boundary, the least energy of the block."""


def thermal_bases(terms: Terms, order: np.ndarray, temperature: float) -> list[Basis]:
    """The bases of the blocks that grow from the last site of `order`."""
    cuts = list(_cuts(terms, order[::-1]))
    dims = np.zeros(terms.modulus, np.int64)
    dims[0] = 1
    bases, places, weights = [], np.zeros(1, np.int64), np.zeros(1)
    signs = _hopping_signs(terms, order[::-1])
    for cut, wanted, sign in zip(
        cuts[:-2], _promising(cuts, _DEPTH * temperature), signs, strict=False
    ):
        moves = np.flatnonzero((places[cut.parents] >= 0) & wanted[cut.children])
        children = cut.children[moves]
        parts = weights[cut.parents[moves]] - cut.costs[moves] / temperature
        weights = np.full(len(wanted), -np.inf)
        np.logaddexp.at(weights, children, parts)
        amplitudes = np.exp((parts - weights[children]) / 2)
        amplitudes[cut.spins[moves] > 0] *= sign
        basis, places = _basis(terms, cut, moves, amplitudes, places, dims)
        bases.append(basis)
        dims = basis.dims
    return bases


def classical_gap(terms: Terms, order: np.ndarray) -> float:
    """From the best arrangement to the next, which takes another move at some site; else zero."""
    cuts = list(_cuts(terms, order))
    before = [np.zeros(1), *(cut.lowest for cut in cuts)]
    gaps = []
    for lowest, cut, to_come in zip(before, cuts, _to_come(cuts), strict=False):
        totals = np.sort(lowest[cut.parents] + cut.costs + to_come[cut.children])
        gaps += [gap for gap in totals[1:2] - totals[0] if gap < np.inf]
    return min(gaps, default=0.0)


def _hopping_signs(terms: Terms, order: np.ndarray) -> np.ndarray:
    """A sign for a particle on each site, such that hopping lowers the energy: Marshall's rule."""
    hops = terms.matrix(Local.RAISE, Local.LOWER)[np.ix_(order, order)]
    signs = np.ones(len(order))
    for site in range(len(order)):
        signs[site] = -1 if hops[site, :site] @ signs[:site] > 0 else 1
    return signs


def _cuts(terms: Terms, order: np.ndarray) -> Iterator[_Cut]:
    sites, random = len(order), np.random.default_rng(0)
    fields, couplings = terms.classical()
    couplings[np.abs(couplings) < _WEAK] = 0
    codes = random.integers(1 << 62, size=sites)  # sums of these tell patterns apart
    # The jitter breaks ties, so that the best arrangement is one whole path.
    fields = fields[order] + 1e-6 * random.random(sites) * (terms.modulus != PARITY)
    couplings = couplings[np.ix_(order, order)] * (1 + 1e-9 * random.random((sites, sites)))
    edge, patterns = np.empty(0, int), np.empty((1, 0), np.int8)
    charges, lowest = np.zeros(1, np.int64), np.zeros(1)
    for site in range(sites):
        choices = np.array([1] if terms.modulus == PARITY and not site else [1, -1], np.int8)
        parents, spins = (
            np.repeat(np.arange(len(lowest)), len(choices)),
            np.tile(choices, len(lowest)),
        )
        charges = charges[parents] + (spins > 0) * (terms.modulus > PARITY)
        if terms.modulus > PARITY:
            possible = (charges <= terms.charge) & (terms.charge - charges < sites - site)
            parents, spins, charges = parents[possible], spins[possible], charges[possible]
        costs = spins * (fields[site] + (patterns @ couplings[site, edge])[parents])
        edge, patterns = np.append(edge, site), np.c_[patterns[parents], spins]
        still = couplings[edge, site + 1 :].any(axis=1)
        edge, patterns = edge[still], patterns[:, still]
        signs = patterns[:, 0] if terms.modulus == PARITY and len(edge) else np.ones_like(spins)
        patterns = patterns * signs[:, None]
        energies = lowest[parents] + costs
        rising = np.argsort(energies)
        keys = (patterns > 0) @ codes[edge] + charges
        _, first, children = np.unique(keys[rising], return_index=True, return_inverse=True)
        best = rising[first]
        searched = _lowest_of_each_charge(energies[best], charges[best])
        moves, children = rising[searched[children]], children[searched[children]]
        best, children = best[searched], (np.cumsum(searched) - 1)[children]
        patterns, charges, lowest = patterns[best], charges[best], energies[best]
        yield _Cut(
            parents[moves], spins[moves], signs[moves], children, costs[moves], charges, lowest
        )


def _lowest_of_each_charge(energies: np.ndarray, charges: np.ndarray) -> np.ndarray:
    """Which boundaries to follow. Energies at different charges cannot be compared yet."""
    chosen = np.ones(len(energies), bool)
    if len(energies) > _MOST_SEARCHED:
        order = np.lexsort((energies, charges))
        ranks = np.arange(len(order)) - np.searchsorted(charges[order], charges[order])
        chosen[order[np.argsort(ranks, kind="stable")[_MOST_SEARCHED:]]] = False
    return chosen


def _to_come(cuts: list[_Cut]) -> list[np.ndarray]:
    """For each boundary at each cut, the least energy that the rest of the chain adds."""
    found = [np.zeros(len(cuts[-1].lowest))]
    for before, cut in reversed(list(pairwise(cuts))):
        least = np.full(len(before.lowest), np.inf)
        np.minimum.at(least, cut.parents, cut.costs + found[-1][cut.children])
        found.append(least)
    return found[::-1]


def _promising(cuts: list[_Cut], depth: float) -> Iterator[np.ndarray]:
    """At each cut, the boundaries that the lowest arrangements of the whole chain pass through."""
    for cut, to_come in zip(cuts, _to_come(cuts), strict=True):
        totals = cut.lowest + to_come
        yield totals <= min(np.sort(totals)[:_MOST_KEPT][-1], totals.min() + depth)


def _basis(
    terms: Terms,
    cut: _Cut,
    moves: np.ndarray,
    amplitudes: np.ndarray,
    places: np.ndarray,
    dims: np.ndarray,
) -> tuple[Basis, np.ndarray]:
    """The block's states from these moves, and each boundary's place among those of its charge."""
    parents, spins, children = places[cut.parents[moves]], cut.spins[moves], cut.children[moves]
    kept = np.unique(children)
    kept = kept[np.argsort(cut.charges[kept], kind="stable")]
    charges = cut.charges[kept]
    places = np.full(len(cut.charges), -1)
    places[kept] = np.arange(len(kept)) - np.searchsorted(charges, charges)
    wide = enlarged(dims)
    if terms.modulus != PARITY:
        counts, sectors = np.bincount(charges, minlength=len(dims)), cut.charges[children]
        starts = offsets(counts, wide)
        data = np.zeros(starts[-1])
        rows = starts[sectors] + places[children] * wide[sectors]
        data[rows + (spins > 0) * dims[sectors] + parents] = amplitudes
        return Basis(counts, wide, starts, data), places
    # Sites are in the eigenbasis of the flip. Each boundary gives an even and an odd state.
    counts, matrices = np.full(2, len(kept)), np.zeros((2, len(kept), wide[0]))
    if dims[1]:
        signed = np.array([amplitudes, amplitudes * cut.signs[moves]]) / np.sqrt(2)
        for matrix, values in zip(matrices, signed, strict=True):
            np.add.at(matrix, (places[children], parents), values)
            np.add.at(matrix, (places[children], dims[0] + parents), values * spins)
    else:
        matrices[:] = 1
    return Basis(counts, wide, offsets(counts, wide), matrices.ravel()), places
