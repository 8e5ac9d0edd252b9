"""How the symmetries of a fermion ring act on its densities and its ground states.

A symmetry g maps the ground state of a density ρ to ±U(g) times that of gρ. With an odd
particle number one choice of signs serves all densities. With an even one the clean ring has a
doublet, through which ground states rotate and come back with the opposite sign, so no
continuous choice exists. Densities are then sorted into *charts* by where the crests of their
2k_F wave lie, and within a chart the sign is fixed by the overlap with a free reference state.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from solvers.operators.fermions import basis, boundary_sign, occupations


@dataclass(frozen=True)
class Atlas:
    """Tables by (chart, image): the images are the symmetries that lead into the first chart.

    Image g of the deviations x from the mean density is ``flips[g] * x[sources[g]]``. Its
    amplitude of orbit o, times ``weights[g, o]``, adds to the component ``places[g, o]``.
    """

    crests: np.ndarray
    """(chart, site): the reference state's density. A density's chart is the one most like it."""
    sources: np.ndarray
    flips: np.ndarray
    places: np.ndarray
    weights: np.ndarray
    reference: np.ndarray
    """(orbit,): the reference state's amplitudes."""


@lru_cache(maxsize=4)
def atlas(sites: int, particles: int, symmetric: bool) -> Atlas:
    """The tables of one sector. Without `symmetric` the identity is the only image."""
    states = basis(sites, particles)
    filled = occupations(states, sites)
    reference = _fermi_sea(filled, particles)
    sources, flips, images, signs = _group(states, sites, particles)
    if not symmetric:
        sources, flips, images, signs = sources[:1], flips[:1], images[:1], signs[:1]
    pulled = signs * reference[images]  # U(g)⁻¹ applied to the reference
    overlaps = pulled @ pulled.T
    chart_of = np.argmax(np.abs(overlaps) > 1 - 1e-6, axis=1)
    leaders = np.unique(chart_of)
    members = np.stack([np.flatnonzero(chart_of == leader) for leader in leaders])
    signs = signs * np.sign(overlaps[np.arange(len(signs)), chart_of])[:, None]
    orbits, sizes = np.unique(images[members[0]].min(0), return_counts=True)
    places = np.argsort(images, axis=1)[:, orbits]
    # A short orbit is reached by several images, which share it.
    weights = np.take_along_axis(signs, places, 1) * sizes / members.shape[1]
    return Atlas(
        crests=pulled[leaders] ** 2 @ filled,
        sources=sources[members],
        flips=flips[members],
        places=places[members],
        weights=weights[members],
        reference=reference[orbits],
    )


def _fermi_sea(filled: np.ndarray, particles: int) -> np.ndarray:
    """The free ground state, or of a doublet the one whose density has a crest at site 0."""
    sites = filled.shape[1]
    order = np.arange(particles)
    angles = 2 * np.pi / sites * np.arange(sites)[:, None] * ((order + 1) // 2)
    orbitals = np.where((order % 2 == 0) & (order > 0), np.sin(angles), np.cos(angles))
    amplitudes = np.linalg.det(orbitals[np.nonzero(filled)[1].reshape(len(filled), particles)])
    return amplitudes / np.linalg.norm(amplitudes)


def _group(states: np.ndarray, sites: int, particles: int) -> tuple[np.ndarray, ...]:
    """For each symmetry: where each site comes from, −1 for holes, and each state's image and sign.

    Up to a global sign, a reflection and the particle-hole exchange only rewrite the bits.
    """
    everything, site = (1 << sites) - 1, np.arange(sites)
    mirrored = occupations(states, sites).astype(np.int64) @ (1 << site[::-1])
    starts = [(site, 1.0, states), (site[::-1], 1.0, mirrored)]
    if 2 * particles == sites:
        starts += [(source, -1.0, image ^ everything) for source, _, image in starts]
    elements = []
    for source, flip, image in starts:
        sign = np.ones(len(states))
        for shift in range(sites):
            elements.append((np.roll(source, shift), flip, states.searchsorted(image), sign))
            wraps = image >> sites - 1
            sign = sign * np.where(wraps, boundary_sign(particles), 1.0)
            image = (image << 1 & everything) | wraps
    return tuple(map(np.array, zip(*elements, strict=True)))
