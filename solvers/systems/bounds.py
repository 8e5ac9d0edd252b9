"""Rigorous bounds on the ground-state energy, at a cost that is linear in the size.

Each upper bound is the energy of a trial state. Each lower bound is a sum of the lowest
eigenvalues of parts of the Hamiltonian. Both hold up to rounding.
"""

from __future__ import annotations

import math
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from solvers.runtime.errors import QuenchedError
from solvers.runtime.kernels import kernel
from solvers.systems import Arrays, Fermions, Heisenberg, LatticeSystem, Speckle, System
from solvers.systems.terms import SPIN_OPERATORS, Operator

Bounds: TypeAlias = tuple[np.ndarray, np.ndarray]

_MEAN_FIELD_SWEEPS = 3
_INVERSE_ITERATIONS = 3
_PIECE_SITES = 48
"""Fermions are diagonalised in pieces of at most this many sites, which keeps the cost linear."""
_BLOCK_NUMBERS = 1 << 16
"""Inputs taken at a time. Working arrays are up to `_PIECE_SITES` times as large."""


def energy_bounds(system: System, inputs: Arrays) -> Bounds:
    """The lowest and the highest possible ground-state energy of each instance.

    >>> from solvers import Ising
    >>> np.round(energy_bounds(Ising(sites=4, field=1.0), {"couplings": np.ones((1, 4))}), 2)
    array([[-5.66],
           [-5.  ]])
    """
    count = len(inputs[system.input_names[0]])
    step = max(1, _BLOCK_NUMBERS // max(system.width, system.input_values))
    found = np.empty((2, count))
    for start in range(0, count, step):
        rows = slice(start, start + step)
        block = {name: np.asarray(inputs[name][rows], float) for name in system.input_names}
        found[:, rows] = _bounds(system, block)
    return found[0], found[1]


def _bounds(system: System, inputs: Arrays) -> Bounds:
    if isinstance(system, Speckle):
        return _particle(inputs["potential"], system.spacing)
    assert isinstance(system, LatticeSystem)
    terms = system.hamiltonian(inputs)
    if isinstance(system, Fermions):
        hoppings, potential = terms.array(Operator.HOP), terms.array(Operator.N)
        return _fermions(terms.bonds, hoppings, system.interaction, potential, system.sectors)
    if isinstance(system, Heisenberg):
        pairs, couplings = _distinct(terms.bonds, terms.array(Operator.XY))
        return _exchange_bounds(
            pairs, couplings, system.anisotropy, terms.z_fields, *system.sectors
        )
    if not system.operators <= SPIN_OPERATORS:
        raise QuenchedError(f"no bounds on the energy are known for {system.kind}")
    return _spins(*_distinct(terms.bonds, terms.couplings), terms.fields, terms.z_fields)


def _distinct(bonds: np.ndarray, strengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of sites once, the lower first, with the summed strengths of its bonds."""
    base = int(bonds.max(initial=0)) + 1  # one number for a pair sorts many times faster
    keys = np.minimum(*bonds.T).astype(np.int64) * base + np.maximum(*bonds.T)
    distinct, place = np.unique(keys, return_inverse=True)
    return np.column_stack(np.divmod(distinct, base)), _summed(strengths, place, len(distinct))


def _summed(values: np.ndarray, places: np.ndarray, size: int) -> np.ndarray:
    """For each row, the sums of the `values` that go to each of `size` places."""
    adding = sparse.csr_array(
        (np.ones(len(places)), (places, np.arange(len(places)))), shape=(size, len(places))
    )
    return np.ascontiguousarray((adding @ values.T).T)


def _spins(pairs: np.ndarray, couplings: np.ndarray, x: np.ndarray, z: np.ndarray) -> Bounds:
    ends = np.argsort(pairs.ravel(), kind="stable")
    starts = np.searchsorted(pairs.ravel()[ends], np.arange(x.shape[1] + 1))
    return _spin_bounds(starts, pairs.ravel()[ends ^ 1], ends // 2, couplings, np.abs(x), z)


@kernel(error_model="numpy")
def _spin_bounds(
    starts: np.ndarray,
    neighbours: np.ndarray,
    bonds: np.ndarray,
    couplings: np.ndarray,
    x: np.ndarray,
    z: np.ndarray,
) -> Bounds:
    """H = −Σ J ZZ − Σ x X − Σ z Z. Site i's neighbours and bonds are at ``starts[i:i + 2]``.

    Below: a spin with half of each of its bonds has at least −√(x² + (|z| + Σ|J|/2)²).
    Above: a mean-field state, or pairs of spins in their own ground states, which have ⟨Z⟩ = 0.
    """
    count, sites = x.shape
    lower, upper = np.zeros(count), np.zeros(count)
    for row in range(count):
        paired, dimers = np.zeros(sites, np.bool_), -x[row].sum()
        for site in range(sites):
            pull, gain, partner = abs(z[row, site]), 0.0, site
            for end in range(starts[site], starts[site + 1]):
                other, coupling = neighbours[end], couplings[row, bonds[end]]
                pull += abs(coupling) / 2
                if not (paired[site] or paired[other]):
                    both = x[row, site] + x[row, other]
                    found = math.sqrt(coupling * coupling + both * both) - both
                    if found > gain:
                        gain, partner = found, other
            paired[site] = paired[partner] = True
            dimers -= gain
            lower[row] -= math.sqrt(pull**2 + x[row, site] ** 2)
        along, product = np.zeros(sites), 0.0
        for sweep in range(_MEAN_FIELD_SWEEPS + 1):
            product = 0.0
            for site in range(sites):
                earlier = later = 0.0
                for end in range(starts[site], starts[site + 1]):
                    term = couplings[row, bonds[end]] * along[neighbours[end]]
                    earlier += term * (neighbours[end] < site)
                    later += term * (neighbours[end] > site)
                pull = z[row, site] + earlier + later
                length = math.sqrt(pull**2 + x[row, site] ** 2)
                if sweep == 0 or length == 0:  # the first sweep only chooses the signs
                    along[site], across = (1.0 if pull >= 0 else -1.0), 0.0
                else:
                    along[site], across = pull / length, x[row, site] / length
                product -= across * x[row, site] + along[site] * (z[row, site] + earlier)
        upper[row] = min(dimers, product)
    return lower, upper


@kernel(error_model="numpy")
def _exchange_bounds(
    pairs: np.ndarray, couplings: np.ndarray, anisotropy: float, z: np.ndarray, down: int
) -> Bounds:
    """H = Σ J (XX + YY + Δ ZZ) − Σ z Z, with so many spins `down`.

    Below: each bond's lowest level, and the most that the fields can gain.
    Above: the equal superposition of all states, or spins that follow their fields, with or
    without pairs in their own ground states on the strongest bonds.
    """
    count, sites = z.shape
    lower, upper = np.zeros(count), np.zeros(count)
    opposed = 2 * down * (sites - down) / (sites * (sites - 1))
    for row in range(count):
        along, weakest = anisotropy * couplings[row], np.argsort(z[row])
        paired = -along - 2 * np.abs(couplings[row])
        lower[row] = np.minimum(along, paired).sum() + 2 * z[row][weakest[:down]].sum()
        lower[row] -= z[row].sum()
        upper[row] = 2 * opposed * couplings[row].sum() + (1 - 2 * opposed) * along.sum()
        upper[row] -= (1 - 2 * down / sites) * z[row].sum()
        for most in (0, min(down, sites - down)):
            spins, energy, made = np.ones(sites), 0.0, 0
            for bond in np.argsort(paired):
                first, second = pairs[bond]
                if made < most and spins[first] and spins[second]:
                    spins[first] = spins[second] = 0
                    energy, made = energy + paired[bond], made + 1
            for site in weakest:
                if made < down and spins[site]:
                    spins[site], made = -1, made + 1
            energy += (along * spins[pairs[:, 0]] * spins[pairs[:, 1]]).sum()
            upper[row] = min(upper[row], energy - (z[row] * spins).sum())
    return lower, upper


def _fermions(
    bonds: np.ndarray,
    hoppings: np.ndarray,
    interaction: float,
    potential: np.ndarray,
    sectors: tuple[int, ...],
) -> Bounds:
    """H = −Σ t (c†c + h.c.) + U Σ nn + Σ v n, in any of the `sectors`.

    Below: free particles, −|t| for each bond between two pieces, and the least that U can add.
    Above: the Slater determinant of the free particles, or of those in the Hartree field of an
    even spread (U > 0) or of a droplet (U < 0).
    """
    count, sites = potential.shape
    pieces = -(-sites // _PIECE_SITES)
    length = -(-sites // pieces)
    first, second = np.sort(bonds).T
    inside = first // length == second // length
    entry = first[inside] * length + second[inside] % length
    hopping = -_summed(hoppings[:, inside], entry, pieces * length**2)
    hopping = hopping.reshape(count, pieces, length, length)
    diagonal = np.arange(length)

    def orbitals(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # The sites that fill up the last piece lie above every real level.
        above = np.abs(levels).max() + 2 * np.abs(hopping).sum((1, 2, 3)).max() + 1
        padded = np.pad(levels, ((0, 0), (0, pieces * length - sites)), constant_values=above)
        matrix = hopping + hopping.swapaxes(2, 3)
        matrix[..., diagonal, diagonal] = padded.reshape(count, pieces, length)
        energies, vectors = np.linalg.eigh(matrix)
        return energies.reshape(count, -1), vectors

    def slater(energies: np.ndarray, vectors: np.ndarray, particles: int) -> np.ndarray:
        filled = (energies.argsort().argsort() < particles).reshape(count, pieces, 1, length)
        matrix = (vectors * filled) @ vectors.swapaxes(2, 3)
        density = matrix[..., diagonal, diagonal].reshape(count, -1)[:, :sites]
        hops = matrix.reshape(count, -1)[:, entry]
        pairs = (density[:, first] * density[:, second]).sum(1) - (hops**2).sum(1)
        kinetic = -2 * (hoppings[:, inside] * hops).sum(1)
        return kinetic + interaction * pairs + (potential * density).sum(1)

    free, degrees = orbitals(potential), np.sort(np.bincount(bonds.ravel(), minlength=sites))
    lower, upper = [], []
    for particles in sectors:
        fewest_pairs = max(0, int(degrees[:particles].sum()) - len(bonds))
        most_pairs = degrees[sites - particles :].sum() // 2
        least = min(interaction * fewest_pairs, interaction * most_pairs)
        cut = np.abs(hoppings[:, ~inside]).sum(1)
        lower.append(np.sort(free[0])[:, :particles].sum(1) - cut + least)
        spread = np.diff(np.arange(sites + 1) * particles // sites)
        pattern = spread if interaction > 0 else np.arange(sites) < particles
        hartree = interaction * np.bincount(bonds.ravel(), pattern[bonds[:, ::-1]].ravel(), sites)
        trials = (free, orbitals(potential + hartree))
        upper.append(np.min([slater(*trial, particles) for trial in trials], axis=0))
    return np.min(lower, axis=0), np.max(upper, axis=0)


def _particle(potential: np.ndarray, spacing: float) -> Bounds:
    """H = −d²/dx² + V on a ring, from a positive ψ that inverse iteration has smoothed.

    Below: the least of Hψ/ψ (Barta's inequality) with the 3-point stencil. Above: ⟨H⟩ with the
    exact k². Every higher stencil lies between those two.
    """
    points, link = potential.shape[1], spacing**-2
    margin = 1e-6 * (link + np.abs(potential).max(1, keepdims=True))  # keeps H − shift regular
    links, closing = np.full_like(potential, -link), np.zeros_like(potential)
    links[:, -1], closing[:, 0], closing[:, -1] = 0, 1, -1
    floor = potential.min(1, keepdims=True) - margin
    # All rows form one open chain, and the Sherman-Morrison formula closes each into a ring.
    diagonal = potential - floor + link * (2 - np.abs(closing))
    *factors, _ = lapack.dpttrf(diagonal.ravel(), links.ravel()[:-1])

    def inverse(values: np.ndarray) -> np.ndarray:
        return lapack.dpttrs(*factors, values.ravel())[0].reshape(values.shape)

    state, response = np.ones_like(potential), inverse(closing)
    for _ in range(_INVERSE_ITERATIONS):
        before, state = state, inverse(state)
        jump = (state[:, 0] - state[:, -1]) / (1 / link + response[:, 0] - response[:, -1])
        state -= jump[:, None] * response
    power = np.abs(np.fft.fft(state, norm="ortho")) ** 2
    kinetic = power @ (2 * np.pi * np.fft.fftfreq(points, spacing)) ** 2
    trial = (kinetic + (potential * state**2).sum(1)) / power.sum(1)
    return floor[:, 0] + (before / state).min(1), np.minimum(trial, potential.mean(1))
