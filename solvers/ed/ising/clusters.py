"""An instance as independent clusters of spins, each with a flip parity of its own."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, repeat

import numpy as np

from solvers.systems import Hamiltonian


class Cluster:
    """H = −Σ J Z_i Z_j − Σ Γ_i X_i, in the basis of `solvers.operators.ising`. Bonds have i < j."""

    def __init__(self, bonds: np.ndarray, couplings: np.ndarray, fields: np.ndarray) -> None:
        self.bonds, self.couplings, self.fields, self.spins = bonds, couplings, fields, len(fields)
        self.classical: float = sum(map(abs, couplings.tolist()))
        self.kinetic: float = sum(map(abs, fields.tolist()))
        self.scale = self.classical + self.kinetic
        """Σ |J| + Σ |Γ|, which bounds the norm of H."""

    def odd(self) -> Cluster:
        """The sector of the other parity."""
        return Cluster(self.bonds, self.couplings, np.append(self.fields[:-1], -self.fields[-1]))

    def scaled(self, exponent: int) -> Cluster:
        """H·2^exponent."""
        couplings, fields = np.ldexp(self.couplings, exponent), np.ldexp(self.fields, exponent)
        return Cluster(self.bonds, couplings, fields)


@dataclass(frozen=True)
class Placement:
    """Where a cluster lies in the lattice."""

    sites: np.ndarray
    """The site of each spin, but for the extra spin that carries z fields."""
    biased: bool
    """Whether there is such a spin."""
    cut: int
    """So many first spins lie in one half of the lattice, and at least as many in the other."""
    bonds: np.ndarray
    """Between spins: the lattice's `members`, and then one from each site to the extra spin."""
    members: np.ndarray

    def clusters(self, hamiltonian: Hamiltonian, rows: slice) -> Iterator[Cluster]:
        """The cluster here in each of these instances."""
        couplings = hamiltonian.couplings[rows].take(self.members, axis=1)
        fields = hamiltonian.fields[rows].take(self.sites, axis=1)
        if self.biased:
            couplings = np.hstack([couplings, hamiltonian.z_fields[rows].take(self.sites, axis=1)])
            fields = np.hstack([fields, np.zeros((len(fields), 1))])
        return map(Cluster, repeat(self.bonds), couplings, fields)


def connected_sites(sites: int, bonds: np.ndarray) -> list[np.ndarray]:
    """The sites of each connected part of a graph, in ascending order."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(bonds)), tuple(bonds.T)), shape=(sites, sites))
    return _grouped(*connected_components(graph, directed=False))


def _grouped(count: int, groups: np.ndarray) -> list[np.ndarray]:
    """The indices at which `groups` is 0, 1, … count − 1."""
    return np.split(groups.argsort(kind="stable"), np.bincount(groups, None, count).cumsum()[:-1])


class Partition:
    """Finds the clusters of one instance after another. They change only if some term vanishes."""

    def __init__(self, sites: int, bonds: np.ndarray, connected: bool) -> None:
        """`connected` says that the whole lattice is known to be."""
        self._sites, self._bonds, self._connected = sites, bonds, connected
        self._pair = np.unique(np.sort(bonds) @ [sites, 1], return_inverse=True)[1]
        self._pattern: bytes | None = None
        self._placements: list[Placement] = []

    def __call__(self, hamiltonian: Hamiltonian) -> Iterator[tuple[slice, list[Placement]]]:
        """Each stretch of instances that have their clusters in the same places."""
        summed = np.zeros(hamiltonian.couplings.shape)
        np.add.at(summed.T, self._pair, hamiltonian.couplings.T)
        acting, biased = (summed != 0)[:, self._pair], hamiltonian.z_fields != 0
        patterns = np.hstack([acting, biased])
        changes = np.flatnonzero((patterns[1:] != patterns[:-1]).any(axis=1)) + 1
        for start, stop in pairwise([0, *changes.tolist(), len(patterns)]):
            if (pattern := patterns[start].tobytes()) != self._pattern:
                self._pattern, self._placements = pattern, self._place(acting[start], biased[start])
            yield slice(start, stop), self._placements

    def _place(self, acting: np.ndarray, biased: np.ndarray) -> list[Placement]:
        members = np.flatnonzero(acting)
        parts = [np.arange(self._sites)]
        if not (self._connected and acting.all()):
            parts = connected_sites(self._sites, self._bonds[members])
        owner, spin = np.empty((2, self._sites), np.int64)
        for number, sites in enumerate(parts):
            owner[sites] = number
        placements = []
        shares = _grouped(len(parts), owner[self._bonds[members, 0]])
        for sites, share in zip(parts, shares, strict=True):
            count, cut = len(sites), int(sites.searchsorted(self._sites // 2))
            if 2 * cut > count:
                sites, cut = np.roll(sites, -cut), count - cut
            spin[sites] = np.arange(count)
            bonds = np.sort(spin[self._bonds[members[share]]])
            if has_bias := bool(biased[sites].any()):
                bonds = np.r_[bonds, np.c_[np.arange(count), np.full(count, count)]]
            placements.append(Placement(sites, has_bias, cut, bonds, members[share]))
        return placements
