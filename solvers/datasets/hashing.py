"""Hashes of rows, for checksums and for recognising instances."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np
from xxhash import xxh3_64_intdigest


def row_hashes(arrays: Iterable[np.ndarray]) -> np.ndarray:
    """XXH3-64 of each row's bytes, the arrays' rows joined in order. Shape (rows,), uint64."""
    parts = [
        np.ascontiguousarray(values).reshape(len(values), -1).view(np.uint8) for values in arrays
    ]
    joined = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
    return np.fromiter(map(xxh3_64_intdigest, joined), np.uint64, len(joined))


def fingerprints(inputs: Mapping[str, np.ndarray]) -> np.ndarray:
    """A number that recognises each instance, in whichever dataset or file it stands."""
    return row_hashes(np.asarray(inputs[name], np.float64) for name in sorted(inputs))


def checksums(
    instances: np.ndarray, labels: Mapping[str, np.ndarray], status: np.ndarray
) -> np.ndarray:
    """A number that ties each row's labels and status to the fingerprint of its instance."""
    return row_hashes([instances, *(labels[name] for name in sorted(labels)), status])
