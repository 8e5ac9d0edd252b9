"""Hard Ising rings and open chains with random fields, and all their labels from the modes.

The oracles diagonalise the fermions' matrix and subtract energies, which the solver never does.
A family is a function of a generator. It returns N couplings, of which an open chain's last is
zero, and N fields.
"""

from functools import partial

import mpmath
import numpy as np
from scipy import linalg
from scipy.special import entr

from benchmarks.trust.ising_rings import plus_minus, signed, uniform
from solvers import Ising, solve

LABELS = (
    "gap",
    "even_gap",
    "x_magnetisation",
    "bond_correlations",
    "zz_correlations",
    "entanglement",
)


def solved(couplings, fields, closed, observe=LABELS, **settings):
    """The method's labels of one instance."""
    sites = len(fields)
    system = Ising(lattice=f"{'ring' if closed else 'chain'}:{sites}", field="uniform:0:1")
    inputs = {
        "couplings": np.array([couplings[: sites - 1 + closed]]),
        "fields": np.array([fields]),
    }
    found = solve(system, inputs=inputs, observe=observe, method="free-fermion", **settings)
    return {name: rows[0] for name, rows in found.items()}


def _fermion_matrix(couplings, fields, parity):
    matrix = np.diag(fields) - np.diag(couplings[:-1], 1)
    matrix[-1, 0] += parity * couplings[-1]
    return matrix


def _state_labels(covariance):
    sites, half = len(covariance), len(covariance) // 2
    pairs = np.eye(sites)
    # All pairs of a short chain, and those of a few spins on a long one.
    for i in range(sites):
        for j in range(i + 1, sites):
            if sites <= 64 or j == i + 1 or (i in (0, sites // 3) and (sites - 1 - j) % 37 == 0):
                pairs[i, j] = pairs[j, i] = linalg.det(-covariance[i:j, i + 1 : j + 1])
            else:
                pairs[i, j] = pairs[j, i] = np.nan
    occupations = (1 - linalg.svdvals(covariance[:half, :half]).clip(0, 1)) / 2
    return {
        "x_magnetisation": covariance.diagonal(),
        "zz_correlations": pairs,
        "bond_correlations": np.r_[pairs.diagonal(1), pairs[0, -1]],
        "entanglement": np.sum(entr(occupations) + entr(1 - occupations)),
    }


def in_many_digits(couplings, fields, digits):
    """For up to some 30 sites. Logarithms stand for the gaps."""
    with mpmath.workdps(digits):
        sectors = []
        for parity in (1, -1):
            matrix = mpmath.matrix(_fermion_matrix(couplings, fields, parity).tolist())
            left, modes, right = mpmath.svd_r(matrix)
            order = sorted(range(len(fields)), key=lambda k: modes[k])
            left, right = (np.array(it.tolist(), float) for it in (left, right))
            modes = [modes[k] for k in order]
            if parity * linalg.det(left @ right) < 0:  # the lowest mode is occupied
                left[:, order[0]], modes[0] = -left[:, order[0]], -modes[0]
            sectors.append((-mpmath.fsum(modes), 2 * (modes[0] + modes[1]), left @ right))
        (energy, even_gap, covariance), (odd_energy, _, _) = sectors
        return {
            "energy": float(energy),
            "log_gap": float(mpmath.log(abs(odd_energy - energy))),
            "log_even_gap": float(mpmath.log(even_gap)),
            **_state_labels(covariance),
        }


def by_lapack(couplings, fields):
    """For long open chains, whose bidiagonal matrix QR iteration solves to relative accuracy."""
    left, modes, right = linalg.svd(_fermion_matrix(couplings, fields, 1), lapack_driver="gesvd")
    return {
        "gap_noise": 1e-11,  # QR iteration stops at some hundred roundings for each site
        "energy": -modes.sum(),
        "log_gap": np.log(2 * modes[-1]),
        "log_even_gap": np.log(2 * modes[-2:].sum()),
        **_state_labels(left @ right),
    }


def clean_ring(sites, field, frustrated, digits):
    """The logarithms of the two gaps of a ring with |J| = 1, from the modes' momenta."""
    with mpmath.workdps(digits):
        sectors = []
        for periodic in (frustrated, not frustrated):
            momenta = [mpmath.mpf(2 * k + 1 - periodic) / sites for k in range(sites)]
            modes = sorted(abs(field - mpmath.expjpi(momentum)) for momentum in momenta)
            occupied = (field < 1) == frustrated if periodic else frustrated
            modes[0] *= -1 if occupied else 1
            sectors.append((-mpmath.fsum(modes), 2 * (modes[0] + modes[1])))
        return float(mpmath.log(sectors[1][0] - sectors[0][0])), float(mpmath.log(sectors[0][1]))


def decades(count):
    return lambda random, size: 10.0 ** random.uniform(-count, 0, size)


def two_valued(random, size):
    return random.choice([0.5, 1.0], size)


def constant(random, size):
    return np.ones(size)


def drawn(random, couplings, fields, strengths, sites, signs=True):
    """The fields are multiplied by one of `strengths`."""
    size = random.integers(*sites)
    bonds = couplings(random, size) * (plus_minus(random, size) if signs else 1)
    return bonds, fields(random, size) * random.choice(strengths)


def domains(random, sites):
    """Ordered stretches between disordered ones, each with a mode far below rounding."""
    size = random.integers(*sites)
    ordered = np.arange(size) * random.integers(3, 7) // size % 2 == 0
    strength = 10.0 ** (random.uniform(150, 300) / size)
    couplings, fields = 0.5 + uniform(random, (2, size))
    return couplings * plus_minus(random, size), fields * strength ** (1 - 2.0 * ordered)


def balanced(random, sites):
    """The fields are the couplings in another order, so that a mode lies at zero or next to it."""
    couplings = signed(random, random.integers(*sites))
    return couplings, random.permutation(abs(couplings)) * random.choice([1, 1 + 1e-15, 1 - 1e-9])


def twin_wells(random, sites):
    """A frustrated ring whose domain wall has two or three equally good places."""
    cell = 0.5 + uniform(random, random.integers(*sites) // 3)
    cell[random.integers(len(cell))] = 0.2
    couplings = np.tile(cell, random.integers(2, 4))
    couplings[random.integers(len(couplings))] *= -1
    return couplings, np.full(len(couplings), random.choice([1e-6, 1e-3, 0.05]))


def with_zeros(random, sites):
    """A few zero bonds, or else a few zero fields."""
    arrays = drawn(random, uniform, uniform, (1e-3, 0.3, 1, 3), sites)
    arrays[random.integers(2)][random.integers(len(arrays[0]), size=random.integers(1, 4))] = 0
    return arrays


def families(sites):
    """Name → family, with sizes in the range `sites`."""
    draw = partial(drawn, sites=sites)
    deep = 10.0 ** (-200 / sites[1])
    broad = decades(min(40, 5000 / sites[1]))
    return {
        "critical": partial(draw, couplings=uniform, fields=uniform, strengths=(1,)),
        "ordered": partial(draw, couplings=uniform, fields=uniform, strengths=(deep**0.5, deep)),
        "disordered": partial(draw, couplings=uniform, fields=uniform, strengths=(3, 1e6)),
        "broad": partial(draw, couplings=broad, fields=broad, strengths=(1,)),
        "±J": partial(draw, couplings=constant, fields=constant, strengths=(deep, 0.9, 1, 2)),
        "two values": partial(draw, couplings=two_valued, fields=constant, strengths=(deep, 0.7)),
        "domains": partial(domains, sites=sites),
        "balanced": partial(balanced, sites=sites),
    }


SHORT = (6, 17)
SHORT_FAMILIES = families(SHORT) | {
    "twin wells": partial(twin_wells, sites=SHORT),
    "zeros": partial(with_zeros, sites=SHORT),
}
LONG_FAMILIES = families((200, 513))


def misses(found, exact, floor=-np.inf):
    """For each label, its largest true error and that over the stated one.

    Gaps are compared by their logarithms. One below exp(`floor`) is zero for the oracle.
    """
    errors = {}
    for name in ("energy", *LABELS):
        if name not in found:
            continue
        if not name.endswith("gap"):
            wanted = np.ravel(exact[name])[: found[name].size]
            true, stated = (
                np.nanmax(abs(found[name].ravel() - wanted)),
                found[f"{name}_error"].max(),
            )
        elif exact[f"log_{name}"] < floor:
            true, stated = found[name], max(found[f"{name}_error"], 1e-300)
        elif name == "gap":
            true, stated = abs(found["log_gap"] - exact["log_gap"]), found["log_gap_error"]
        else:
            true = abs(np.log(found[name]) - exact["log_even_gap"])
            stated = found["even_gap_error"] / found[name]
        stated += exact.get("gap_noise", 0) if name.endswith("gap") else 0
        errors[name] = true, true / stated
    return errors
