"""The labels of a graph that consists of rings and open chains, from those of its pieces."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from solvers.free_fermion.chain import Chain
from solvers.free_fermion.layout import Layout
from solvers.systems import Arrays
from solvers.systems.terms import Hamiltonian, Operator

_OF_STATE = ("x_magnetisation", "bond_correlations", "zz_correlations", "entanglement")


@dataclass(frozen=True)
class Request:
    names: Collection[str]
    tolerance: float
    """Relative, of the energy."""
    state_tolerance: float
    """Absolute, of all else."""


def measure(layout: Layout, hamiltonian: Hamiltonian, request: Request) -> Arrays:
    """Labels and their errors by site and by bond. The state's share one error, ``state_error``."""
    names = set(request.names) - {"log_gap", "z_magnetisation"}
    # A bond that is zero throughout can join any two sites.
    strays = "bond_correlations" in names and bool((layout.links < 0).any())
    names |= {"zz_correlations"} if strays else set()
    given = hamiltonian.constant(Operator.X) or hamiltonian.fields
    fields = np.broadcast_to(given, (len(hamiltonian), hamiltonian.sites))
    couplings, fields = layout.arrange(hamiltonian.couplings, fields)
    chains = [
        Chain(couplings[:, it.span], fields[:, it.span], it.closed, layout.inside[it.span])
        for it in layout.pieces
    ]
    labels = _joined(chains, Request(names, request.tolerance, request.state_tolerance))
    if not layout.is_plain:
        places = np.argsort(layout.order)
        if "x_magnetisation" in labels:
            labels["x_magnetisation"] = labels["x_magnetisation"][:, places]
        if "zz_correlations" in labels:
            labels["zz_correlations"] = labels["zz_correlations"][:, places[:, None], places]
    if strays:
        first, second = hamiltonian.bonds.T
        labels["bond_correlations"] = labels["zz_correlations"][:, first, second]
    elif "bond_correlations" in names:
        links = slice(len(layout.links)) if layout.is_plain else layout.links
        labels["bond_correlations"] = labels["bond_correlations"][:, links]
    for name in names & {"gap", "even_gap"}:
        labels |= _from_logarithms(name, *labels[name].T)
    return labels


def _joined(chains: Sequence[Chain], request: Request) -> Arrays:
    """Each piece is in its own ground state, which is even under the flip of that piece."""
    if len(chains) == 1:
        return _of_chain(chains[0], request)
    names = {*request.names, *(["gap"] if "even_gap" in request.names else [])}
    shared = request.state_tolerance / (len(chains) if "entanglement" in names else 2)
    parts = [_of_chain(chain, Request(names, request.tolerance, shared)) for chain in chains]
    found = {name: [part[name] for part in parts] for name in parts[0]}
    labels = {name: np.sum(found[name], axis=0) for name in ("energy", "energy_error")}
    if "gap" in names:
        gaps = np.array(found["gap"])
        gaps = np.take_along_axis(gaps, np.argsort(gaps[..., :1], axis=0), axis=0)
        labels["gap"] = _least(gaps)
        if "even_gap" in names:
            labels["even_gap"] = _least(np.array([*found["even_gap"], np.logaddexp(*gaps[:2])]))
    if "state_error" in found:
        errors = np.array(found["state_error"])
        labels["state_error"] = (
            errors.sum(axis=0) if "entanglement" in names else errors.max(axis=0)
        )
        for name in ("x_magnetisation", "bond_correlations"):
            labels[name] = np.concatenate(found[name], axis=1)
    if "entanglement" in names:
        labels["entanglement"] = np.sum(found["entanglement"], axis=0)
    if "zz_correlations" in names:
        rows, sites = labels["x_magnetisation"].shape
        labels["zz_correlations"], start = np.zeros((rows, sites, sites)), 0
        for block in found["zz_correlations"]:
            span = slice(start, start := start + block.shape[1])
            labels["zz_correlations"][:, span, span] = block
    return labels


def _least(gaps: np.ndarray) -> np.ndarray:
    """The least of several logarithms, with the largest error among those that might be it."""
    least = gaps[..., 0].min(axis=0)
    rivals = gaps[..., 0] <= np.logaddexp(least, gaps[..., 1])
    return np.c_[least, np.where(rivals, gaps[..., 1], -np.inf).max(axis=0)]


def _of_chain(chain: Chain, request: Request) -> Arrays:
    """Rows that have both zero fields and zero bonds get their state from the parts between those.

    Two parts with a zero field would have equal states of the same total parity.
    """
    of_state = {name for name in request.names if name in _OF_STATE}
    cuts = chain.couplings == 0
    if not of_state or chain.fields.all():
        return chain.labels(request.names, request.tolerance, request.state_tolerance)
    split = (cuts.sum(axis=1) > 1) & ((chain.fields == 0).sum(axis=1) > 1)
    # Those rows are solved here with other fields, and for their energies and gaps below.
    fields = np.where(split[:, None], 1.0, chain.fields)
    tolerances = request.tolerance, request.state_tolerance
    labels = Chain(chain.couplings, fields, chain.closed, chain.inside).labels(
        of_state, *tolerances
    )
    labels |= chain.labels(set(request.names) - of_state, *tolerances)
    for row in np.flatnonzero(split):
        ends = np.flatnonzero(cuts[row]) + 1
        places = np.roll(np.arange(len(chain.inside)), -ends[-1])
        parts = [
            Chain(
                chain.couplings[row, it][None], chain.fields[row, it][None], False, chain.inside[it]
            )
            for it in np.split(places, (ends[:-1] - ends[-1]) % len(places))
        ]
        found = _joined(parts, Request(of_state, *tolerances))
        back = np.argsort(places)
        for name in (*of_state, "state_error"):
            labels[name][row] = found[name][0][np.ix_(*[back] * (found[name].ndim - 1))]
    return labels


def _from_logarithms(name: str, logs: np.ndarray, log_errors: np.ndarray) -> Arrays:
    """A gap and its error. With ``gap`` comes ``log_gap``, whose error is NaN if it has none."""
    underflow = np.where(logs > -np.inf, np.finfo(float).smallest_subnormal, 0.0)
    labels = {name: np.exp(logs), f"{name}_error": np.exp(log_errors) + underflow}
    if name == "gap":
        relative = np.exp(log_errors - np.where(log_errors < logs, logs, np.nan))
        labels |= {"log_gap": logs, "log_gap_error": -np.log1p(-relative)}
    return labels
