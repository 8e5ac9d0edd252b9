"""Models and checkpoints on disk: safetensors files with a JSON card. Free of torch."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from xxhash import xxh3_64_hexdigest

from solvers.runtime.errors import QuenchedError
from solvers.runtime.files import replacing

FORMAT_VERSION = 1
Card: TypeAlias = dict[str, Any]
PathLike: TypeAlias = str | os.PathLike[str]


def paths(files: PathLike | Sequence[PathLike]) -> list[Path]:
    """One file or several, as a list."""
    return [Path(files)] if isinstance(files, str | os.PathLike) else [Path(f) for f in files]


def write(path: Path, card: Card, arrays: dict[str, np.ndarray], what: str = "model") -> None:
    packed = {name: np.asarray(values, order="C") for name, values in arrays.items()}
    text = json.dumps({"format_version": FORMAT_VERSION, **card})
    metadata = {f"quenched-{what}": text, "checksum": _checksum(packed)}
    with replacing(path) as temporary:
        temporary.write_bytes(save(packed, metadata))


def read_card(path: PathLike, what: str = "model") -> Card:
    """A model's architecture, system, provenance and training history."""
    if not Path(path).is_file():
        raise QuenchedError(f"there is no {what} file {path}")
    try:
        with safe_open(path, "numpy") as file:
            card = json.loads((file.metadata() or {})[f"quenched-{what}"])
        version = card["format_version"]
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise QuenchedError(f"{path} is not a quenched {what}, or it is damaged") from None
    if version != FORMAT_VERSION:
        raise QuenchedError(
            f"{path} has format version {version}, and this quenched reads {FORMAT_VERSION}"
        )
    return card


def read_arrays(path: PathLike) -> dict[str, np.ndarray]:
    with safe_open(path, "numpy") as file:
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if file.metadata().get("checksum") != _checksum(arrays):
            raise QuenchedError(f"{path} is damaged: its weights fail their checksum")
    return arrays


def _checksum(arrays: dict[str, np.ndarray]) -> str:
    return xxh3_64_hexdigest(b"".join(arrays[name].tobytes() for name in sorted(arrays)))


def is_model(path: PathLike) -> bool:
    """Whether `path` begins as a safetensors file does: a length, then JSON."""
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        return file.read(10)[4:] == b'\0\0\0\0{"'
