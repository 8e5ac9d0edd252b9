"""``free-fermion`` on hard chains: short ones against 400 digits, long ones against LAPACK."""

import numpy as np

from benchmarks.timing import print_table
from benchmarks.trust import chains

_DIGITS = 400
_GAP_ACCURACY = 1e-8
_LOCAL = ("gap", "x_magnetisation", "bond_correlations")


def check(family, random, closed, long=False):
    """The errors of one instance, with all labels and with those that cost O(N) alone."""
    couplings, fields = family(random)
    couplings[-1] *= closed
    if long:
        exact = chains.by_lapack(couplings, fields)
    else:
        exact = chains.in_many_digits(couplings, fields, _DIGITS)
    return [
        chains.misses(chains.solved(couplings, fields, closed, observe), exact, -2 * _DIGITS)
        for observe in (chains.LABELS, _LOCAL)
    ], exact["log_gap"]


def worst(errors):
    """The largest error of a gap, of a label of the state, and of any over its stated error."""
    pairs = [(name, *pair) for found in errors for name, pair in found.items()]
    return (
        np.max([true for name, true, _ in pairs if name.endswith("gap")]),
        np.max([true for name, true, _ in pairs if not name.endswith(("gap", "energy"))]),
        np.max([ratio for _, _, ratio in pairs]),
    )


def passes(errors):
    gap, _, ratio = worst(errors)
    return bool(gap <= _GAP_ACCURACY and ratio <= 1)


def run(scale, seed):
    random, verdicts = np.random.default_rng(seed), []

    def rows():
        for long, families in ((False, chains.SHORT_FAMILIES), (True, chains.LONG_FAMILIES)):
            for name, family in families.items():
                count = max(1, round(scale * (3 if long else 12)))
                cases = [check(family, random, not long and k % 3 < 2, long) for k in range(count)]
                errors = [found for both, _ in cases for found in both]
                gaps = [gap / np.log(10) for _, gap in cases if gap > -2 * _DIGITS]
                verdicts.append(passes(errors))
                size, verdict = "long" if long else "short", "yes" if verdicts[-1] else "NO"
                yield f"{name}, {size}", count, min(gaps, default=np.nan), *worst(errors), verdict

    heading = ["Family", "Instances", "Least log₁₀ gap", "Gaps, relative", "State", "True / stated"]
    print_table([*heading, "Passed"], rows())
    return all(verdicts)
