"""Instances in the form that the kernels take: hops without signs, in units of their largest."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from solvers.runtime.kernels import kernel


@dataclass(frozen=True)
class Rings:
    """Rings and open chains of one length. Flipping spins has made all bonds but the last positive.

    `hops` has the rows Γ₀, |J₀|, Γ₁, |J₁|, …, divided by `scale`. That is a power of two, so
    nothing is rounded, and is large enough that no singular value exceeds 1.
    """

    hops: np.ndarray
    scale: np.ndarray
    frustrated: np.ndarray
    """Whether ∏J < 0."""

    @classmethod
    def of(cls, couplings: np.ndarray, fields: np.ndarray) -> Rings:
        """From arrays (instances, N). Bond j joins sites j and j + 1, and no field is negative."""
        hops = np.empty((len(fields), 2 * fields.shape[1]))
        distinct = fields if fields.strides[1] else fields[:, :1]
        arrays = (np.require(it, requirements=["C", "W"]) for it in (couplings, distinct))
        return cls(hops, *_interleave(*arrays, hops))

    def __len__(self) -> int:
        return len(self.hops)

    def __getitem__(self, rows: slice | np.ndarray) -> Rings:
        return Rings(self.hops[rows], self.scale[rows], self.frustrated[rows])

    @property
    def sites(self) -> int:
        return self.hops.shape[1] // 2


@kernel(error_model="numpy")
def _interleave(
    couplings: np.ndarray, fields: np.ndarray, hops: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A field that is the same on all sites may come as one column."""
    (count, sites), uniform = couplings.shape, fields.shape[1] == 1
    scales, frustrated = np.empty(count), np.empty(count, np.bool_)
    # Floats without a sign are ordered as their bits are, and integer maxima are vectorised.
    coupling_bits, field_bits = couplings.view(np.int64), fields.view(np.int64)
    for row in range(count):
        bond = field = negative = zero = 0
        for j in range(fields.shape[1]):
            field = max(field, field_bits[row, j] & (2**63 - 1))
        for j in range(sites):
            bond = max(bond, coupling_bits[row, j] & (2**63 - 1))
            negative += couplings[row, j] < 0
            zero += couplings[row, j] == 0
        largest = np.int64(bond).view(np.float64) + np.int64(field).view(np.float64)
        power = min(max(math.frexp(largest)[1], -1020), 1023)
        scales[row], frustrated[row] = math.ldexp(1.0, power), negative % 2 == 1 and zero == 0
        shrink = 1 / scales[row]
        for j in range(sites):
            hops[row, 2 * j] = abs(fields[row, 0] if uniform else fields[row, j]) * shrink
            hops[row, 2 * j + 1] = abs(couplings[row, j]) * shrink
    return scales, frustrated
