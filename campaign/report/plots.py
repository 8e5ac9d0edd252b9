"""The figures of every report: R² against size, predicted against exact, learning curves."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from campaign.report.page import Page
from campaign.results import Row, Run, missed
from campaign.text import r2_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CURVES = 7
_MOST_PANELS = 9


def standard_figures(run: Run, page: Page) -> None:
    scored = [row for row in run.results() if row.get("r2") is not None]
    _against_size(run, page, [row for row in scored if "curve" not in row])
    _predicted_against_exact(run, page, scored)
    models = [stage for stage in run.finished("training") if stage["details"]["repeat"] == 1]
    if models:
        page.heading("Learning curves")
        _against_rows(run, page, [row for row in scored if "curve" in row])
        _against_epoch(run, page, [stage["name"] for stage in models])


def r2_axis(axes: Axes) -> None:
    """Make a y axis that holds 1 − R² read as R², with each further nine an equal step up."""
    from matplotlib.ticker import FuncFormatter, NullFormatter

    axes.set_yscale("log")
    low, high = axes.get_ylim()
    axes.set_ylim(10 ** math.ceil(math.log10(high)), 10 ** math.floor(math.log10(low)))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{1 - value:.12g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.set_ylabel("R²")
    axes.grid(axis="y", alpha=0.3)


def _against_size(run: Run, page: Page, rows: list[Row]) -> None:
    models = list(dict.fromkeys(row["model"] for row in rows))
    if not models:
        return
    page.heading("Accuracy against size")
    shown, note = _first(models, _MOST_CURVES, "models")
    noisy = {(row["size"], 1 - row["r2_ceiling"]) for row in rows if _noise_is_in_view(row)}
    note += " A black dash marks the best R² that the labels' errors allow." * bool(noisy)
    with page.figure("r2-against-size", f"R² on unseen instances.{note}") as (axes,):
        for model in shown:
            trained_on = next(row["trained_on"] for row in rows if row["model"] == model)
            label = _literal(f"{model} (size {trained_on})")
            page.curve(axes, run.series("size", missed, model=model), label)
        if noisy:
            axes.plot(*zip(*noisy, strict=True), "k_", markersize=14)
        _counting_axis(axes, [row["size"] for row in rows], "size of the test instances")
        r2_axis(axes)


def _against_rows(run: Run, page: Page, rows: list[Row]) -> None:
    curves = list(dict.fromkeys((row["curve"], row["dataset"]) for row in rows))
    if not curves:
        return
    shown, note = _first(curves, _MOST_CURVES, "curves")
    with page.figure("r2-against-rows", f"R² against the size of the training set.{note}") as (
        axes,
    ):
        for curve, dataset in shown:
            series = run.series("training_rows", missed, curve=curve, dataset=dataset)
            page.curve(axes, series, _literal(f"{curve} on {dataset}"))
        _counting_axis(axes, [row["training_rows"] for row in rows], "training instances")
        r2_axis(axes)


def _predicted_against_exact(run: Run, page: Page, rows: list[Row]) -> None:
    """For each dataset, the model that the script evaluates last on it; largest sizes first."""
    last = {row["dataset"]: row for row in rows if row["repeat"] == 1}
    panels = []
    for row in sorted(last.values(), key=lambda row: -row["size"]):
        points = run.points(row["evaluation"], row["model"], row["dataset"])
        if points and "exact" in points:
            panels.append((row, points))
    if not panels:
        return
    page.heading("Predicted against exact")
    shown, note = _first(panels, _MOST_PANELS, "datasets, by size")
    columns = 2 if len(shown) == 4 else min(len(shown), 3)
    caption = f"Each point is an instance, with its label's error as a horizontal bar.{note}"
    with page.figure("predicted", caption, columns, math.ceil(len(shown) / columns)) as grid:
        for axes, (row, points) in zip(grid, reversed(shown), strict=False):
            exact, errors = points["exact"], points.get("label_error")
            # Bars far below a pixel cost time and show nothing.
            visible = (row.get("label_rms_error") or 0) > 1e-4 * (max(exact) - min(exact))
            bars = [error or 0.0 for error in errors] if visible and errors else None
            axes.errorbar(exact, points["predicted"], xerr=bars, fmt="o", markersize=2.5, alpha=0.6)
            axes.axline((exact[0], exact[0]), slope=1, color="0.5", linewidth=0.7, zorder=0)
            title = f"{row['model']} on {row['dataset']}\nsize {row['size']:g}"
            axes.set_title(_literal(f"{title}, R² = {r2_text(row['r2'])}"))
            axes.set(xlabel="exact energy", ylabel="predicted energy")
            axes.locator_params(nbins=5)
        for axes in grid[len(shown) :]:
            axes.set_axis_off()


def _against_epoch(run: Run, page: Page, models: list[str]) -> None:
    shown, note = _first(models, _MOST_CURVES, "models")
    caption = f"Loss on the validation rows (solid) and the training rows (dotted).{note}"
    with page.figure("loss-against-epoch", caption) as (axes,):
        for index, model in enumerate(shown):
            history = (run.card(model) or {"history": [[]]})["history"][0]
            for key, line in (("validation_loss", "-"), ("train_loss", ":")):
                known = [entry for entry in history if (entry.get(key) or 0) > 0]
                label = _literal(model) if line == "-" else None
                epochs, losses = ([entry[k] for entry in known] for k in ("epoch", key))
                axes.plot(epochs, losses, line, color=f"C{index}", label=label)
        axes.set(xlabel="epoch", ylabel="loss", yscale="log")
        _plain_ticks(axes.yaxis, lambda value: f"{value:g}")


def _counting_axis(axes: Axes, values: list[float], label: str) -> None:
    if max(values) > 6 * min(values):
        axes.set_xscale("log")
        _plain_ticks(axes.xaxis, lambda value: f"{value:.10g}")
    if len(set(values)) <= 7:
        axes.set_xticks(sorted(set(values)))
    axes.set_xlabel(label)


def _plain_ticks(axis: Any, text: Callable[[float], str]) -> None:
    """Powers of ten as plain numbers, which also spares the second that mathtext takes to load."""
    axis.set_major_formatter(lambda value, _: text(value))
    low, high = axis.get_view_interval()
    axis.set_minor_formatter(lambda value, _: text(value) if high < 6 * low else "")


def _noise_is_in_view(row: Row) -> bool:
    ceiling = row.get("r2_ceiling")
    return ceiling is not None and 1 - ceiling > 0.01 * missed(row)


def _first(items: list[Any], most: int, plural: str) -> tuple[list[Any], str]:
    return items[:most], f" The first {most} of {len(items)} {plural}." * (len(items) > most)


def _literal(text: str) -> str:
    """A user's name as matplotlib must get it to show it unchanged, in a legend too."""
    return " " + text.replace("$", r"\$")
