"""Each claim of the paper beside what a run measured.

A result that is as good as claimed counts at any scale but the smallest. One that falls short
counts against the paper only at the paper's scale, unless more data could not rescue it.
"""

from __future__ import annotations

from collections.abc import Callable
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

from campaign.results import NotMeasured

if TYPE_CHECKING:
    from campaign.report.page import Page
    from campaign.results import Run

_NEAR_ONE = 0.99
"""How we read the paper's "R² ≃ 1" and "accurate"."""


class Score(NamedTuple):
    """The mean R² over repeats of one kind of model on one test set."""

    r2: float
    size: float
    rows: int
    trained_on: str

    def __str__(self) -> str:
        value = f"{self.r2:.4f}" if self.r2 < 0.9995 else f"1 − {1 - self.r2:.1e}"
        return f"{value} at size {self.size:g} ({self.rows} rows of size {self.trained_on})"


def scores(run: Run, figure: str, network: str, **equal: Any) -> list[Score]:
    """The matching results, ordered by test size and then by training rows."""
    groups: dict[tuple[float, int, str, str], list[float]] = {}
    for row in run.results(figure=figure, network=network, **equal):
        key = row["size"], row["training_rows"], row["trained_on"], row["model"]
        groups.setdefault(key, []).append(row["r2"])
    if not groups:
        raise NotMeasured
    return [Score(fmean(values), *key[:3]) for key, values in sorted(groups.items())]


def _farthest(run: Run, figure: str, network: str, sizes: int = 1, **equal: Any) -> list[Score]:
    """At the largest test size, the models trained on that many sizes, smallest first."""
    found = scores(run, figure, network, **equal)
    kept = [s for s in found if s.size == found[-1].size and s.trained_on.count("+") == sizes - 1]
    return sorted(kept, key=lambda score: float(score.trained_on.split("+")[-1]))


Finding = tuple[str, bool]


def _near_one(figure: str, network: str, **equal: Any) -> Callable[[Run], Finding]:
    def find(run: Run) -> Finding:
        worst = min(scores(run, figure, network, **equal))
        return f"lowest: {worst}", worst.r2 >= _NEAR_ONE

    return find


def _extrapolates(figure: str, network: str, **equal: Any) -> Callable[[Run], Finding]:
    def find(run: Run) -> Finding:
        best = max(_farthest(run, figure, network, **equal))
        return str(best), best.r2 >= _NEAR_ONE

    return find


def _larger_helps(figure: str, family: str) -> Callable[[Run], Finding]:
    def find(run: Run) -> Finding:
        found = _farthest(run, figure, "global-average", family=family)
        return f"{found[0]}; {found[-1]}", found[-1].r2 > found[0].r2

    return find


def _dense_fades(figure: str) -> Callable[[Run], Finding]:
    def find(run: Run) -> Finding:
        found = scores(run, figure, "dense")
        return f"{found[0]}; {found[-1]}", 1 - found[-1].r2 > 1.2 * (1 - found[0].r2)

    return find


def _few(figure: str, network: str, rows: int, least: float) -> Callable[[Run], Finding]:
    def find(run: Run) -> Finding:
        score = scores(run, figure, network, protocol="transfer", training_rows=rows)[0]
        return str(score), score.r2 >= least

    return find


def _beats(figure: str, network: str, rows: int, rival: dict[str, str]) -> Callable[[Run], Finding]:
    """Whether a full transfer of `network` does better than `rival` with the same rows."""

    def find(run: Run) -> Finding:
        own = {"network": network, "protocol": "transfer"}
        ours, theirs = (
            scores(run, figure, **chosen, training_rows=rows)[0] for chosen in (own, own | rival)
        )
        return f"{ours}, against {theirs.r2:.4f}", ours.r2 > theirs.r2

    return find


def _extensive_on_speckle(run: Run) -> Finding:
    score, dense = (scores(run, "fig5", network)[-1] for network in ("extensive", "dense"))
    return str(score), dense.r2 < score.r2 < 0.9


def _one_size_fails(run: Run) -> Finding:
    best = max(_farthest(run, "fig7", "global-max"))
    return f"best: {best}", best.r2 < 0.9


def _two_sizes_work(run: Run) -> Finding:
    best = max(_farthest(run, "fig7", "global-max", sizes=2))
    return f"best: {best}", best.r2 >= 0.95


def _extensive_from_smallest(run: Run) -> Finding:
    score = _farthest(run, "fig10", "extensive")[0]
    return str(score), score.r2 >= _NEAR_ONE


def _frustrated(run: Run) -> Finding:
    score = scores(run, "frustrated", "global-average")[-1]
    return str(score), score.r2 >= 0.991 - 2 * 0.003


_SCRATCH, _AVERAGE = {"protocol": "from scratch"}, "global-average"
_CLAIMS: dict[str, Callable[[Run], Finding]] = {
    "Fig. 5: dense loses accuracy with the length": _dense_fades("fig5"),
    "Fig. 5: global-max keeps R² ≃ 1": _near_one("fig5", "global-max"),
    "Speckle: extensive beats dense but reaches only R² ≃ 0.70": _extensive_on_speckle,
    "Fig. 6: transfer gives R² ≃ 0.98 with 500 instances": _few("fig6", "global-max", 500, 0.97),
    "Fig. 6: transfer beats training from scratch": _beats("fig6", "global-max", 500, _SCRATCH),
    "Fig. 6: retraining all layers beats frozen convolutions": _beats(
        "fig6", "global-max", 500, {"protocol": "frozen"}
    ),
    "Fig. 7: trained on one length, global-max fails to extrapolate (R² < 0.9)": _one_size_fails,
    "Fig. 7: trained on two lengths, it extrapolates (R² ≥ 0.95)": _two_sizes_work,
    "Fig. 8: dense loses accuracy with the size": _dense_fades("fig8"),
    **{
        f"Fig. 8: {network} keeps R² ≃ 1": _near_one("fig8", network)
        for network in ("global-max", _AVERAGE, "extensive")
    },
    **{
        f"Fig. 9: {network} transfers with 30 instances": _few("fig9", network, 30, _NEAR_ONE)
        for network in (_AVERAGE, "extensive")
    },
    "Fig. 9: transfer beats training from scratch": _beats("fig9", _AVERAGE, 30, _SCRATCH),
    "Fig. 9: global-average transfers better than global-max": _beats(
        "fig9", _AVERAGE, 30, {"network": "global-max"}
    ),
    "Fig. 10: global-average extrapolates": _extrapolates("fig10", _AVERAGE),
    "Fig. 10: it does so better from a larger size": _larger_helps("fig10", "setup-2"),
    "Fig. 10: extensive extrapolates even from 10 sites": _extensive_from_smallest,
    **{
        f"Fig. 11, setup {number}: {text}": find
        for number in (3, 4)
        for text, find in {
            "global-average matches QMC at 50 sites": _extrapolates(
                "fig11", _AVERAGE, family=f"setup-{number}"
            ),
            "it does so better from the larger size": _larger_helps("fig11", f"setup-{number}"),
        }.items()
    },
    "Setup 5: global-average reaches R² = 0.991(3)": _frustrated,
}


def judge(run: Run, page: Page) -> None:
    page.heading("The paper's claims")
    page.text(
        f'We read "R² ≃ 1" as at least {_NEAR_ONE}. Below the paper\'s scale, a result that falls '
        "short of a claim may only lack data or repeats, and is left undecided."
    )
    for claim, find in _CLAIMS.items():
        try:
            measured, holds = find(run)
        except NotMeasured:
            page.claim(claim, "not measured in this run", None)
            continue
        refutes = run.scale == "paper" or find is _one_size_fails
        page.claim(claim, measured, holds if run.scale != "smoke" and (holds or refutes) else None)
