"""What no true label can be: the tests that labels from elsewhere must pass."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from solvers.systems import Arrays, Heisenberg, System
from solvers.systems.bounds import energy_bounds

_SIGMAS = 6
"""Stated errors by which a label may overstep: by chance, that is one in 10⁹."""
_SINGLE_PRECISION = 1e-5
_UNSTATED_ERROR = 1e-3
"""Relative to the energy, for labels that state none."""
_MEASURED_NOISE = 0.05
"""Absolute, for other labels that state no error, such as measured densities."""
_RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(("gap", "even_gap"), (0, math.inf)),
    **dict.fromkeys(("density", "density_correlations"), (0, 1)),
    **dict.fromkeys(("magnetisation_squared", "overlap_squared"), (0, 1)),
    "bond_correlations": (-1, 1),
    **dict.fromkeys(("x_magnetisation", "z_magnetisation", "zz_correlations"), (-1, 1)),
}


def impossible_rows(system: System, inputs: Arrays, labels: Arrays) -> dict[int, str]:
    """The rows whose labels cannot be true, in order, each with the first reason."""
    found: dict[int, str] = {}
    for row, reason in (*_ranges(system, labels), *_energies(system, inputs, labels)):
        found.setdefault(row, reason)
    return dict(sorted(found.items()))


def _ranges(system: System, labels: Arrays) -> Iterator[tuple[int, str]]:
    ranges = {**_RANGES, "entanglement": (0.0, system.width // 2 * math.log(2))}
    if isinstance(system, Heisenberg):  # the levels of XX + YY + Δ ZZ
        levels = system.anisotropy, -system.anisotropy - 2, -system.anisotropy + 2
        ranges["bond_correlations"] = min(levels), max(levels)
    for name, values in labels.items():
        if name.endswith("_error") and name.removesuffix("_error") in labels:
            yield from _outside(name, values, 0, math.inf, 0)
        elif name in ranges:
            error = labels.get(f"{name}_error")
            slack = _MEASURED_NOISE if error is None else _SIGMAS * abs(error) + _SINGLE_PRECISION
            unbounded = error is None and ranges[name][1] == math.inf  # so it has units
            yield from _outside(name, values, *ranges[name], 0 if unbounded else slack)
    if "zz_correlations" in labels:
        squares = np.diagonal(labels["zz_correlations"], axis1=1, axis2=2)
        yield from _outside("the diagonal of zz_correlations", squares, 1, 1, _MEASURED_NOISE)
    if sectors := getattr(system, "sectors", None):
        allowed = min(sectors), max(sectors)
        if "particles" in labels:
            yield from _outside("particles", labels["particles"], *allowed, 0)
        slack = max(0.5, _MEASURED_NOISE * math.sqrt(system.width))
        if "z_magnetisation" in labels:
            sums, total = labels["z_magnetisation"].sum(1), system.width - 2 * allowed[0]
            yield from _outside("the sum of z_magnetisation", sums, total, total, 2 * slack)
        if "density" in labels:
            yield from _outside("the sum of density", labels["density"].sum(1), *allowed, slack)


def _outside(
    name: str, values: np.ndarray, low: float, high: float, slack: float | np.ndarray
) -> Iterator[tuple[int, str]]:
    wrong = ((values < low - slack) | (values > high + slack)).reshape(len(values), -1)
    rule = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
    for row in np.flatnonzero(wrong.any(axis=1)).tolist():
        value = values[row].ravel()[wrong[row].argmax()]
        yield row, f"{name} has {value:g}, but must be {f'{low:g}' if low == high else rule}"


def _energies(system: System, inputs: Arrays, labels: Arrays) -> Iterator[tuple[int, str]]:
    energy, error = labels["energy"], np.abs(labels["energy_error"])
    lower, upper = energy_bounds(system, inputs)
    scale = np.maximum(abs(lower), abs(upper))
    slack = np.where(np.isnan(error), _UNSTATED_ERROR * scale, _SIGMAS * error)
    rounded = [(energy.round(digits) == energy) * 10.0**-digits for digits in range(2, 7)]
    slack += _SINGLE_PRECISION * scale + np.max(rounded, axis=0) / 2

    def fits(values: np.ndarray) -> np.ndarray:
        return (values >= lower - slack) & (values <= upper + slack)

    causes = {
        "They look like energies per site, and totals are needed": energy * system.size,
        "Their sign looks reversed": -energy,
    }
    if isinstance(system, Heisenberg):
        causes = {"They look like energies of S = σ/2, not of Pauli matrices": 4 * energy} | causes
    cause = next(
        (cause for cause, values in causes.items() if fits(values).all()),
        "Check the parameters, the conventions and the order of the rows",
    )
    for row in np.flatnonzero(~fits(energy)).tolist():
        bounds = f"from {lower[row]:.7g} to {upper[row]:.7g}"
        yield row, f"the energy is {energy[row]:.7g}, but the ground state's is {bounds}. {cause}"
