"""`periodic` against the paper's networks, in tables."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING

from campaign.recipes.scalable_networks.claims import scores
from campaign.results import NotMeasured, missed

if TYPE_CHECKING:
    from campaign.report.page import Page
    from campaign.results import Row, Run

_EXTRAPOLATIONS = {"speckle": "fig7", "setup-2": "fig10", "setup-3": "fig11", "setup-4": "fig11"}


def contests(run: Run) -> list[tuple[Row, Row]]:
    """The paper's best network and `periodic`, trained on a family's most rows and tested there.

    Each is a row of the results, with `missed`: the mean of 1 − R² over its repeats.
    """
    groups: dict[tuple[str, float, int], dict[str, Row]] = defaultdict(dict)
    for row in run.results(protocol="from scratch", repeat=1):
        if row["trained_on"] == f"{row['size']:g}" and row["figure"] != "coverage":
            (mean,) = run.series("size", missed, model=row["model"], dataset=row["dataset"]).mean
            key = row["family"], row["size"], row["training_rows"]
            groups[key][row["model"]] = row | {"missed": mean}
    found = []
    for (family, _, rows), entrants in groups.items():
        theirs = [row for row in entrants.values() if row["network"] != "periodic"]
        if theirs and rows == max(key[2] for key in groups if key[0] == family):
            best = min(theirs, key=lambda row: row["missed"])
            found += [(best, row) for row in entrants.values() if row["network"] == "periodic"]
    return found


def compare(run: Run, page: Page) -> None:
    page.heading("periodic against the paper's best network")
    page.text("The same training data, optimiser and epochs; 1 − R² on fresh test instances.")
    page.table(
        ["system", "size", "rows", "paper's best", "its 1 − R²", "ours", "its 1 − R²", "ratio"],
        [
            [
                *(ours[key] for key in ("family", "size", "training_rows")),
                best["network"],
                f"{best['missed']:.1e}",
                f"periodic {ours['variant']}".strip(),
                f"{ours['missed']:.1e}",
                f"{best['missed'] / ours['missed']:.1f}",
            ]
            for best, ours in contests(run)
        ],
    )
    page.heading("periodic at the largest test size")
    rows = []
    for family, figure in _EXTRAPOLATIONS.items():
        for variant in ("", "no fractions"):
            with suppress(NotMeasured):
                found = scores(run, figure, "periodic", family=family, variant=variant)
                rows += [[family, variant, str(s)] for s in found if s.size == found[-1].size]
    page.table(["system", "variant", "R²"], rows)
    page.heading("Coverage of the ensembles' uncertainty")
    page.table(
        ["system", "trained on", "tested on", "instances", "within 1σ (68%)", "within 1.96σ (95%)"],
        [
            [row[key] for key in ("family", "trained_on", "size", "samples")]
            + [f"{row[key]:.1%}" for key in ("coverage_68", "coverage_95")]
            for row in run.results(figure="coverage")
        ],
    )
