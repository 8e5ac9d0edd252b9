"""The numbers that the claims, tables and figures share, read from a run's files."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import training
from campaign.recipes.hohenberg_kohn.states import CRITICAL, PROBE, SWEEP, name
from campaign.results import NotMeasured
from solvers import Dataset
from solvers.systems import STRUCTURED_POTENTIALS

if TYPE_CHECKING:
    from campaign.results import Row, Run


def scores(run: Run, part: str, **equal: Any) -> list[Row]:
    """The matching evaluations, by interaction and size."""
    if not (rows := run.results(part=part, **equal)):
        raise NotMeasured
    return sorted(rows, key=lambda row: (row["interaction"], row["size"]))


def points(run: Run, row: Row, key: str = "infidelity") -> np.ndarray:
    """A value for each of the first rows of an evaluation's dataset."""
    found = run.points(row["evaluation"], row["model"], row["dataset"])
    assert found is not None
    return np.array(found[key])


def path(run: Run, stage: str) -> Path:
    if stage not in run.stages or not (found := run.path(stage)):
        raise NotMeasured
    return found


def label(run: Run, stage: str, key: str = "density_correlations", rows: int = 2000) -> np.ndarray:
    with Dataset(path(run, stage)) as dataset:
        return dataset.label(key, slice(rows))


def planned(run: Run, role: str) -> dict[float, list[int]]:
    """The sizes of the datasets with a role, by interaction."""
    found: dict[float, list[int]] = {}
    for stage in run.stages.values():
        if stage["tags"].get("role") == role:
            size = int(stage["name"].split("-")[-2])
            found.setdefault(stage["tags"]["interaction"], []).append(size)
    return {interaction: sorted(sizes) for interaction, sizes in sorted(found.items())}


def structured(run: Run, variant: str) -> dict[str, dict[int, float]]:
    """The infidelity by potential and size, with the test set's median as `random`."""
    found: dict[str, dict[int, float]] = {key: {} for key in ("random", *STRUCTURED_POTENTIALS)}
    for row in scores(run, "structured", variant=variant):
        typical = scores(run, "random", model=row["model"])[0]["median_infidelity"]
        for key, value in zip(found, (typical, *points(run, row)), strict=True):
            found[key][row["size"]] = value
    return found


def cure(run: Run, variant: str) -> tuple[dict[float, float], Row]:
    """The infidelity by staggered amplitude at the largest size, and the random test's scores."""
    rows = {row["dataset"].split("-")[0]: row for row in scores(run, "cure", variant=variant)}
    return dict(zip(SWEEP, points(run, rows["staggered"]), strict=True)), rows["states"]


def response(run: Run, interaction: float) -> tuple[list[int], list[float], float]:
    """Sizes, the staggered density per unit of potential, and its power of N at the last two."""
    sizes = planned(run, "response")[interaction]
    densities = [label(run, name("response", n, interaction), "density")[0] for n in sizes]
    slopes = [float(np.mean(rho[1::2] - rho[::2]) / 2 / PROBE) for rho in densities]
    return sizes, slopes, float(np.log(slopes[-1] / slopes[-2]) / np.log(sizes[-1] / sizes[-2]))


def correlation_error(run: Run, variant: str, size: int, interaction: float = CRITICAL) -> float:
    equal = {"variant": variant, "size": size, "interaction": interaction}
    return scores(run, "correlations", **equal)[0]["rmse"]


def compared_sizes(run: Run) -> list[int]:
    """The two sizes at which the paper's correlator is trained."""
    return [
        r["size"] for r in scores(run, "correlations", variant="correlator", interaction=CRITICAL)
    ]


def baselines(run: Run, size: int, interaction: float) -> dict[str, float]:
    """The errors on a test set of those baselines for which the run has data."""
    test, given = label(run, name("pairs-test", size, interaction)), {}
    for role in ("pairs", "clean"):
        if (stage := name(role, size, interaction)) in run.stages:
            given[role] = label(run, stage)
    return training.baseline_errors(test, given.get("pairs"), given.get("clean"))


def clean_ring(run: Run, source: str, size: int, interaction: float) -> np.ndarray:
    """The clean ring's ⟨n_i n_j⟩: the solver's (`exact`), or a model's for the uniform density."""
    if source == "exact":
        return label(run, name("clean", size, interaction))[0]
    stage = name(source, size, interaction)
    model = path(
        run, stage if source in ("correlator", "periodic") else name(source, None, interaction)
    )
    return _from_uniform(model, model.stat().st_mtime_ns, size)


def luttinger(run: Run, source: str, size: int, interaction: float) -> float:
    return training.fit_luttinger(clean_ring(run, source, size, interaction)).parameter


def luttinger_mismatch(run: Run, source: str) -> tuple[float, float, int]:
    """The largest relative difference from the solver's K on the longest ring, its U, and N."""
    found = []
    for interaction, sizes in planned(run, "clean").items():
        trained = source in ("short", "weak") or name(source, sizes[-1], interaction) in run.stages
        if interaction <= CRITICAL and trained:
            ours, exact = (luttinger(run, s, sizes[-1], interaction) for s in (source, "exact"))
            found.append((abs(ours / exact - 1), interaction, sizes[-1]))
    return max(found)


@cache
def _from_uniform(model: Path, version: int, size: int) -> np.ndarray:
    return training.predict(model, {"density": np.full(size, 0.5)})["density_correlations"][0]
