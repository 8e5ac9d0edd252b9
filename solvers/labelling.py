"""From what a solver measures to the labels that are stored, in one way for all methods."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from solvers.datasets.columns import Status
from solvers.method import Batch, Labels, Method, Solver
from solvers.systems import LatticeSystem, Operator, System
from solvers.systems.observables import OBSERVABLES


def measure(system: System, solver: Solver, batch: Batch) -> Labels:
    """Solve a batch with |Γ_i| for Γ_i. That is H turned about Z on the sites where Γ_i < 0."""
    terms = system.terms if isinstance(system, LatticeSystem) else ()
    term = next((it for it in terms if it.operator is Operator.X and it.name in batch.inputs), None)
    if term is None or not (turned := term.factor * batch.inputs[term.name] < 0).any():
        return solver(batch)
    signs = np.where(turned, -1.0, 1.0)
    inputs = {**batch.inputs, term.name: signs * batch.inputs[term.name]}
    labels = solver(replace(batch, inputs=inputs))
    if "x_magnetisation" in labels:
        labels["x_magnetisation"] *= signs
    if "wavefunction" in labels:
        for row, site in np.argwhere(turned):
            labels["wavefunction"][row].reshape(-1, 2, 1 << site)[:, 1] *= -1
    return labels


def finish(method: Method, labels: Labels, batch: Batch | None = None) -> Labels:
    """Derive what was not measured, and leave no number where a row's status says there is none.

    The `batch` is told of a row that was solved, but misses the tolerance of an observable.
    """
    status = labels["status"]
    if not status.all():
        raise RuntimeError(f"{method.name} left a row without a status")
    if method.observe:
        _derive(method, labels)
    stored = method.columns
    columns = {name: column for name, column in stored.items() if not column.diagnostic}
    for name, column in columns.items():
        if column.optional:
            continue
        good = np.isfinite(labels[name])
        if name != (observable := name.removesuffix("_error")) and observable in method.observe:
            good &= labels[name] <= method.observable_tolerance
        broken = ~good.reshape(len(status), -1).all(axis=1)
        if column.of_state:
            broken &= status != Status.DEGENERATE
        for row in np.flatnonzero(broken & (status != Status.NOT_CONVERGED))[:1]:
            if batch and name != observable and np.isfinite(error := labels[name][row].max()):
                cause = "rounding" if method.exact else method.name
                batch.explain(
                    row,
                    f"{cause} leaves {observable} uncertain by {error:.1g}: "
                    "use a looser --observable-tolerance",
                )
        status[broken] = Status.NOT_CONVERGED
    for name, column in columns.items():
        undefined = status != Status.DONE if column.of_state else status == Status.NOT_CONVERGED
        labels[name][undefined] = column.blank
    return {name: labels[name] for name in (*stored, "status")}


def _derive(method: Method, labels: Labels) -> None:
    assert isinstance(method.system, LatticeSystem)
    for name in method.observe:
        if (derivation := OBSERVABLES[name].derivation) and name not in method.measured:
            source = labels[derivation.source], labels[f"{derivation.source}_error"]
            labels[name], labels[f"{name}_error"] = derivation.apply(method.system, *source)
    if "gap" in method.observe:
        resolved = np.isfinite(labels["log_gap"]) & np.isfinite(labels["log_gap_error"])
        labels["log_gap"][~resolved] = labels["log_gap_error"][~resolved] = np.nan
        labels["gap_resolved"] = resolved.astype(np.int8)
    for name in {"gap", "even_gap"}.intersection(method.observe):
        labels[name] = np.maximum(labels[name], 0)
