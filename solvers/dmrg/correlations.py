"""All ⟨n_i n_j⟩ of a matrix product state in one pass."""

from collections.abc import Iterator

import numpy as np

from solvers.dmrg.blocks import Basis, enlarged, offsets
from solvers.dmrg.chain import Chain

Stack = dict[int, np.ndarray]
"""Several operators on a block: for each charge, an array of shape (states, operators, states)."""


def _parts(
    basis: Basis, dims: np.ndarray, dtype: type
) -> Iterator[tuple[int, int, int, np.ndarray]]:
    """Each old charge, site state and new charge, with the matrix from old to new states."""
    for new in np.flatnonzero(basis.dims).tolist():
        rows = basis.data[basis.starts[new] : basis.starts[new + 1]].reshape(basis.dims[new], -1)
        for state, part in enumerate((rows[:, : dims[new]], rows[:, dims[new] :])):
            if part.size:
                yield (new - state) % len(dims), state, new, part.astype(dtype)


def _carry(stack: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """M O Mᵀ for all operators O of a stack, in two matrix products."""
    rows, columns = matrix.shape
    half = (matrix @ stack.reshape(columns, -1)).reshape(-1, columns)
    return (half @ matrix.T).reshape(rows, -1, rows)


def _traces(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """tr(A B) for every symmetric A of one stack and B of another."""
    return (first @ second.transpose(0, 2, 1)).sum(axis=0, dtype=float)


def correlations(chain: Chain, dtype: type) -> np.ndarray:
    """⟨n_i n_j⟩ in the lowest state, by position along the chain, with products in `dtype`.

    Occupations of one half of the chain are carried as operators to the middle. Those of the other
    half are carried there as density matrices ρ_j = tr(n_j |ψ⟩⟨ψ|), beside ρ itself. Meeting in the
    middle halves the work, and every pair is one trace.
    """
    sites, far = chain.mpo.sites, 1 - chain.end
    bases = [*chain.bases[far], *_end_bases(chain)]
    dims = [chain.blocks[far][0].dims, *(basis.dims for basis in bases)]
    parts = [list(_parts(basis, old, dtype)) for basis, old in zip(bases, dims, strict=False)]
    middle = sites // 2
    result = np.zeros((sites, sites))

    # Operator 0 of a stack is ρ, then come ρ_j from the last site backwards.
    densities: Stack = {chain.mpo.charge: np.ones((1, 1, 1), dtype)}
    occupied: list[Stack] = [{} for _ in range(sites)]
    for site in reversed(range(sites)):
        count = sites - site if site >= middle else 1
        if site == middle - 1:
            beyond, densities = densities, {q: x[:, :1].copy() for q, x in densities.items()}
        carried: Stack = {}
        for old, state, new, matrix in parts[site]:
            if new in densities:
                moved, size = _carry(densities[new], matrix.T), matrix.shape[1]
                if old not in carried:
                    carried[old] = np.zeros((size, count + (site >= middle), size), dtype)
                carried[old][:, :count] += moved
                if state:
                    traces = moved.trace(axis1=0, axis2=2, dtype=float)
                    result[site, site] += traces[0]
                    result[site, sites - count + 1 :] += traces[:0:-1]
                    occupied[site][old] = moved[:, :1].copy()
                    if site >= middle:
                        carried[old][:, count] = moved[:, 0]
        densities = carried

    operators: Stack = {}
    for site in range(middle):
        carried = {}
        for old, state, new, matrix in parts[site]:
            if new not in carried:
                carried[new] = np.zeros((len(matrix), site + 1, len(matrix)), dtype)
            if site:
                carried[new][:, :site] += _carry(operators[old], matrix)
            if state:
                carried[new][:, site] = matrix @ matrix.T
                if site and old in occupied[site]:
                    result[:site, site] += _traces(operators[old], occupied[site][old])[:, 0]
        operators = carried
    for charge, stack in beyond.items():
        result[:middle, middle:] += _traces(operators[charge], stack[:, :0:-1])
    result = (result + np.triu(result, 1).T) / densities[0].item()
    return result if far == 0 else result[::-1, ::-1]


def _end_bases(chain: Chain) -> tuple[Basis, Basis]:
    """The window's two sites as further bases of the far block: an identity, then the state."""
    layout, charge = chain.layout, chain.mpo.charge
    wide = layout.columns[layout.partner]
    units = np.concatenate([np.eye(size).ravel() for size in wide])
    inner = Basis(wide, wide, offsets(wide, wide), units)
    dims = (np.arange(len(wide)) == charge).astype(np.int64)
    widest = enlarged(wide)
    return inner, Basis(dims, widest, offsets(dims, widest), chain.states[0])
