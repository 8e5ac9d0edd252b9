"""The paper's figures, from the results of a run."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from campaign.results import missed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from campaign.report.page import Page
    from campaign.results import Row, Run

_COLOURS = {
    "dense": "#444444",
    "global-max": "#d55e00",
    "global-average": "#009e73",
    "extensive": "#cc79a7",
    "periodic": "#0072b2",
}
_LINES = (("-", "o"), ("--", "s"), (":", "^"), ("-.", "D"), ((0, (5, 1, 1, 1, 1, 1)), "v"))
_AXES = {"size": "size of the test instances", "training_rows": "instances in (re)training"}


def _plain(row: Row) -> str:
    return ""


def _protocol(row: Row) -> str:
    return row["protocol"]


def _origin(row: Row) -> str:
    sizes = row["trained_on"].split("+")
    trained = f"{sizes[0]} to {sizes[-1]}" if len(sizes) > 2 else " and ".join(sizes)
    how = "transferred to" if row["protocol"] == "transfer" else "on"
    return ", ".join(filter(None, [row["variant"], f"{how} {trained}"]))


_FIGURES: dict[str, tuple[str, Callable[[Row], str], str]] = {
    "fig5": ("size", _plain, "Fig. 5. Speckle, trained and tested at the same length."),
    "fig6": ("training_rows", _protocol, "Fig. 6. Speckle, transfer to a longer ring."),
    "fig7": ("size", _origin, "Fig. 7. Speckle, extrapolation from one length and from two."),
    "fig8": ("size", _plain, "Fig. 8. Setup 1, trained and tested at the same size."),
    "fig9": ("training_rows", _protocol, "Fig. 9. Setup 1, transfer to a longer ring."),
    "fig10": ("size", _origin, "Fig. 10. Setup 2, extrapolation at the critical point."),
    "fig11": ("size", _origin, "Fig. 11. Setups 3 and 4, extrapolation. QMC labels 50 sites."),
    "frustrated": ("training_rows", _plain, "Setup 5, frustrated: the learning curve."),
}


def draw(run: Run, page: Page) -> None:
    page.heading("The paper's figures")
    _profile(run, page)
    for figure, (x, describe, caption) in _FIGURES.items():
        families = list(dict.fromkeys(row["family"] for row in run.results(figure=figure)))
        if not families:
            continue
        with page.figure(figure, caption, columns=len(families)) as panels:
            for axes, family in zip(panels, families, strict=True):
                _panel(run, page, axes, x, describe, figure=figure, family=family)
                axes.set_title(family.replace("-", " "))


def _panel(
    run: Run, page: Page, axes: Axes, x: str, describe: Callable[[Row], str], **equal: Any
) -> None:
    """A colour for each network, and a line style for each of its descriptions."""
    from campaign.report.plots import r2_axis

    rows = run.results(**equal)
    for network, colour in _COLOURS.items():
        notes = dict.fromkeys(describe(row) for row in rows if row["network"] == network)
        for index, note in enumerate(notes):
            series = run.series(
                lambda row, note=note: row[x] if describe(row) == note else None,  # type: ignore[misc]
                missed,
                network=network,
                **equal,
            )
            line, marker = _LINES[index % len(_LINES)]
            label = f"{network}, {note}".removesuffix(", ")
            page.curve(axes, series, label, color=colour, linestyle=line, marker=marker)
    ticks = sorted({row[x] for row in rows})
    axes.set_xscale("log")
    axes.set_xticks(ticks, map(str, ticks))
    axes.set_xticks([], minor=True)
    axes.set_xlabel(_AXES[x])
    r2_axis(axes)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2, frameon=False)


def _profile(run: Run, page: Page) -> None:
    """Fig. 1: one speckle potential and its ground state."""
    import numpy as np

    from solvers import Dataset

    path = run.path(next(name for name in run.stages if name.startswith("profile-")))
    if path is None:
        return
    with Dataset(path) as data:
        potential, energy, state = (data[k][0] for k in ("potential", "energy", "wavefunction"))
        x = np.linspace(0, data.system.size, len(potential), endpoint=False)
    caption = "Fig. 1. A speckle potential, its ground-state energy and its localised density."
    with page.figure("fig1", caption) as (axes,):
        axes.plot(x, potential, label="V(x)")
        axes.axhline(potential.mean(), color="black", linewidth=0.8, label="V₀")
        axes.axhline(energy, color="#d55e00", linestyle="-.", label="E")
        axes.set(xlabel="x / γ", ylabel="energy / E_c")
        right = axes.twinx()
        (density,) = right.semilogy(x, state**2, "--", color="#009e73", label="|φ|²")
        right.set_ylabel("|φ|²")
        right.spines["right"].set_visible(True)
        handles = [*axes.get_legend_handles_labels()[0], density]
        axes.legend(handles=handles, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4)
