"""The random numbers behind drawn instances. This stream is part of the dataset format."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

import numpy as np

from solvers.runtime.errors import QuenchedError

_WORDS_PER_COUNT = 4


def check_seed(seed: int) -> None:
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**64:
        raise QuenchedError(f"the seed must be a whole number from 0 to 2^64 - 1, not {seed!r}")


@dataclass(frozen=True)
class Stream:
    """Philox numbers addressed by row, so that any rank can draw any rows."""

    seed: int
    kind: str
    size: float | str
    """The size of a ring, or the name of another lattice."""

    def uniform(self, name: str, start: int, stop: int, width: int) -> np.ndarray:
        """Numbers in [0, 1) of shape ``(stop - start, width)``; row i is the same in any call."""
        counts = -(-width // _WORDS_PER_COUNT)
        bits = np.random.Philox(key=self._key(name), counter=int(start) * counts)
        return np.random.Generator(bits).random((stop - start, counts * _WORDS_PER_COUNT))[
            :, :width
        ]

    def generator(self, row: int) -> np.random.Generator:
        """A generator for one row alone, for distributions that use any number of values."""
        return np.random.Generator(np.random.Philox(key=self._key("own"), counter=int(row) << 128))

    def _key(self, name: str) -> int:
        check_seed(self.seed)
        size = self.size if isinstance(self.size, str) else repr(float(self.size))
        text = f"{self.seed} {self.kind} {size} {name}"
        return int.from_bytes(hashlib.sha256(text.encode()).digest()[:16], "little")
