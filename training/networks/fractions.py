"""Long-range descriptors of a plain chain, in the form of continued fractions."""

from __future__ import annotations

import numpy as np

FREQUENCIES = 10


def fractions(bonds: np.ndarray, reach: int, strongest: float) -> np.ndarray:
    """ln(u / (1 + w)) after iterating u ← 1 + w + (J/Γ)² (1 − 1/u) inward over `reach` bonds.

    `bonds` holds J/Γ to the right and to the left, (rows, 2, N), and `strongest` is its typical
    largest value. The result has a last axis for w, which spans the band geometrically.

    Near the critical point a site feels bonds far beyond a few layers of messages, and this
    costs almost nothing per bond. It is the recursion of a free-fermion Green's function at
    the imaginary frequency Γ√w, so a weighted sum over w already comes close to the energy.
    """
    sites = bonds.shape[-1]
    base = 1 + np.geomspace(2e-3, 4 * max(1.0, strongest) ** 2, FREQUENCIES, dtype=np.float32)
    base = base[:, None, None, None]
    # Mirroring the leftward bonds makes both directions run the same way.
    line = np.stack([bonds[:, 0].T, bonds[:, 1, ::-1].T]).astype(np.float32) ** 2
    line = line[:, np.arange(sites + reach) % sites]
    u = base + line[:, reach:] / 2
    for distance in reversed(range(reach)):
        weight = line[:, distance : distance + sites]
        np.divide(weight, u, out=u)
        np.subtract(weight, u, out=u)
        u += base
    logarithm = np.log(u / base)
    return np.stack([logarithm[:, 0], logarithm[:, 1, ::-1]]).transpose(3, 0, 2, 1)
