"""The table of scores that ends a run and opens its report."""

from __future__ import annotations

import math
from collections import defaultdict

from campaign.results import Row, Run, mean_and_error
from campaign.text import cell_text, r2_text

_METRICS = {
    "r2": "R²",
    "rmse": "RMSE",
    "bias": "bias",
    "relative_error": "relative error",
    "median_infidelity": "median infidelity",
    "label_rms_error": "label error",
}
_NOTABLE_NOISE = 0.2
"""The share of 1 − R² from which the labels' own errors are said to limit it."""


def score_table(run: Run) -> list[list[str]]:
    """A heading, and a row for each model and dataset with the mean over the model's repeats."""
    groups: dict[tuple[str, str], dict[int, Row]] = defaultdict(dict)
    for row in run.results():
        groups[row["model"], row["dataset"]][row["repeat"]] = row
    every = [row for repeats in groups.values() for row in repeats.values()]
    metrics = [key for key in _METRICS if any(key in row for row in every)]
    table = [
        ["model", "trained on size", "dataset", "size", *(_METRICS[key] for key in metrics), ""]
    ]
    for (model, dataset), repeats in groups.items():
        rows = list(repeats.values())
        notes = [f"mean of {len(rows)} repeats"] if len(rows) > 1 else []
        if noisy := next(filter(is_noise_limited, rows), None):
            notes.append(f"label noise limits R² to {r2_text(noisy['r2_ceiling'])}")
        if outside := max(row.get("outside_domain") or 0 for row in rows):
            notes.append(f"{outside} of {rows[0]['samples']} rows are outside the model's domain")
        figures = [_mean_text(rows, key) for key in metrics]
        size = f"{rows[0]['size']:.10g}"
        table.append([model, rows[0]["trained_on"], dataset, size, *figures, "; ".join(notes)])
    return table


def is_noise_limited(row: Row) -> bool:
    """Whether the labels' errors explain a notable part of what the model seems to miss."""
    r2, ceiling = row.get("r2"), row.get("r2_ceiling")
    if r2 is None or ceiling is None:
        return False
    return ceiling < 1 and 1 - ceiling >= _NOTABLE_NOISE * (1 - r2)


def _mean_text(rows: list[Row], key: str) -> str:
    values = [row[key] for row in rows if row.get(key) is not None]
    if not values:
        return "undefined" if key in rows[0] else ""
    mean, error = mean_and_error(values)
    text = r2_text(mean) if key == "r2" else cell_text(mean)
    return text if math.isnan(error) or key == "label_rms_error" else f"{text} ± {error:.1g}"
