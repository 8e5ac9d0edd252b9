"""Jordan-Wigner energies with LAPACK: a batched dense SVD, or a folded band matrix."""

import json
import sys
import time

import numpy as np
from scipy.linalg import eigvals_banded


def dense_modes(couplings, field):
    count, sites = couplings.shape
    matrices = np.zeros((count, sites, sites))
    site = np.arange(sites)
    matrices[:, site, site] = field
    matrices[:, site[:-1], site[1:]] = -couplings[:, :-1]
    matrices[:, -1, 0] = couplings[:, -1]
    return np.linalg.svd(matrices, compute_uv=False)


def banded_modes(couplings, field):
    """The ring of 2N Majorana operators has half-width 2 once it is folded."""
    sites = couplings.shape[1]
    node = np.arange(2 * sites)
    place = np.minimum(2 * node, 2 * (2 * sites - node) - 1)
    following = np.roll(place, -1)
    slots = abs(place - following), np.minimum(place, following)
    hops, band, modes = np.full(2 * sites, field), np.zeros((3, 2 * sites)), []
    for row in couplings:
        hops[1::2] = -row
        hops[-1] *= -1
        band[slots] = hops
        modes.append(eigvals_banded(band, lower=True, check_finite=False)[sites:])
    return np.array(modes)


if __name__ == "__main__":
    request = json.load(sys.stdin)
    couplings, field = np.array(request["couplings"]), request["field"]
    answers = []
    for find_modes in (dense_modes, banded_modes) * 2:
        start = time.process_time()
        modes = find_modes(couplings, field)
        odd = ((couplings < 0).sum(1) % 2 == 1) & (np.log(abs(couplings / field)).sum(1) > 0)
        energies = 2 * odd * modes.min(1) - modes.sum(1)
        answers.append(((time.process_time() - start) / len(couplings), energies.tolist()))
    print(json.dumps(min(answers)))
