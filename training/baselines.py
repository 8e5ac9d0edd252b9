"""What can be had of ⟨n_i n_j⟩ without a network. Free of torch."""

from __future__ import annotations

import numpy as np

from solvers.runtime.errors import QuenchedError

_RIDGE = 1e-9


def pairs(matrices: np.ndarray) -> np.ndarray:
    """The entries i < j of (..., N, N), as (..., N(N − 1)/2)."""
    return matrices[(..., *np.triu_indices(matrices.shape[-1], 1))]


def connected(correlations: np.ndarray) -> np.ndarray:
    """⟨n_i n_j⟩ − ρ_i ρ_j from ⟨n_i n_j⟩, whose diagonal is the density."""
    density = correlations.diagonal(axis1=-2, axis2=-1)
    return correlations - density[..., :, None] * density[..., None, :]


def by_distance(matrices: np.ndarray) -> np.ndarray:
    """(..., N, N) rearranged so that entry [i, l] is the former [i, i + l]."""
    site = np.arange(matrices.shape[-1])
    return matrices[..., site[:, None], (site[:, None] + site) % len(site)]


def baseline_errors(
    test: np.ndarray, training: np.ndarray | None = None, clean: np.ndarray | None = None
) -> dict[str, float]:
    """The RMS errors on `test` of three guesses. All arguments are ⟨n_i n_j⟩ at one size.

    `product` is ρ_i ρ_j. `clean` adds the connected part of the ring without a potential.
    `linear` adds instead a least-squares fit to `training` that is linear in all N densities,
    with the same coefficients at every site.
    """
    for other in (training, clean):
        if other is not None and other.shape[-2:] != test.shape[-2:]:
            raise QuenchedError(
                f"baselines need rings of one size, not {test.shape[-1]} and {other.shape[-1]}"
            )
    missed = {"product": pairs(connected(test))}
    if training is not None:
        (seen, known), (unseen, wanted) = _regression(training), _regression(test)
        ridge = _RIDGE * len(seen) * np.eye(seen.shape[1])  # the densities add up to a constant
        missed["linear"] = wanted - unseen @ np.linalg.solve(seen.T @ seen + ridge, seen.T @ known)
    if clean is not None:
        missed["clean"] = pairs(connected(test) - connected(clean))
    return {name: float(np.sqrt(np.mean(errors**2))) for name, errors in missed.items()}


def _regression(correlations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For every site of every row: 1 and the densities from there on, and its connected part."""
    sites = correlations.shape[-1]
    density = correlations.diagonal(axis1=-2, axis2=-1)
    around = by_distance(np.broadcast_to(density[..., None, :], correlations.shape))
    around = around.reshape(-1, sites) - 0.5
    wanted = by_distance(connected(correlations)).reshape(-1, sites)[:, 1:]
    return np.column_stack([np.ones(len(around)), around]), wanted
