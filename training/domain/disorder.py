"""The disorder of one dataset: its values, and how neighbouring values go together."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from solvers.systems import Arrays, Ising, System
from training.domain.statistics import Findings, Shares, Support

_MOST_CAUTION = 2.0
"""With more than this, even a constant row would pass."""


@dataclass(frozen=True)
class Disorder:
    """The range of each input, and the distribution of each local quantity."""

    supports: dict[str, Support]
    shares: dict[str, Shares]

    @classmethod
    def fit(cls, inputs: Arrays, system: System) -> Self:
        supports = {name: Support.fit(values) for name, values in inputs.items()}
        local = _local_quantities(inputs, system, supports)
        shares = {name: Shares.fit(values, overlap) for name, values, overlap in local}
        # Dependent values also come in clusters far longer than the mean one.
        clustering = max(np.median(shares[_plural(name)].clustering) for name in inputs)
        caution = min(float(clustering) ** 0.5, _MOST_CAUTION)
        return cls(supports, {name: test.widened(caution) for name, test in shares.items()})

    def outside(self, inputs: Arrays, system: System) -> Findings:
        for name, support in self.supports.items():
            for row, reason in support.outside(inputs[name]):
                yield row, f"{_plural(name)} {reason}"
        for name, values, _ in _local_quantities(inputs, system, self.supports):
            for row, reason in self.shares[name].outside(values):
                yield row, f"{name} {reason}"


def _local_quantities(
    inputs: Arrays, system: System, supports: dict[str, Support]
) -> Iterator[tuple[str, np.ndarray, int]]:
    """Each one's name, its values (rows, places), and how many of those one input enters.

    The name is a key in the model's file, and the subject of a reason.
    """
    for name, values in inputs.items():
        yield _plural(name), values, 1
        distances = np.abs(values - supports[name].middle)
        yield f"the distances of {_plural(name)} from their median", distances, 1
    for name, first, second in _neighbours(inputs, system):
        yield f"the differences of {name}", np.abs(first - second), 2
        yield f"the sums of {name}", first + second, 2
        if any(support.extremes[0] < 0 for support in supports.values()):
            yield f"the differences in size of {name}", np.abs(np.abs(first) - np.abs(second)), 2
    for name, signs in _loops(inputs, system):
        yield f"the signs of {name}", signs, 1


def _neighbours(inputs: Arrays, system: System) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Pairs of values that act on the same site, or nearly so."""
    for name, values in inputs.items():
        yield f"neighbouring {_plural(name)[4:]}", values, np.roll(values, -1, 1)
        step = system.far_range if isinstance(system, Ising) and name == "far_couplings" else 2
        assert step
        yield f"{_plural(name)} {step} apart", values, np.roll(values, -step, 1)
    if "far_couplings" in inputs:
        yield "a site's near and far couplings", inputs["couplings"], inputs["far_couplings"]


def _loops(inputs: Arrays, system: System) -> Iterator[tuple[str, np.ndarray]]:
    """The sign around each shortest loop: frustration, which the bonds alone do not show."""
    if isinstance(system, Ising) and system.far_range:
        near, far = np.sign(inputs["couplings"]), np.sign(inputs["far_couplings"])
        sides = near * np.roll(near, -system.far_range, 1)
        yield "the loops of four bonds", sides * far * np.roll(far, -1, 1)
        if system.far_range == 2:
            yield "the loops of three bonds", near * np.roll(near, -1, 1) * far


def _plural(name: str) -> str:
    return f"the {name.replace('_', ' ')}" + ("" if name.endswith("s") else " values")
