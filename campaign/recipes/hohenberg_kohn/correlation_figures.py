"""Fig. 3: the density to correlations map, and the Luttinger parameter."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

import training
from campaign.recipes.hohenberg_kohn import findings as found
from campaign.recipes.hohenberg_kohn.correlations import WEAK_DISORDER
from campaign.recipes.hohenberg_kohn.states import CRITICAL, name
from campaign.results import NotMeasured
from training import luttinger
from training.baselines import connected, pairs
from training.networks.pair_features import chords

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from campaign.report.page import Page
    from campaign.results import Row, Run

_SOURCES = {
    "exact": "solver",
    "short": "periodic, short rings",
    "weak": f"periodic, then disorder {WEAK_DISORDER:g}",
    "periodic": "periodic, same size",
    "correlator": "correlator",
}


def draw(run: Run, page: Page) -> None:
    for part in (_figure, _errors, _parameters):
        with suppress(NotMeasured):
            part(run, page)


def _figure(run: Run, page: Page) -> None:
    size = found.compared_sizes(run)[-1]
    rows = found.scores(run, "correlations", size=size)
    found.luttinger_mismatch(run, "weak")  # nothing is drawn until all of it can be
    page.heading("Fig. 3: from the density to the correlations")
    caption = (
        f"N = {size}. Above: the connected correlations of one unseen potential. Below: K and the "
        f"correlations at U = {CRITICAL:g} from the uniform density, which no training set holds. "
        "With the logarithm, the squared amplitude in the last panel is linear in ln d."
    )
    with page.figure("fig3", caption, 3, 2) as axes:
        for panel, interaction in zip(axes[:3], (1, 2, 4), strict=True):
            _scatter(run, panel, [row for row in rows if row["interaction"] == interaction])
        _against_interaction(run, axes[3], size)
        distance, chord = np.arange(1, size // 2 + 1), chords(size)
        for index, source in enumerate(_SOURCES):
            ring = found.clean_ring(run, source, size, CRITICAL)
            profile, style = luttinger.connected_profile(ring), _style(index)
            axes[4].semilogy(distance, np.abs(profile), label=_SOURCES[source], **style)
            if index < 2:
                wave = profile - luttinger.fit_luttinger(ring).smooth / chord**2
                axes[5].plot(np.log(chord[2:]), (wave * chord)[2:] ** 2, **style)
        axes[4].set(xlabel="distance", ylabel="|connected correlation|")
        axes[5].set(xlabel="ln d", ylabel="(staggered part × d)²")


def _style(index: int) -> dict[str, Any]:
    if index == 0:
        return {"color": "k", "marker": "+", "markersize": 8, "linestyle": "", "zorder": 3}
    return {"color": f"C{index - 1}", "marker": "o", "markersize": 4, "linestyle": ""}


def _scatter(run: Run, axes: Axes, rows: list[Row]) -> None:
    if not rows:
        axes.set_axis_off()
        return
    exact = found.label(run, rows[0]["dataset"], rows=1)
    for index, source in reversed(list(enumerate(_SOURCES))):
        for row in (r for r in rows if r["variant"] == source and source != "periodic"):
            model, density = found.path(run, row["model"]), exact[0].diagonal()
            predicted = training.predict(model, {"density": density})["density_correlations"]
            style = _style(index)
            style.update(markersize=2, label=_SOURCES[source])
            axes.plot(pairs(connected(exact[0])), pairs(connected(predicted[0])), **style)
    axes.axline((0, 0), slope=1, color="0.5", linewidth=0.7, zorder=0)
    axes.set(title=f"U = {rows[0]['interaction']:g}", xlabel="exact", ylabel="predicted")
    axes.locator_params(nbins=5)


def _against_interaction(run: Run, axes: Axes, size: int) -> None:
    grid = np.linspace(0, CRITICAL, 200)
    axes.plot(grid, [luttinger.bethe_parameter(u) for u in grid], color="0.5", label="Bethe")
    for index, source in enumerate(_SOURCES):
        known = {u: k for u in _metals(run) if (k := _parameter(run, source, size, u)) is not None}
        axes.plot(list(known), list(known.values()), **_style(index))
    axes.set(xlabel="U", ylabel="K")


def _metals(run: Run) -> dict[float, list[int]]:
    return {u: sizes for u, sizes in found.planned(run, "clean").items() if u <= CRITICAL}


def _parameter(run: Run, source: str, size: int, interaction: float) -> float | None:
    with suppress(NotMeasured):
        return found.luttinger(run, source, size, interaction)
    return None


def _errors(run: Run, page: Page) -> None:
    table = []
    for row in found.scores(run, "correlations"):
        baselines = found.baselines(run, row["size"], row["interaction"])
        error, best = min((error, key) for key, error in baselines.items())
        about = [
            row[key] for key in ("interaction", "size", "model", "trained_on", "training_rows")
        ]
        errors = [row[key] for key in ("relative_error", "rmse", "connected_error")]
        table.append([*about, *errors, f"{error:.2g} ({best})"])
    page.text(
        "The connected error is the RMS error over the RMS connected correlation. The baselines "
        "are ρ_i ρ_j (product), and that plus the clean ring's connected part (clean) or a linear "
        "fit (linear) where the run has their data."
    )
    errors_named = ["relative error", "RMS error", "connected error", "best baseline"]
    page.table(["U", "N", "model", "trained on", "rows", *errors_named], table)


def _parameters(run: Run, page: Page) -> None:
    table: list[list[Any]] = []
    for interaction, sizes in _metals(run).items():
        size, bethe = sizes[-1], luttinger.bethe_parameter(interaction)
        fits = [_parameter(run, source, size, interaction) for source in _SOURCES]
        # The control: what simply averaging the weak-disorder labels would have given.
        labels = found.label(run, name("weak", size, interaction))
        mean = np.where(np.eye(size, dtype=bool), 0.5, 0.25 + connected(labels).mean(0))
        fits.append(luttinger.fit_luttinger(mean).parameter)
        table.append([interaction, f"fit at N = {size}", *_digits([bethe, *fits])])
        rings = [
            [found.clean_ring(run, s, n, interaction) for n in sizes] for s in ("exact", "short")
        ]
        scaled = [luttinger.scaling_parameter(sized) for sized in rings]
        over = ", ".join(map(str, sizes))
        table.append([interaction, f"scaling over N = {over}", *_digits([bethe, *scaled])])
        if interaction == CRITICAL:
            constants = [luttinger.fit_logarithm(sized[-1]) for sized in rings]
            scaled = list(map(luttinger.scaling_parameter, rings, constants))
            table.append([interaction, "the same with √ln(cd)", *_digits([bethe, *scaled])])
            table.append([interaction, f"c, fitted at N = {size} with K = ½", None, *constants])
    page.text("The Luttinger parameter. Fits take the distances from 3 to N/2.")
    columns = ["U", "method", "Bethe", *_SOURCES.values(), "mean of the weak-disorder labels"]
    page.table(columns, [row + [None] * (len(columns) - len(row)) for row in table])


def _digits(values: list[Any]) -> list[str | None]:
    return [None if value is None else f"{value:.4f}" for value in values]
