"""Ground-state energies of the nearest-neighbour ring, without finding its modes.

With σ the singular values of the cyclic bidiagonal matrix M (Γ on the diagonal, J beside it,
antiperiodic corner),

    E = −Σσ, plus 2σ_min when ∏J < −Γ^N,    Σσ = (1/π) ∫₀^∞ ln det(1 + MᵀM/ω²) dω.

Both parts eliminate the sites of |Mx|² + ω²|x|² one by one. What remains is a 2×2 form
[[p, f], [f, q]] on the next site and the last. Its determinant δ is carried along too, so that
nothing cancels when a mode lies near zero. All energies are scaled so that σ ≤ 1.
"""

from __future__ import annotations

import math

import numpy as np

from solvers.runtime.kernels import kernel

_STRIDE = 8
"""Sites between rescalings: few enough that no product leaves the range of a float."""
_LOWEST_NODE = 1e-17
_EPSILON = float(np.finfo(float).eps)


def ground_energies(
    couplings: np.ndarray, field: float, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """The energy of each row of `couplings`, shape (instances, N), and a bound on its error."""
    # A tenth of the tolerance each for the trapezoid rule in ln ω and for the two tails.
    share = min(tolerance, 1e-4) / 10
    step = math.pi**2 / math.log(4 / share)
    nodes = np.exp(np.arange(-math.log(15 * share) / 5, math.log(_LOWEST_NODE), -step))
    return _energies(couplings, field, share, step, nodes, np.log(nodes))


@kernel(error_model="numpy")
def _energies(
    couplings: np.ndarray,
    field: float,
    share: float,
    step: float,
    nodes: np.ndarray,
    log_nodes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    count, sites = couplings.shape
    energies, errors = np.empty(count), np.empty(count)
    bonds, work = np.empty(sites), np.empty((7, len(nodes)))
    squares = nodes**2
    for row in range(count):
        scale = field + max(couplings[row].max(), -couplings[row].min())
        gamma = field / scale
        second = fourth = 0.0  # Σσ² and Σσ⁴
        for j in range(sites):
            bonds[j] = couplings[row, j] / scale
            diagonal = gamma**2 + bonds[j] ** 2
            second += diagonal
            fourth += diagonal**2 + 2 * (gamma * bonds[j]) ** 2
        floor = share * max(gamma, second / sites)  # |E| / N is at least either of these
        used = min(len(nodes), 4 * (int((log_nodes[0] - math.log(floor)) / step) // 4 + 1) + 4)
        logs = _log_determinants(bonds, gamma, squares[:used], work)

        # Above the nodes the integrand is its series in 1/ω². Below them det(ω² + MᵀM) is flat.
        total = second / nodes[0] / math.expm1(step)
        total -= fourth / 2 / nodes[0] ** 3 / math.expm1(3 * step)
        integrand = 0.0
        for k in range(used):
            integrand = logs[k] - 2 * sites * log_nodes[k]
            total += nodes[k] * integrand
        lowest = nodes[used - 1]
        total += lowest / math.expm1(step) * (integrand - 2 * sites * step / math.expm1(-step))
        total *= step / math.pi

        error = 2 * share * total + sites * (lowest + 2 * _EPSILON * nodes[0])
        if _vacuum_is_odd(bonds, gamma):
            total -= 2 * _lowest_mode(bonds, gamma, floor * sites / 4)
            error += floor * sites / 4
        energies[row], errors[row] = -scale * total, scale * error
    return energies, errors


@kernel(inline="always")
def _eliminate(
    w: float, p: float, q: float, delta: float, bond: float, gamma: float, square: float
) -> tuple[float, float, float, float]:
    """One site, without a division: p, q and δ are multiplied by w, the product of the pivots."""
    w = p + gamma * gamma * w
    q = delta + gamma * gamma * q
    return w, bond * bond * p + square * w, q, bond * bond * delta + square * q


@kernel(error_model="numpy", fastmath={"contract"})
def _log_determinants(
    bonds: np.ndarray, gamma: float, squares: np.ndarray, work: np.ndarray
) -> np.ndarray:
    """ln det(ω² + MᵀM) for each ω² of `squares`. The loops over nodes are the vectorised ones."""
    ws, ps, qs, deltas, fs, exponents, logs = (
        work[0],
        work[1],
        work[2],
        work[3],
        work[4],
        work[5],
        work[6],
    )
    count, sites = len(squares), len(bonds)
    for k in range(count):
        ws[k], ps[k], qs[k] = 1.0, bonds[0] ** 2 + squares[k], gamma**2
        deltas[k], exponents[k] = squares[k] * gamma**2, 0.0
    lead = 1 + (sites - 1) % _STRIDE
    cycle = gamma * bonds[0]
    for j in range(1, lead):
        bond = bonds[j]
        cycle *= gamma * bond
        for k in range(count):
            ws[k], ps[k], qs[k], deltas[k] = _eliminate(
                ws[k], ps[k], qs[k], deltas[k], bond, gamma, squares[k]
            )
    fs[:count] = cycle
    for j in range(lead, sites, _STRIDE):
        b = bonds[j : j + _STRIDE]
        block = (b[0], b[1], b[2], b[3], b[4], b[5], b[6], b[7])
        cycle = 1.0
        for bond in block:
            cycle *= gamma * bond
        for k in range(count):
            # Rescale by a power of two, read from the bits of w.
            power = (np.float64(ws[k]).view(np.int64) >> 52) & 0x7FF
            shrink = np.int64((2046 - power) << 52).view(np.float64)
            w, p, q, delta = ws[k] * shrink, ps[k] * shrink, qs[k] * shrink, deltas[k] * shrink
            for i in range(_STRIDE):
                w, p, q, delta = _eliminate(w, p, q, delta, block[i], gamma, squares[k])
            ws[k], ps[k], qs[k], deltas[k] = w, p, q, delta
            fs[k] = fs[k] * shrink * cycle
            exponents[k] += np.int32(power - 1023)
    for k in range(count):
        closing = ps[k] + fs[k]  # p + 2f + q = ((p + f)² + δ) / p
        determinant = closing * (closing / ps[k]) + deltas[k] * (ws[k] / ps[k])
        logs[k] = math.log(determinant) + exponents[k] * math.log(2.0)
    return logs


@kernel(error_model="numpy")
def _vacuum_is_odd(bonds: np.ndarray, gamma: float) -> bool:
    """Whether ∏J < −Γ^N. Both sides underflow for long rings, so the ratio is rescaled."""
    if (bonds < 0).sum() % 2 == 0:
        return False
    ratio, logarithm = 1.0, 0.0
    for bond in bonds:
        ratio *= abs(bond) / gamma
        if not 1e-50 < ratio < 1e50:
            ratio, logarithm = 1.0, logarithm + np.log(ratio)
    return logarithm + np.log(ratio) > 0


@kernel(error_model="numpy")
def _lowest_mode(bonds: np.ndarray, gamma: float, accuracy: float) -> float:
    """σ_min by bisection."""
    low, high = 0.0, 1.0
    while high - low > max(accuracy, _EPSILON):
        middle = (low + high) / 2
        if _below_all_modes(bonds, gamma, middle**2):
            low = middle
        else:
            high = middle
    return (low + high) / 2


@kernel(error_model="numpy", fastmath={"contract"})
def _below_all_modes(bonds: np.ndarray, gamma: float, shift: float) -> bool:
    """Whether MᵀM − shift is positive definite: all pivots of the elimination are positive."""
    p, q, f, delta = bonds[0] ** 2 - shift, gamma**2, gamma * bonds[0], -shift * gamma**2
    for bond in bonds[1:]:
        pivot, p, q, delta = _eliminate(1.0, p, q, delta, bond, gamma, -shift)
        if pivot <= 0:
            return False
        inverse = 1 / pivot
        p, q, delta, f = p * inverse, q * inverse, delta * inverse, f * gamma * bond * inverse
    return (p + f) ** 2 + delta > 0 if p > abs(f) / 2 else p + 2 * f + q > 0
