"""Hashes of rows, for checksums and for recognising instances."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from xxhash import xxh3_64_intdigest


def row_hashes(arrays: Iterable[np.ndarray]) -> np.ndarray:
    """XXH3-64 of each row's bytes, the arrays' rows joined in order. Shape (rows,), uint64."""
    parts = [
        np.ascontiguousarray(values).reshape(len(values), -1).view(np.uint8) for values in arrays
    ]
    joined = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
    return np.fromiter(map(xxh3_64_intdigest, joined), np.uint64, len(joined))
