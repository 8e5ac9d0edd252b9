"""Inputs unlike a model's training rows.

A family is a function of a generator and of ordinary rows (rows, sites), which it changes.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import resample

from solvers import structured_potential

_GOLDEN = (5**0.5 - 1) / 2


def _places(values):
    return np.arange(values.shape[1])


def _per_row(random, values, low, high):
    return random.uniform(low, high, (len(values), 1))


def _signs(random, values):
    return random.choice([-1.0, 1.0], values.shape)


def _stretch(random, values, length):
    """A mask of `length` neighbouring places in each row."""
    starts = random.integers(values.shape[1], size=(len(values), 1))
    return (_places(values) - starts) % values.shape[1] < length


def _spread(values, shape):
    """`shape`, which lies in [0, 1], over the range of `values`."""
    return values.min() + np.ptp(values) * shape


def _wave(random, values, frequency):
    return np.cos(2 * np.pi * (frequency * _places(values) + _per_row(random, values, 0, 1)))


def correlated(random, values):
    """The same values in each row, in an order that makes neighbours alike."""
    order = uniform_filter1d(random.random(values.shape), 4, mode="wrap").argsort().argsort()
    return np.take_along_axis(np.sort(values), order, 1)


COUPLINGS = {
    "signed": lambda r, x: x * _signs(r, x) if x.min() >= 0 else np.abs(x),
    "one sign flipped": lambda r, x: np.where(_stretch(r, x, 1), -x, x),
    "stronger": lambda r, x: x * _per_row(r, x, 1.1, 2),
    "weaker": lambda r, x: x * _per_row(r, x, 0.1, 0.6),
    "shifted": lambda r, x: x + np.ptp(x) * _per_row(r, x, 0.1, 0.5),
    "narrow": lambda r, x: 0.2 * x + 0.8 * _spread(x, _per_row(r, x, 0, 1)),
    "constant": lambda r, x: 0 * x + _spread(x, _per_row(r, x, 0, 1)),
    "binary": lambda r, x: _spread(x, r.random(x.shape) < 0.5),
    "diluted": lambda r, x: x * (r.random(x.shape) > _per_row(r, x, 0.2, 0.6)),
    "sorted": lambda r, x: np.sort(x),
    "correlated": correlated,
    "dimerised": lambda r, x: (x + _spread(x, _places(x) % 2)) / 2,
    "quasi-periodic": lambda r, x: _spread(x, (1 + _wave(r, x, _GOLDEN)) / 2),
    "normal": lambda r, x: r.normal(x.mean(), x.std(), x.shape),
    "one strong bond": lambda r, x: np.where(_stretch(r, x, 1), _per_row(r, x, 1.2, 3), x),
    "a strong stretch": lambda r, x: np.where(_stretch(r, x, 16), x.max(), x),
}

_LENGTH = 51
"""Points in a correlation length."""


def _dip(random, values, width):
    """A smooth bump of height 1 and about `width` points, at a random place of each row."""
    phase = 2 * np.pi * (_places(values) / values.shape[1] + _per_row(random, values, 0, 1))
    return np.exp((np.cos(phase) - 1) * (values.shape[1] / np.pi / width) ** 2)


POTENTIALS = {
    "stronger": lambda r, x: x * _per_row(r, x, 1.5, 10),
    "weaker": lambda r, x: x * _per_row(r, x, 0.05, 0.6),
    "inverted": lambda r, x: -x,
    "constant": lambda r, x: 0 * x + _per_row(r, x, 0, 10),
    "binary": lambda r, x: 10.0 * (x > 3.5),
    "sorted": lambda r, x: np.sort(x),
    "finer grid": lambda r, x: resample(x, round(x.shape[1] * r.uniform(1.3, 2.5)), axis=1),
    "coarser grid": lambda r, x: resample(x, round(x.shape[1] * r.uniform(0.3, 0.8)), axis=1),
    "white noise": lambda r, x: r.exponential(5, x.shape),
    "optical lattice": lambda r, x: 5 + 5 * _wave(r, x, r.integers(4, 20) / 1024),
    "in a trap": lambda r, x: x + 40 * (2 * _places(x) / x.shape[1] - 1) ** 2,
    "one deep well": lambda r, x: x - _per_row(r, x, 10, 30) * _dip(r, x, _LENGTH),
    "one narrow well": lambda r, x: x - _per_row(r, x, 30, 300) * _stretch(r, x, 3),
    "one wide hole": lambda r, x: x * ~_stretch(r, x, 8 * _LENGTH),
}
"""Of speckle on the standard grid."""


def _shaped(name):
    return lambda r, x: x / 4 + _per_row(r, x, 1, 4) * structured_potential(name, x.shape[1])


WELLS = {
    "a little stronger": lambda r, x: x * _per_row(r, x, 1.5, 3),
    "stronger": lambda r, x: x * _per_row(r, x, 3, 10),
    "binary": lambda r, x: _signs(r, x) * _per_row(r, x, 0.5, 2),
    "quasi-periodic": lambda r, x: _per_row(r, x, 1, 3) * _wave(r, x, _GOLDEN),
    "one defect": lambda r, x: x + _stretch(r, x, 1) * _per_row(r, x, 2, 10) * _signs(r, x),
    **{name: _shaped(name) for name in ("staggered", "step", "harmonic")},
}
"""Of the fermions' potential, whose densities a model is then shown."""
