"""Sites, and the bonds between them."""

from __future__ import annotations

import hashlib
import itertools
import math
import os
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from solvers.runtime.errors import QuenchedError, unknown
from solvers.systems.edges import MOST_BONDS, MOST_SITES, edge_list

_STEPS: dict[str, tuple[tuple[int, ...], ...]] = {
    "ring": ((1,),),
    "chain": ((1,),),
    "square": ((1, 0), (0, 1)),
    "triangular": ((1, 0), (0, 1), (1, 1)),
    "cubic": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
}
"""Where the bonds of a site lead, in the order in which they are listed."""
_AXES = {**{shape: len(steps[0]) for shape, steps in _STEPS.items()}, "complete": 1}
_BOUNDARIES = ("periodic", "open", "cylinder")


@dataclass(frozen=True)
class Lattice:
    """Sites are numbered with the last axis fastest, and bonds are listed site by site.

    >>> Lattice.of("square:2x2:open").bonds.tolist()
    [[0, 2], [0, 1], [1, 3], [2, 3]]
    """

    shape: str
    """ring, chain, square, triangular, cubic, complete, or graph for a user's list of bonds."""
    extent: tuple[int, ...]
    boundary: str = "periodic"
    far_range: int | None = None
    """On a ring, the distance that a second group of bonds spans."""
    edges: bytes = field(default=b"", repr=False)
    """The bonds of a graph, as pairs of little-endian 32-bit integers."""

    @classmethod
    def of(cls, source: Any, sites: int | None = None) -> Lattice:
        """The lattice of a spelling, a file, an array of bonds or a networkx graph.

        A list of bonds may leave sites without a bond only if `sites` says how many there are.
        """
        if isinstance(source, Lattice):
            found = source
        elif isinstance(source, str) and _is_spelling(source):
            found = cls._spelled(source)
        else:
            bonds, count = edge_list(source, sites)
            found = cls("graph", (count,), edges=bonds.astype("<i4").tobytes())
        if sites is not None and sites != found.sites:
            raise QuenchedError(f"the lattice {found} has {found.sites} sites, not {sites}")
        return found

    @classmethod
    def _spelled(cls, text: str) -> Self:
        shape, _, rest = text.lower().replace(" ", "").partition(":")
        size, _, boundary = rest.partition(":")
        if shape not in _AXES:
            raise unknown("lattice", shape, _AXES)
        axes = _AXES[shape]
        if not re.fullmatch("[x×]".join([r"[0-9]{1,30}"] * axes), size) or (boundary and axes == 1):
            form = "N" if axes == 1 else "x".join("ABC"[:axes]) + ", with :open or :cylinder or not"
            raise QuenchedError(f"write the lattice as {shape}:{form}; {text!r} is not")
        if boundary and boundary not in _BOUNDARIES:
            raise unknown("boundary", boundary, _BOUNDARIES)
        extent = tuple(map(int, re.split("[x×]", size)))
        return cls(shape, extent, boundary or ("open" if shape == "chain" else "periodic"))

    def __post_init__(self) -> None:
        least = 3 if self.shape == "ring" else 2
        if not least <= self.sites <= MOST_SITES:
            raise QuenchedError(
                f"the lattice {self} has {self.sites} sites, not {least} to {MOST_SITES}"
            )
        if any(
            wraps and length == 1 for wraps, length in zip(self._wraps, self.extent, strict=True)
        ):
            raise QuenchedError(
                f"{self} is periodic along an axis of one site, which would couple to itself: "
                "append :open, or use a ring"
            )
        if self.far_range and self.shape != "ring":
            raise QuenchedError(f"far_range belongs to rings, and the lattice is {self}")
        if self.far_range and self.far_range % self.sites == 0:
            raise QuenchedError(
                f"far_range {self.far_range} is a multiple of the {self.sites} sites, "
                "so each spin would couple to itself"
            )
        if self.counts["bonds"] > MOST_BONDS:
            raise QuenchedError(f"{self} has {self.counts['bonds']} bonds, more than {MOST_BONDS}")

    @property
    def sites(self) -> int:
        return math.prod(self.extent)

    @property
    def _wraps(self) -> list[bool]:
        """Whether each axis is periodic."""
        first = self.boundary == "periodic"
        return [first, *[self.boundary != "open"] * (len(self.extent) - 1)]

    @cached_property
    def counts(self) -> dict[str, int]:
        """The number of members of each group: the sites, then the groups of `bonds` in order."""
        if self.shape in _STEPS:
            axes = list(zip(self.extent, self._wraps, strict=True))
            near = sum(
                math.prod(
                    n - (0 if wraps else move) for (n, wraps), move in zip(axes, step, strict=True)
                )
                for step in _STEPS[self.shape]
            )
        else:
            near = len(self.edges) // 8 or math.comb(self.sites, 2)
        far = {"far_bonds": self.sites} if self.far_range else {}
        return {"sites": self.sites, "bonds": near, **far}

    @property
    def bond_count(self) -> int:
        return sum(self.counts.values()) - self.sites

    def span(self, group: str) -> slice:
        """Where a group stands among all sites, or among all bonds."""
        start = self.counts["bonds"] if group == "far_bonds" else 0
        return slice(start, start + self.counts[group])

    @cached_property
    def bonds(self) -> np.ndarray:
        """The two sites of every bond, shape (bonds, 2), far bonds last. Pairs can repeat."""
        return self.compact_bonds().astype(int)

    def compact_bonds(self) -> np.ndarray:
        """The same as 32-bit integers, which the lattice does not keep."""
        if self.shape == "graph":
            return np.frombuffer(self.edges, "<i4").reshape(-1, 2)
        if self.shape == "complete":
            return np.column_stack(np.triu_indices(self.sites, 1)).astype("i4")
        near = self._stepped(_STEPS[self.shape])
        return np.r_[near, self._stepped(((self.far_range,),))] if self.far_range else near

    def _stepped(self, steps: tuple[tuple[int, ...], ...]) -> np.ndarray:
        site = np.arange(self.sites, dtype="i4").reshape(self.extent)
        ends = np.empty((*self.extent, len(steps), 2), "i4")
        for index, step in enumerate(steps):
            ends[..., index, 0] = site
            other = ends[..., index, 1]
            other[:] = np.roll(site, np.negative(step), range(site.ndim))
            for axis, move in enumerate(step):
                if move and not self._wraps[axis]:
                    np.moveaxis(other, axis, 0)[-move:] = -1
        ends = ends.reshape(-1, 2)
        return ends if self.boundary == "periodic" else ends[ends[:, 1] >= 0]

    def neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """Each site's neighbours and the bonds to them, shape (sites, degree), padded with −1."""
        ends = self.bonds.ravel()
        order, degrees = np.argsort(ends, kind="stable"), np.bincount(ends, minlength=self.sites)
        filled = np.arange(degrees.max()) < degrees[:, None]
        sites, bonds = np.full((2, *filled.shape), -1)
        sites[filled], bonds[filled] = ends[order ^ 1], order // 2
        return sites, bonds

    def orders(self) -> list[np.ndarray]:
        """Ways to lay the sites along a line: each order of the axes, the first folded or not."""
        site, found = np.arange(self.sites).reshape(self.extent), []
        for axes in itertools.permutations(range(site.ndim)):
            layers = site.transpose(axes)
            found.append(layers.ravel())
            if self._wraps[axes[0]]:
                place = np.arange(len(layers))
                found.append(
                    layers[np.minimum(place, len(layers) - place).argsort(kind="stable")].ravel()
                )
        return found

    def resized(self, sites: int) -> Self:
        """The same shape on another number of sites, where that number fixes it."""
        if sites == self.sites:
            return self
        if _AXES.get(self.shape) != 1:
            raise QuenchedError(f"the lattice {self} has {self.sites} sites, not {sites}")
        return replace(self, extent=(sites,))

    @property
    def family(self) -> str:
        """The spelling without the size."""
        return self.shape + self._suffix

    @property
    def _suffix(self) -> str:
        return f":{self.boundary}" if len(self.extent) > 1 and self.boundary != "periodic" else ""

    def record(self) -> str | list[list[int]]:
        """What `of` needs, beside the number of sites, ready for JSON."""
        return self.bonds.tolist() if self.shape == "graph" else str(self)

    def __str__(self) -> str:
        """The spelling. A graph has none, and shows a hash of its bonds instead."""
        digest = f":{hashlib.sha256(self.edges).hexdigest()[:12]}" if self.edges else ""
        return f"{self.shape}:{'x'.join(map(str, self.extent))}{self._suffix}{digest}"


def _is_spelling(text: str) -> bool:
    """Anything else is the name of a file."""
    shape = text.partition(":")[0].strip().lower()
    if ":" in text and shape in _AXES:
        return True
    return not (os.path.exists(text) or Path(shape).suffix or os.sep in text)
