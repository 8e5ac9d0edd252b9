"""Speckle ground states with scipy: a folded banded Cholesky factor inside shift-invert ARPACK.

Answers with the loosest ARPACK tolerance, and the fastest subspace, that reach the accuracy asked.
"""

import itertools
import json
import sys
import time

import numpy as np
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, eigsh

STENCIL = np.array([5269 / 1800, -5 / 3, 5 / 21, -5 / 126, 5 / 1008, -1 / 3150])


def ground_energies(potentials, spacing, tolerance, subspace):
    """The seconds per instance, set-up excluded, and the energies."""
    points = potentials.shape[1]
    site = np.arange(points)
    place = np.minimum(2 * site, 2 * (points - site) - 1)
    order, kinetic = np.argsort(place), np.zeros((11, points), order="F")
    for distance, weight in enumerate(STENCIL):
        other = np.roll(place, distance)
        kinetic[abs(place - other), np.minimum(place, other)] = weight / spacing**2
    flat, energies, start = np.ones(points), [], time.process_time()
    for potential in potentials:
        band = kinetic.copy("F")
        band[0] += potential[order]
        factor, _ = lapack.dpbtrf(band, lower=1, overwrite_ab=1)
        inverse = LinearOperator(
            (points, points), lambda x, f=factor: lapack.dpbtrs(f, x, lower=1)[0], dtype=float
        )
        largest = eigsh(inverse, 1, v0=flat, tol=tolerance, ncv=subspace, return_eigenvectors=False)
        energies.append(1 / largest[0])
    return (time.process_time() - start) / len(potentials), np.array(energies)


if __name__ == "__main__":
    request = json.load(sys.stdin)
    potentials, spacing = np.array(request["potentials"]), request["spacing"]
    _, tight = ground_energies(potentials, spacing, 1e-12, 20)
    times = []
    for tolerance, subspace in itertools.product((1e-5, 1e-6, 1e-7, 1e-9), (8, 12)):
        seconds, energies = ground_energies(potentials, spacing, tolerance, subspace)
        if abs(energies / tight - 1).max() <= request["accuracy"]:
            times.append(seconds)
    print(json.dumps([min(times), tight.tolist()]))
