"""Ground-state energies without finding the modes.

    E = −Σσ, plus 2σ_min when ∏J < −∏Γ,    Σσ = (1/π) ∫₀^∞ ln det(1 + MᵀM/ω²) dω.

The trapezoid rule in ln ω converges exponentially, and `transfer` gives the determinants.
"""

from __future__ import annotations

import math

import numpy as np

from solvers.free_fermion.lanes import LANES
from solvers.free_fermion.modes import Mode, Modes
from solvers.free_fermion.rings import Rings
from solvers.free_fermion.transfer import closed, float_products
from solvers.runtime.kernels import kernel

_LOWEST_NODE = 1e-17
_EPSILON = float(np.finfo(float).eps)


def ground_energies(rings: Rings, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """The energy of each ring, and a bound on its error."""
    # A tenth of the tolerance each for the trapezoid rule, the two tails and the lowest mode.
    share = min(tolerance, 1e-4) / 10
    step = math.pi**2 / math.log(4 / share)
    nodes = np.exp(np.arange(-math.log(15 * share) / 5, math.log(_LOWEST_NODE), -step))
    sums, errors, odd = _sums(rings.hops, rings.frustrated, share, step, nodes, np.log(nodes))
    if odd.any():
        modes = Modes.find(rings.hops[odd], rings.frustrated[odd], Mode.MINUS)
        sums[odd] -= 2 * np.exp(modes.logs[:, Mode.MINUS])
        rough, allowed = modes.logs[:, Mode.MINUS].copy(), np.log(share * sums[odd])
        modes.refine(lambda found: found.log_errors[:, Mode.MINUS] > allowed)
        sums[odd] += 2 * (np.exp(rough) - np.exp(modes.logs[:, Mode.MINUS]))
        errors[odd] += 2 * np.exp(modes.log_errors[:, Mode.MINUS])
    return -rings.scale * sums, rings.scale * errors


@kernel(error_model="numpy", fastmath={"contract", "reassoc"})
def _moments(hops: np.ndarray) -> tuple[float, float, float]:
    """ΣΓ, Σσ² and Σσ⁴."""
    fields = second = fourth = 0.0
    for k in range(len(hops) // 2):
        fields += hops[2 * k]
        second += hops[2 * k] ** 2 + hops[2 * k + 1] ** 2
        fourth += (hops[2 * k] ** 2 + hops[2 * k + 1] ** 2) ** 2
    for k in range(1, len(hops) // 2):
        fourth += 2 * (hops[2 * k - 1] * hops[2 * k]) ** 2
    return fields, second, fourth + 2 * (hops[-1] * hops[0]) ** 2


@kernel(error_model="numpy")
def _sums(
    hops: np.ndarray,
    frustrated: np.ndarray,
    share: float,
    step: float,
    nodes: np.ndarray,
    log_nodes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Σσ for each row, its error, and whether the state without fermions has odd parity."""
    count, sites = len(hops), hops.shape[1] // 2
    sums, errors, odd = np.zeros(count), np.zeros(count), np.zeros(count, np.bool_)
    squares, work = np.ones(len(nodes) + LANES), np.empty((6, LANES))
    squares[: len(nodes)] = nodes**2
    for row in range(count):
        fields, second, fourth = _moments(hops[row])
        if second == 0:
            continue
        floor = share * max(fields, second) / sites  # |E| / N is at least either of these
        top = max(0, int(-math.log(fourth) / 4 / step))  # no σ⁴ exceeds Σσ⁴
        used = min(len(nodes), int((log_nodes[0] - math.log(floor)) / step) + 3)

        # Above the nodes the integrand is its series in 1/ω². Below them det(ω² + MᵀM) is flat.
        total = second / nodes[top] / math.expm1(step)
        total -= fourth / 2 / nodes[top] ** 3 / math.expm1(3 * step)
        integrand, sign = 0.0, -1.0 if frustrated[row] else 1.0
        for k in range(top, used):
            lane = (k - top) % LANES
            if lane == 0:
                float_products(hops[row], squares[k:], work)
            determinant = closed(work[0, lane], work[1, lane], work[3, lane], sign * work[4, lane])
            integrand = math.log(determinant) + work[5, lane] * math.log(2.0)
            integrand -= 2 * sites * log_nodes[k]
            total += nodes[k] * integrand
        lowest = nodes[used - 1]
        total += lowest / math.expm1(step) * (integrand - 2 * sites * step / math.expm1(-step))
        sums[row] = total * step / math.pi
        errors[row] = 2 * share * sums[row] + sites * (lowest + 2 * _EPSILON * nodes[top])
        odd[row] = frustrated[row] and _bonds_exceed_fields(hops[row])
    return sums, errors, odd


@kernel(error_model="numpy")
def _bonds_exceed_fields(hops: np.ndarray) -> bool:
    """Whether B > A. Both underflow for long rings, so their ratio is rescaled."""
    ratio, logarithm = 1.0, 0.0
    for k in range(0, len(hops), 2):
        ratio *= hops[k + 1] / hops[k]
        if not 1e-50 < ratio < 1e50:
            ratio, logarithm = 1.0, logarithm + np.log(ratio)
    return logarithm + np.log(ratio) > 0
