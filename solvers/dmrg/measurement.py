"""Expectation values in the lowest state of a chain."""

from collections.abc import Sequence

import numpy as np

from solvers.dmrg.blocks import Basis, enlarged, offsets
from solvers.dmrg.chain import Chain
from solvers.dmrg.terms import ELEMENTS, Local

Stack = dict[int, np.ndarray]
"""Operators on a block: for each charge that they act on, an array (bras, operators, kets)."""

Tensor = dict[tuple[int, int], np.ndarray]
"""One site of the state: for the old charge and the site's state, the matrix from old to new."""

Elements = Sequence[tuple[int, int, float]]


class State:
    """The state as isometries that start at the end opposite the window. Results are by site."""

    def __init__(self, chain: Chain, dtype: type = np.float64) -> None:
        """Pairs of operators are carried along the chain in `dtype`."""
        mpo = chain.mpo
        self._terms, self._dtype = mpo.terms, dtype
        self._order = mpo.order if chain.end else mpo.order[::-1]
        self._position = np.argsort(self._order)
        self._tensors = _tensors(chain)
        # Each is the density matrix of the sites before one site, given that site's state.
        self._given: list[list[Stack]] = []
        self._reduced: list[Stack] = [{self._terms.charge: np.ones((1, 1, 1))}]
        for site in reversed(range(len(self._tensors))):
            given = [self._pass(self._reduced[0], site, [(n, n, 1.0)], 0, False) for n in (0, 1)]
            self._given.insert(0, given)
            self._reduced.insert(0, _sum(given, (1.0, 1.0)))

    def means(self, operator: Local) -> np.ndarray:
        """⟨A_i⟩ on every site."""
        means = np.zeros(len(self._tensors))
        for site in range(0 if self._shift(operator) else len(means)):
            closed = self._closed(site, ELEMENTS[operator], 0)
            means[site] = sum(stack[:, 0].trace() for stack in closed.values())
        return means[self._position]

    def _closed(self, site: int, on_site: Elements, shift: int) -> Stack:
        """tr(B |ψ⟩⟨ψ|) over a site and all after it, for the operator B on that site."""
        if all(new == old for new, old, _ in on_site):
            return _sum(self._given[site], [value for *_, value in on_site])
        return self._pass(self._reduced[site + 1], site, on_site, shift, False)

    def pairs(self, first: Local, second: Local, *, bonds: np.ndarray | None = None) -> np.ndarray:
        """⟨A_i B_j⟩, taken to be symmetric, for i ≠ j: on `bonds` at least, by default for all.

        The A of one half are carried to the middle as operators, and the B of the other half as
        density matrices tr(B_j |ψ⟩⟨ψ|). Meeting there halves the work, and each pair is one trace.
        Only fluctuations about the means are carried, so single precision costs about 1e-7.
        """
        sites, shift = len(self._tensors), self._shift(first)
        wanted = np.full((sites, sites), bonds is None)
        if bonds is not None:
            ends = np.sort(self._position[bonds], axis=1)
            wanted[ends[:, 0], ends[:, 1]] = True
        means = self.means(first)
        opened: list[Stack] = []
        closed: list[Stack] = []
        for site, mean in enumerate(means[self._order]):
            unit: Stack = {
                old: np.eye(matrix.shape[1], dtype=self._dtype)[:, None]
                for (old, _), matrix in self._tensors[site].items()
            }
            opened.append(self._pass(unit, site, _less(first, mean), 0, True))
            own = self._closed(site, _less(second, mean), shift)
            closed.append({charge: x.astype(self._dtype) for charge, x in own.items()})

        found, middle = np.zeros((sites, sites)), sites // 2
        left, rows = self._carry(range(middle), opened, closed, first, wanted, found)
        backwards = range(sites - 1, middle - 1, -1)
        right, columns = self._carry(backwards, closed, opened, first, wanted.T, found.T)
        found[np.ix_(rows, columns)] = _traces(left, right)
        return (found + found.T)[np.ix_(self._position, self._position)] + np.outer(means, means)

    def entanglement(self, below: int) -> float:
        """The entropy of the sites below this number, which must lie together at one end."""
        length = below if self._order[0] < below else len(self._order) - below
        spectra = [np.linalg.eigvalsh(stack[:, 0]) for stack in self._reduced[length].values()]
        weights = np.concatenate(spectra)
        return float(-weights[weights > 0] @ np.log(weights[weights > 0]))

    def _carry(
        self,
        path: range,
        own: list[Stack],
        partners: list[Stack],
        first: Local,
        wanted: np.ndarray,
        found: np.ndarray,
    ) -> tuple[Stack, list[int]]:
        """Carry each site's `own` along `path` for as long as it is wanted, and fill in `found`."""
        stack: Stack = {}
        carried: list[int] = []
        forward, passed = path.step > 0, ELEMENTS[self._terms.between(first)]
        for site in path:
            found[carried, site] = np.ravel(_traces(stack, partners[site]))
            ahead = slice(site + 1, None) if forward else slice(site)
            if not (needed := wanted[carried, ahead].any(axis=1)).all():
                stack = {charge: x[:, needed] for charge, x in stack.items() if needed.any()}
                carried = np.array(carried)[needed].tolist()
            moved = self._pass(stack, site, passed, self._shift(first), forward)
            carried.append(site)
            stack = {}
            for charge, x in (own[site] | moved).items():
                stack[charge] = np.zeros((len(x), len(carried), x.shape[2]), self._dtype)
                stack[charge][:, :-1] = moved.get(charge, 0)
                stack[charge][:, -1:] = own[site].get(charge, 0)
        return stack, carried

    def _shift(self, operator: Local) -> int:
        new, old, _ = ELEMENTS[operator][0]
        return (new - old) % self._terms.modulus

    def _pass(self, stack: Stack, site: int, on_site: Elements, shift: int, forward: bool) -> Stack:
        """A stack one site further. The operators before the site add the charge `shift`."""
        tensor, modulus = self._tensors[site], self._terms.modulus
        result: Stack = {}
        for (old, state), ket in tensor.items():
            new = (old + state) % modulus
            source, target = (old, new) if forward else (new, old)
            for bra_state, ket_state, value in on_site if source in stack else ():
                bra = tensor.get(((old + shift) % modulus, bra_state))
                if ket_state == state and bra is not None:
                    bra = bra if value == 1 else value * bra
                    sides = (bra, ket.T) if forward else (bra.T, ket)
                    moved = _between(stack[source], *sides)
                    if target in result:
                        moved += result[target]
                    result[target] = moved
        return result


def _tensors(chain: Chain) -> list[Tensor]:
    layout, far = chain.layout, 1 - chain.end
    # The window's two sites become two more: an identity, and then the state itself.
    wide = layout.columns[layout.partner]
    units = np.concatenate([np.eye(size).ravel() for size in wide])
    inner = Basis(wide, wide, offsets(wide, wide), units)
    one = (np.arange(len(wide)) == chain.mpo.terms.charge).astype(np.int64)
    last = Basis(one, enlarged(wide), offsets(one, enlarged(wide)), chain.states[0])

    tensors: list[Tensor] = []
    dims = chain.blocks[far][0].dims
    for basis in (*chain.bases[far], inner, last):
        tensors.append({})
        for new in np.flatnonzero(basis.dims).tolist():
            rows = basis.data[basis.starts[new] : basis.starts[new + 1]].reshape(
                basis.dims[new], -1
            )
            for state, part in enumerate((rows[:, : dims[new]], rows[:, dims[new] :])):
                if part.size:
                    tensors[-1][(new - state) % len(dims), state] = part
        dims = basis.dims
    return tensors


def _less(operator: Local, mean: float) -> Elements:
    """A diagonal operator less its mean. No other is paired where it has one."""
    return [(new, old, value - mean * (new == old)) for new, old, value in ELEMENTS[operator]]


def _sum(stacks: Sequence[Stack], weights: Sequence[float]) -> Stack:
    total: Stack = {}
    for stack, weight in zip(stacks, weights, strict=True):
        for charge, x in stack.items():
            total[charge] = total[charge] + weight * x if charge in total else weight * x
    return total


def _between(stack: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """L O R for all operators O of a stack, in two matrix products."""
    half = left.astype(stack.dtype, copy=False) @ stack.reshape(len(stack), -1)
    whole = half.reshape(-1, len(right)) @ right.astype(stack.dtype, copy=False)
    return whole.reshape(len(left), -1, right.shape[1])


def _traces(first: Stack, second: Stack) -> np.ndarray | float:
    """tr(A Bᵀ) for every A of one stack and B of another."""
    products = (first[q] @ second[q].transpose(0, 2, 1) for q in first.keys() & second.keys())
    return sum((product.sum(axis=0, dtype=float) for product in products), 0.0)
