"""Each claim of the paper, and each target of our own, beside what a run measured.

A result that is as good as claimed counts at any scale but the smallest. One that falls short
counts against the paper only at the paper's scale.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from campaign.recipes.hohenberg_kohn import findings as found
from campaign.recipes.hohenberg_kohn.states import CRITICAL, SWEEP
from campaign.results import NotMeasured
from training.luttinger import bethe_parameter, scaling_parameter

if TYPE_CHECKING:
    from campaign.report.page import Page
    from campaign.results import Row, Run

Finding = tuple[str, bool]

_GOOD_AGREEMENT = 0.03
"""How we read the paper's words for K."""


def _where(row: Row) -> str:
    return f"N = {row['size']}, U = {row['interaction']:g}"


def _worst(run: Run, key: str, variant: str, sizes: tuple[int, ...] = ()) -> Row:
    rows = found.scores(run, "random", variant=variant)
    return max((row for row in rows if not sizes or row["size"] in sizes), key=lambda r: r[key])


def _median(variant: str) -> Callable[[Run], Finding]:
    def find(run: Run) -> Finding:
        row = _worst(run, "median_infidelity", variant)
        return f"at most {row['median_infidelity']:.1e} ({_where(row)})", row[
            "median_infidelity"
        ] <= 3e-4

    return find


def _narrow(run: Run) -> Finding:
    row = _worst(run, "max_infidelity", "plain")
    text = f"99th percentile {row['p99_infidelity']:.1e}, worst {row['max_infidelity']:.1e}"
    return f"{text} ({_where(row)})", row["p99_infidelity"] <= 3e-3


def _ratios(run: Run) -> dict[str, float]:
    """Each structured potential's infidelity over the random ones', on the longest ring."""
    last = {key: values[max(values)] for key, values in found.structured(run, "plain").items()}
    return {key: value / last["random"] for key, value in last.items() if key != "random"}


def _staggered_fails(run: Run) -> Finding:
    ratios = _ratios(run)
    ratio = ratios["staggered"]
    return f"{ratio:.0f} times the median", ratio >= 10 and ratio == max(ratios.values())


def _others_succeed(run: Run) -> Finding:
    ratio, key = max((ratio, key) for key, ratio in _ratios(run).items() if key != "staggered")
    return f"at most {ratio:.1f} times the median ({key})", ratio < 10


def _response_diverges(run: Run) -> Finding:
    powers = {u: found.response(run, u)[2] for u in found.planned(run, "response")}
    exact = {u: 2 - 2 * bethe_parameter(u) for u in powers}
    text = "; ".join(f"U = {u:g}: N^{powers[u]:.2f} for N^{exact[u]:.2f}" for u in powers)
    return text, all(abs(powers[u] - exact[u]) < 0.25 for u in powers)


def _correlator_is_accurate(run: Run) -> Finding:
    row = max(found.scores(run, "correlations", variant="correlator"), key=lambda r: r["rmse"])
    best = min(found.baselines(run, row["size"], row["interaction"]).values())
    text = f"relative error {row['relative_error']:.1%}, RMS {row['rmse']:.1e} ({_where(row)})"
    return f"{text}; best baseline {best:.1e}", row["rmse"] < best / 2


def _correlator_scales(run: Run) -> Finding:
    errors = {n: found.correlation_error(run, "correlator", n) for n in found.compared_sizes(run)}
    text = ", ".join(f"RMS {error:.1e} at N = {size}" for size, error in errors.items())
    return text, len(errors) > 1 and max(errors.values()) < 2 * min(errors.values())


def _luttinger(source: str) -> Callable[[Run], Finding]:
    def find(run: Run) -> Finding:
        mismatch, interaction, size = found.luttinger_mismatch(run, source)
        text = f"off by at most {mismatch:.1%} (N = {size}, U = {interaction:g})"
        return text, mismatch <= _GOOD_AGREEMENT

    return find


def _logarithm(run: Run) -> Finding:
    sizes = found.planned(run, "clean")[CRITICAL]
    exact, ours = (
        scaling_parameter([found.clean_ring(run, source, n, CRITICAL) for n in sizes])
        for source in ("exact", "short")
    )
    text = f"without the logarithm, scaling gives K = {ours:.3f} (solver: {exact:.3f}) for 0.5"
    return text, abs(ours - exact) < (0.5 - exact) / 2


_CLAIMS: dict[str, Callable[[Run], Finding]] = {
    "The typical infidelity is at most 3e-4 at every size and U (plain network)": _median("plain"),
    "The same with the ring's symmetries built in": _median("symmetric"),
    "The infidelities are narrowly distributed (plain network)": _narrow,
    "The staggered potential fails, by up to 100 times the typical error": _staggered_fails,
    "The other structured potentials have errors of the typical order": _others_succeed,
    "The response to a staggered potential diverges, as N^(2 − 2K)": _response_diverges,
    "The correlator is accurate (we ask for half any baseline's error)": _correlator_is_accurate,
    "The correlator does as well on long rings as on short ones": _correlator_scales,
    "K from the correlator agrees with the solver's": _luttinger("correlator"),
    "The same from periodic-correlator, trained on the same rows": _luttinger("periodic"),
    "The same from periodic-correlator, trained on shorter rings": _luttinger("short"),
    "The same from periodic-correlator, transferred to weak disorder": _luttinger("weak"),
    "Predicted correlations show the critical ring's logarithmic correction": _logarithm,
}


def judge(run: Run, page: Page) -> None:
    page.heading("The paper's claims")
    page.text("Below the paper's scale, a result that falls short of a claim is left undecided.")
    for claim, find in _CLAIMS.items():
        try:
            measured, holds = find(run)
        except NotMeasured:
            page.claim(claim, "not measured", None)
        else:
            telling = run.scale == "paper" or (holds and run.scale != "smoke")
            page.claim(claim, measured, holds if telling else None)


def targets(run: Run, page: Page) -> None:
    rows: list[tuple[str, str, str, str]] = []
    for part in (_state_targets, _correlation_targets):
        with suppress(NotMeasured):
            rows.extend(part(run))
    page.heading("Beyond the paper")
    page.table(["On fresh test sets", "Measured", "Target", "Goal"], rows)


def _state_targets(run: Run) -> Iterator[tuple[str, str, str, str]]:
    yield "Median infidelity, every N and U", _median("symmetric")(run)[0], "3e-4", "3e-5"
    row = _worst(run, "p99_infidelity", "symmetric", (8, 12))
    tail = f"at most {row['p99_infidelity']:.1e} ({_where(row)})"
    yield "99th percentile of the infidelity, N = 8 and 12", tail, "3e-3", "3e-4"
    (before, _), (after, test) = found.cure(run, "symmetric"), found.cure(run, "cured")
    before_cure, cured = before[SWEEP[-1]], after[SWEEP[-1]]
    text = f"{before_cure:.1e} → {cured:.1e}, {before_cure / cured:.0f} times lower"
    text += f"; median on random potentials {test['median_infidelity']:.1e}"
    yield (
        f"Staggered potential after the cure, {_where(test)}",
        text,
        "10 times lower",
        "the median",
    )


def _correlation_targets(run: Run) -> Iterator[tuple[str, str, str, str]]:
    def against_paper(variant: str, size: int) -> str:
        ours, theirs = (found.correlation_error(run, v, size) for v in (variant, "correlator"))
        return f"{ours:.1e} against {theirs:.1e}, {theirs / ours:.1f} times lower"

    for source, data in (("short", "shorter rings"), ("weak", "weak disorder too")):
        yield f"K against the solver's, trained on {data}", _luttinger(source)(run)[0], "3%", "0.5%"
    for size in (sizes := found.compared_sizes(run)):
        what = f"RMS error against correlator's, same rows at N = {size}"
        yield what, against_paper("periodic", size), "3 times lower", "10 times lower"
    what = f"The same at N = {sizes[-1]}, trained on shorter rings"
    yield f"{what} and a few rows at that size", against_paper("tuned", sizes[-1]), "lower", ""
    yield f"{what} only", against_paper("short", sizes[-1]), "", "lower"
