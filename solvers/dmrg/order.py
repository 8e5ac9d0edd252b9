"""The order in which a ring's sites are laid along the chain."""

import numpy as np


def cuts(order: np.ndarray, bonds: np.ndarray) -> np.ndarray:
    """How many of `bonds` cross each link of the chain whose sites are in `order`."""
    ends = np.sort(np.argsort(order)[bonds], axis=1)
    opened, closed = (np.bincount(end, minlength=len(order)) for end in ends.T)
    return np.cumsum(opened - closed)[:-1]


def folded_order(sites: int, bonds: np.ndarray) -> np.ndarray:
    """The sites in the order that keeps the cuts smallest, among all foldings of the ring.

    Winding number m puts site j at the angle 2πmj/N of a circle, which is then pressed flat.
    m = 1 gives the folded ring 0, 1, N − 1, 2, ...; N = 50 with bonds of range 10 takes m = 5, a
    folded torus of ten columns. Bond dimensions grow exponentially with the cut, hence the score.
    """
    site = np.arange(sites)

    def fold(winding: int) -> np.ndarray:
        angle = winding * site % sites
        return np.lexsort((angle, np.minimum(angle, sites - angle)))

    orders = map(fold, range(1, sites // 2 + 1))
    return min(orders, key=lambda order: np.logaddexp2.reduce(cuts(order, bonds)))
