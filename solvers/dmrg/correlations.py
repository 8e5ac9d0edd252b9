"""All ⟨n_i n_j⟩ of a matrix product state in one pass."""

import numpy as np

from solvers.dmrg.blocks import Basis, enlarged, offsets
from solvers.dmrg.chain import Chain

Stack = dict[int, np.ndarray]
"""Several operators on a block: for each charge, an array of shape (states, operators, states)."""

Tensor = list[tuple[int, int, int, np.ndarray]]
"""One site of the state: old charge, site state, new charge, and the matrix from old to new."""


def correlations(chain: Chain, dtype: type) -> np.ndarray:
    """⟨n_i n_j⟩ in the lowest state, by position along the chain.

    The fluctuations δ_i = n_i − ⟨n_i⟩ of one half are carried to the middle as operators, and those
    of the other half as density matrices tr(δ_j |ψ⟩⟨ψ|). Meeting there halves the work, and each
    pair is one trace. Only fluctuations are carried in `dtype`, so single precision costs 1e-7.
    """
    tensors = _tensors(chain)
    sites, middle = len(tensors), len(tensors) // 2
    density, fluctuations = _densities(tensors, chain.mpo.charge, dtype)
    connected = np.zeros((sites, sites))

    right: Stack = {}
    for site in reversed(range(middle, sites)):
        carried = _widened(fluctuations[site], sites - site)
        for old, state, new, matrix in tensors[site]:
            if new in right:
                moved = _carry(right[new], matrix.T.astype(dtype))
                carried[old][:, 1:] += moved
                if state:
                    connected[site, site + 1 :] += moved.trace(axis1=0, axis2=2, dtype=float)
        right = carried

    left: Stack = {}
    for site in range(middle):
        for charge in left.keys() & fluctuations[site].keys():
            connected[:site, site] += _traces(left[charge], fluctuations[site][charge])[::-1, 0]
        own: Stack = {}
        for _, state, new, matrix in tensors[site]:
            if new not in own:
                own[new] = -density[site] * np.eye(len(matrix))[:, None]
            if state:
                own[new][:, 0] += matrix @ matrix.T
        carried = _widened({q: value.astype(dtype) for q, value in own.items()}, site + 1)
        for old, _, new, matrix in tensors[site]:
            if old in left:
                carried[new][:, 1:] += _carry(left[old], matrix.astype(dtype))
        left = carried
    for charge, stack in right.items():
        connected[:middle, middle:] += _traces(left[charge], stack)[::-1]

    result = connected + connected.T + np.outer(density, density)
    np.fill_diagonal(result, density)
    return result if chain.end else result[::-1, ::-1]


def _tensors(chain: Chain) -> list[Tensor]:
    """The lowest state as isometries that start at the end opposite the window."""
    layout, far = chain.layout, 1 - chain.end
    # The window's two sites become two more: an identity, and then the state itself.
    wide = layout.columns[layout.partner]
    units = np.concatenate([np.eye(size).ravel() for size in wide])
    inner = Basis(wide, wide, offsets(wide, wide), units)
    one = (np.arange(len(wide)) == chain.mpo.charge).astype(np.int64)
    last = Basis(one, enlarged(wide), offsets(one, enlarged(wide)), chain.states[0])

    tensors: list[Tensor] = []
    dims = chain.blocks[far][0].dims
    for basis in (*chain.bases[far], inner, last):
        tensors.append([])
        for new in np.flatnonzero(basis.dims).tolist():
            rows = basis.data[basis.starts[new] : basis.starts[new + 1]].reshape(
                basis.dims[new], -1
            )
            for state, part in enumerate((rows[:, : dims[new]], rows[:, dims[new] :])):
                if part.size:
                    tensors[-1].append(((new - state) % len(dims), state, new, part))
        dims = basis.dims
    return tensors


def _densities(tensors: list[Tensor], charge: int, dtype: type) -> tuple[np.ndarray, list[Stack]]:
    """⟨n_j⟩, and tr(δ_j |ψ⟩⟨ψ|) on the block before each site j."""
    density, fluctuations = np.zeros(len(tensors)), []
    reduced: Stack = {charge: np.ones((1, 1, 1))}
    for site in reversed(range(len(tensors))):
        both: Stack = {}
        occupied: Stack = {}
        for old, state, new, matrix in tensors[site]:
            if new in reduced:
                moved = _carry(reduced[new], matrix.T)
                both[old] = both.get(old, 0) + moved
                if state:
                    occupied[old] = moved
                    density[site] += moved[:, 0].trace()
        reduced = both
        fluctuations.append(
            {q: (occupied.get(q, 0) - density[site] * x).astype(dtype) for q, x in both.items()}
        )
    return density, fluctuations[::-1]


def _widened(first: Stack, count: int) -> Stack:
    """Stacks of `count` operators, which start with those of `first` and go on with zeros."""
    stacks = {q: np.zeros((len(x), count, len(x)), x.dtype) for q, x in first.items()}
    for charge, stack in stacks.items():
        stack[:, :1] = first[charge]
    return stacks


def _carry(stack: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """M O Mᵀ for all operators O of a stack, in two matrix products."""
    rows, columns = matrix.shape
    half = (matrix @ stack.reshape(columns, -1)).reshape(-1, columns)
    return (half @ matrix.T).reshape(rows, -1, rows)


def _traces(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """tr(A B) for every symmetric A of one stack and B of another."""
    return (first @ second.transpose(0, 2, 1)).sum(axis=0, dtype=float)
