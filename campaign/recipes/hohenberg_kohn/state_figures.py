"""Figs. 1 and 2: the density to wave function map."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

import training
from campaign.recipes.hohenberg_kohn import findings as found
from campaign.recipes.hohenberg_kohn.states import CRITICAL, name
from campaign.results import NotMeasured
from solvers import Fermions
from solvers.systems import STRUCTURED_POTENTIALS
from training.luttinger import bethe_parameter, connected_profile

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from campaign.report.page import Page
    from campaign.results import Row, Run

_BINS = np.geomspace(1e-7, 1, 43)
_COLUMNS = {
    "U": "interaction",
    "N": "size",
    "network": "variant",
    "rows": "training_rows",
    "median": "median_infidelity",
    "99th percentile": "p99_infidelity",
    "worst": "max_infidelity",
    "density": "density_rmse",
    "energy": "energy_rmse",
    "correlations": "correlation_rmse",
}


def draw(run: Run, page: Page) -> None:
    for part in (_random_potentials, _structured_potentials):
        with suppress(NotMeasured):
            part(run, page)


def _random_potentials(run: Run, page: Page) -> None:
    rows = found.scores(run, "random")
    interactions = sorted({row["interaction"] for row in rows})
    page.heading("Fig. 1: from the density to the wave function")
    caption = (
        "Above: infidelities on unseen random potentials, with the plain network at N = 8 dotted. "
        "Below: the amplitudes of two such potentials on the longest ring."
    )
    with page.figure("fig1", caption, len(interactions), 2) as axes:
        for index, interaction in enumerate(interactions):
            own = found.scores(run, "random", interaction=interaction, variant="symmetric")
            _histograms(run, axes[index], [r for r in rows if r["interaction"] == interaction])
            axes[index].set_title(f"U = {interaction:g}")
            _amplitudes(run, axes[len(interactions) + index], own[-1])
    page.text("Infidelities, and the RMS errors of what is rebuilt from the predicted states.")
    page.table(list(_COLUMNS), [[row[key] for key in _COLUMNS.values()] for row in rows])


def _histograms(run: Run, axes: Axes, rows: list[Row]) -> None:
    for row in rows:
        plain = row["variant"] == "plain"
        if row["size"] == 8 or (not plain and row["size"] in (7, 11, 12, 14)):
            values = found.points(run, row).clip(_BINS[0])
            label = f"N = {row['size']}"
            style: dict[str, Any] = {"color": "k", "linestyle": ":"} if plain else {"label": label}
            axes.stairs(np.histogram(values, _BINS)[0] / len(values), _BINS, **style)
    axes.set(xscale="log", yscale="log", xlabel="infidelity", ylabel="share of the rows")


def _amplitudes(run: Run, axes: Axes, row: Row) -> None:
    density, exact = (found.label(run, row["dataset"], k, 2) for k in ("density", "wavefunction"))
    states = training.predict(found.path(run, row["model"]), {"density": density})["wavefunction"]
    for wanted, state in zip(exact, states, strict=True):
        axes.plot(wanted, state * np.sign(state @ wanted), ".", markersize=3)
    axes.axline((0, 0), slope=1, color="0.5", linewidth=0.7, zorder=0)
    axes.set(xlabel="exact amplitude", ylabel="predicted amplitude")


def _structured_potentials(run: Run, page: Page) -> None:
    errors = {variant: found.structured(run, variant) for variant in ("plain", "symmetric")}
    sweeps = {variant: found.cure(run, variant) for variant in (*errors, "cured")}
    responses = {u: found.response(run, u) for u in found.planned(run, "response")}
    size = sweeps["cured"][1]["size"]
    page.heading("Fig. 2: structured potentials, the staggered one, and the cure")
    caption = (
        f"U = {CRITICAL:g}, and N = {size} where it is not varied. Dashed lines are the median on "
        "random potentials, or the power N^(2 − 2K). A degenerate ground level is shown the "
        "density of one of its states, and scored by the overlap with the whole level."
    )
    with page.figure("fig2", caption, 3, 2) as axes:
        _potentials(run, axes[0], size)
        for panel, (variant, by_potential) in zip(axes[1:3], errors.items(), strict=True):
            for key, values in by_potential.items():
                panel.plot(
                    list(values),
                    list(values.values()),
                    "k--" if key == "random" else "o-",
                    markersize=3,
                )
            panel.set(title=f"{variant} network", xlabel="N", ylabel="infidelity", yscale="log")
        _staggered_correlations(run, axes[3], list(sweeps), size)
        for interaction, (sizes, slopes, _) in responses.items():
            power = (np.array(sizes) / sizes[-1]) ** (2 - 2 * bethe_parameter(interaction))
            (line,) = axes[4].loglog(sizes, slopes, "o", label=f"U = {interaction:g}")
            axes[4].plot(sizes, slopes[-1] * power, "--", color=line.get_color())
            axes[4].set_xticks(sizes, map(str, sizes))
        axes[4].set_xticks([], minor=True)
        axes[4].set(title="staggered response", xlabel="N", ylabel="density per unit of potential")
        for variant, (sweep, test) in sweeps.items():
            (line,) = axes[5].semilogy(list(sweep), list(sweep.values()), "o-", label=variant)
            axes[5].axhline(test["median_infidelity"], color=line.get_color(), linestyle="--")
        axes[5].set(title="the cure", xlabel="staggered amplitude", ylabel="infidelity")


def _potentials(run: Run, axes: Axes, size: int) -> None:
    potentials = found.label(run, name("structured", size, CRITICAL), "potential")
    offsets = -1.4 * np.arange(len(potentials))
    axes.plot((potentials + offsets[:, None]).T, ".-")
    axes.set_yticks(offsets, STRUCTURED_POTENTIALS)
    axes.set(title="potentials", xlabel="site")


def _staggered_correlations(run: Run, axes: Axes, variants: list[str], size: int) -> None:
    from training.tasks.wavefunction import rebuild

    stage, ring = name("staggered", size, CRITICAL), Fermions(sites=size, interaction=CRITICAL)
    potential, exact = (
        found.label(run, stage, k)[-1:] for k in ("potential", "density_correlations")
    )
    distances = np.arange(1, size // 2 + 1)
    for variant in variants:
        model = found.path(run, name(variant, size, CRITICAL))
        # This figure shows how the models fail outside their domain.
        prediction = training.predict(model, {"density": exact[0].diagonal()}, anyway=True)
        profile = connected_profile(rebuild(prediction, potential, ring)[1][0])
        axes.semilogy(distances, np.abs(profile), "o-", label=variant, markersize=3)
    axes.plot(distances, np.abs(connected_profile(exact[0])), "k+", markersize=9, label="exact")
    axes.set(title="staggered potential", xlabel="distance", ylabel="|connected correlation|")
