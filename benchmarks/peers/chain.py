"""Observables of an open Ising chain from the singular vectors of its bidiagonal matrix."""

import ctypes
import json
import sys
import time
from functools import partial

import numpy as np
from numba import njit
from numba.extending import get_cython_function_address
from scipy.linalg import eigvalsh_tridiagonal

_DBDSDC = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 14)(
    get_cython_function_address("scipy.linalg.cython_lapack", "dbdsdc")
)


def dense_svd(couplings, fields):
    left, _, right = np.linalg.svd(np.diag(fields) - np.diag(couplings, 1))
    return left.T, right.T


def bidiagonal_svd(couplings, fields):
    """LAPACK's divide and conquer, for which scipy has no wrapper. Both results are transposed."""
    sites = len(fields)
    size, left, right = np.array(sites, np.int32), *np.empty((2, sites, sites))
    work, integers = np.empty(3 * sites**2 + 4 * sites), np.empty(8 * sites, np.int32)
    letters = [np.array([letter]) for letter in (b"U", b"I")]
    arguments = [*letters, size, fields.copy(), -couplings, left, size, right, size]
    arguments += [work, integers, work, integers, np.zeros(1, np.int32)]
    _DBDSDC(*(argument.ctypes.data for argument in arguments))
    return left, right


def local(couplings, fields, svd):
    """The gap by bisection, which keeps its relative accuracy, and ⟨X⟩ and ⟨ZZ⟩ in O(N²)."""
    sites, hops = len(fields), np.c_[fields, np.r_[couplings, 0]].ravel()[:-1]
    lowest = {"select": "i", "select_range": (sites, sites), "tol": 1e-300}
    gap = 2 * eigvalsh_tridiagonal(np.zeros(2 * sites), hops, **lowest)
    left, right = svd(couplings, fields)
    bonds = -np.einsum("ki,ik->i", left[:, :-1], right[1:])
    return np.r_[np.log(gap), np.einsum("ki,ik->i", left, right), bonds]


@njit(fastmath=True, error_model="numpy")
def _pivots(matrix, block):
    """Of LU without pivoting, whose products are the leading minors. BLAS updates the rest."""
    size = len(matrix)
    for start in range(0, size, block):
        stop = min(start + block, size)
        lower = matrix[stop:, start:stop].T.copy()
        for k in range(start, stop):
            top, column = matrix[k, k + 1 :], lower[k - start]
            column *= 1 / matrix[k, k]
            for a in range(k + 1, stop):
                row, multiple = matrix[a, k + 1 :], matrix[a, k] / matrix[k, k]
                for b in range(len(top)):
                    row[b] -= multiple * top[b]
                row, multiple = lower[a - start], matrix[k, a]
                for b in range(len(row)):
                    row[b] -= multiple * column[b]
        if stop < size:
            update = lower.T @ matrix[start:stop, stop:].copy()
            for a in range(stop, size):
                row, change = matrix[a, stop:], update[a - stop]
                for b in range(len(row)):
                    row[b] -= change[b]
    return np.diag(matrix)


def pairs(couplings, fields, block):
    """⟨Z_i Z_j⟩ by numpy's SVD and one LU for each i."""
    left, right = dense_svd(couplings, fields)
    covariance, result = -left.T @ right.T, np.eye(len(fields))
    for i in range(len(couplings)):
        minors = np.cumprod(_pivots(covariance[i:-1, i + 1 :].copy(), block))
        result[i, i + 1 :] = result[i + 1 :, i] = minors
    return result.ravel()


WAYS = {
    "local": [partial(local, svd=svd) for svd in (bidiagonal_svd, dense_svd)],
    "pairs": [partial(pairs, block=block) for block in (16, 32)],
}

if __name__ == "__main__":
    request = json.load(sys.stdin)
    instances = list(
        zip(*(np.array(request[name]) for name in ("couplings", "fields")), strict=True)
    )
    answers = []
    for way in WAYS[request["job"]]:
        way(*instances[0])
        start = time.process_time()
        labels = [way(*instance) for instance in instances]
        answers.append(((time.process_time() - start) / len(instances), np.array(labels).tolist()))
    print(json.dumps(answers))
