"""The tables of every report."""

from __future__ import annotations

import numpy as np

from campaign.report.page import Page
from campaign.report.scores import is_noise_limited, score_table
from campaign.results import Run
from campaign.text import duration_text, r2_text
from solvers.datasets import Dataset, Status
from solvers.runtime.errors import QuenchedError

_MOST_NOISE_NOTES = 5


def summary(run: Run) -> str:
    done = run.status["counts"].get("finished", 0)
    seconds = sum(stage.get("core_seconds", 0) for stage in run.stages.values())
    return (
        f"{done} of {len(run.stages)} stages finished, in {duration_text(seconds)} of core time. "
        f"Scale {run.scale}, seed {run.manifest['seed']}, site {run.manifest['site']}."
    )


def failures(run: Run, page: Page) -> None:
    for stage in run.stages.values():
        if stage["state"] in ("failed", "damaged"):
            log = f" (log: {stage['log']})" if stage.get("log") else ""
            page.warning(f"{stage['name']} {stage['state']}: {stage['cause']}{log}")


def scores(run: Run, page: Page) -> None:
    heading, *rows = score_table(run)
    if not rows:
        return
    page.heading("Scores on unseen instances")
    limited = {row["dataset"]: row for row in run.results() if is_noise_limited(row)}
    for name, row in list(limited.items())[:_MOST_NOISE_NOTES]:
        page.warning(
            f"Label noise limits R² on {name}: with labels that are uncertain by "
            f"{row['label_rms_error']:.2g}, even exact predictions would score about "
            f"{r2_text(row['r2_ceiling'])}. A tighter tolerance would show how good the model is."
        )
    page.table(heading, rows)


def datasets(run: Run, page: Page) -> None:
    rows = []
    for stage in run.finished("dataset"):
        details = stage["details"]
        try:
            with Dataset(run.directory.root / stage["outputs"][0]) as data:
                errors = (
                    data.label("energy_error")
                    if "energy_error" in data.header.columns
                    else np.empty(0)
                )
                degenerate = int(np.count_nonzero(data.status() == Status.DEGENERATE))
        except QuenchedError as error:
            page.warning(str(error))
            continue
        errors = errors[np.isfinite(errors)]
        spread = (
            (float(np.sqrt(np.mean(errors**2))), float(errors.max())) if errors.size else ("", "")
        )
        described = (details[key] for key in ("system", "samples", "method", "tolerance"))
        rows.append(
            [stage["name"], *described, *spread, f"{degenerate} degenerate" * (degenerate > 0)]
        )
    if rows:
        page.heading("Labels")
        page.text(
            "Errors are those of the total energy: one standard error for qmc, "
            "and an estimate or a bound for the other methods."
        )
        heading = ["dataset", "system", "instances", "method", "tolerance"]
        page.table([*heading, "RMS error", "largest error", ""], rows)


def stages(run: Run, page: Page) -> None:
    page.heading("Stages")
    rows = [
        [
            *(stage[key] for key in ("name", "state", "description")),
            stage.get("ranks") or "",
            duration_text(stage["core_seconds"]) if "core_seconds" in stage else "",
            stage["identity"][:8],
        ]
        for stage in run.stages.values()
    ]
    page.table(["stage", "state", "what", "ranks", "core time", "identity"], rows)
