"""Every label of a Heisenberg or fermion instance on any graph, by brute force on up to 12 sites.

The operators are Kronecker products of 2 × 2 matrices. Bit j of a basis state is set when spin j is
down or site j is filled. This shares no code with the solvers.
"""

from functools import cache, reduce

import numpy as np
from scipy import sparse
from scipy.special import entr

_MATRICES = {
    "1": [[1, 0], [0, 1]],
    "X": [[0, 1], [1, 0]],
    "Y": [[0, -1j], [1j, 0]],
    "Z": [[1, 0], [0, -1]],
    "c": [[0, 1], [0, 0]],
}


def heisenberg(sites, bonds, couplings, anisotropy=1.0, z_fields=0.0, magnetisation=None):
    """H = Σ J (XX + YY + Δ ZZ) − Σ h Z. The state's labels mean nothing where `gap` is about 0."""
    x, y, z = ([_site(name, site, sites) for site in range(sites)] for name in "XYZ")
    terms = [(x[i] @ x[j] + y[i] @ y[j] + anisotropy * z[i] @ z[j]).real for i, j in bonds]
    matrix = _weighted(couplings, terms) - _weighted(z_fields, z)
    down = (sites - (sites % 2 if magnetisation is None else magnetisation)) // 2
    labels, weights, filled = _ground_state(matrix, terms, sites, down)
    spins = 1 - 2 * filled
    pairs = (spins.T * weights) @ spins
    return labels | {
        "z_magnetisation": weights @ spins,
        "zz_correlations": pairs,
        "magnetisation_squared": pairs.mean(),
        "overlap_squared": (pairs**2).mean(),
    }


def fermions(sites, bonds, hoppings, interaction, potential, particles):
    """H = −Σ t (c†c + h.c.) + U Σ nn + Σ v n, with Jordan-Wigner strings over the lower sites."""
    c = [_site("c", site, sites, string="Z") for site in range(sites)]
    n = [each.T @ each for each in c]
    terms = [c[i].T @ c[j] + c[j].T @ c[i] for i, j in bonds]
    matrix = _weighted(interaction, [n[i] @ n[j] for i, j in bonds]) + _weighted(potential, n)
    labels, weights, filled = _ground_state(
        matrix - _weighted(hoppings, terms), terms, sites, particles
    )
    return labels | {
        "density": weights @ filled,
        "density_correlations": (filled.T * weights) @ filled,
        "particles": particles,
    }


def brute_force(system, inputs):
    """The labels of one instance of a system, given one row of each of its inputs."""
    graph = system.sites, system.bonds
    if system.kind == "heisenberg":
        fields = inputs.get("z_fields", system.z_field)
        return heisenberg(
            *graph, inputs["couplings"], system.anisotropy, fields, system.magnetisation
        )
    terms = inputs.get("hoppings", system.hopping), system.interaction, inputs["potential"]
    numbers = [system.particles]
    if system.particles is None:
        numbers = sorted({system.sites // 2, (system.sites + 1) // 2})
    found = [fermions(*graph, *terms, number) for number in numbers]
    return min(found, key=lambda it: it["energy"] - system.interaction * it["particles"])


@cache
def _site(name, site, sites, string="1"):
    names = ["1"] * (sites - site - 1) + [name] + [string] * site
    factors = (sparse.csr_array(np.array(_MATRICES[each]) * 1.0) for each in names)
    return reduce(lambda left, right: sparse.kron(left, right, format="csr"), factors)


def _weighted(values, terms):
    values = np.broadcast_to(values, len(terms))
    return sum(value * term for value, term in zip(values, terms, strict=True))


def _ground_state(matrix, terms, sites, particles):
    states = np.flatnonzero(np.bitwise_count(np.arange(2**sites)) == particles)
    levels, vectors = np.linalg.eigh(matrix.tocsr()[states][:, states].toarray())
    state, whole = vectors[:, 0], np.zeros(2**sites)
    whole[states] = state
    schmidt = np.linalg.svd(whole.reshape(-1, 1 << sites // 2), compute_uv=False)
    labels = {
        "energy": levels[0],
        "gap": levels[1] - levels[0] if len(levels) > 1 else np.inf,
        "bond_correlations": np.array([whole @ term @ whole for term in terms]),
        "entanglement": entr(schmidt**2).sum(),
        "wavefunction": state * np.sign(state[np.argmax(abs(state) >= 0.999 * abs(state).max())]),
    }
    return labels, state**2, (states[:, None] >> np.arange(sites) & 1) * 1.0
