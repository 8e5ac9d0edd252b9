"""The command lines of the built-in stages, exactly as a user would type them."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from launch import QUENCHED
from solvers.method import Method
from solvers.runtime.files import replacing
from solvers.systems import LatticeSystem, System
from training.spec import Training


def solve_argv(
    method: Method, instances: Sequence[object], sharing: int | None, bonds: Path
) -> list[str]:
    """`instances` are the flags that say which to solve, and where to put them.

    A lattice that has no spelling is read from the file `bonds`, which `stage_bonds` writes.
    """
    lattice = {} if _own_bonds(method.system) is None else {"lattice": bonds}
    words = [*QUENCHED, "solve", *method.system.flags(**lattice), "--method", method.name]
    words += ["--tolerance", repr(method.tolerance), *["--wavefunction"] * method.wavefunction]
    if method.observe:
        words += ["--observe", ",".join(method.observe)]
        words += ["--observable-tolerance", repr(method.observable_tolerance)]
    for key, value in method.options.items():
        if key in method.model_fields_set and value is not None:
            words += ["--option", f"{key}={value if isinstance(value, str) else json.dumps(value)}"]
    if sharing is not None:
        words += ["--ranks-per-instance", str(sharing)]
    return [*words, *map(str, instances)]


def stage_bonds(system: System, path: Path) -> None:
    if (bonds := _own_bonds(system)) is not None:
        with replacing(path) as draft:
            np.save(draft, bonds)


def _own_bonds(system: System) -> np.ndarray | None:
    if isinstance(system, LatticeSystem) and system.lattice.shape == "graph":
        return system.bonds
    return None


def train_argv(spec: Training, data: Sequence[Path], init: Path | None, out: Path) -> list[str]:
    words = [*QUENCHED, "train", *spec.flags()]
    for flag, path in (*(("--data", file) for file in data), ("--init", init), ("--out", out)):
        words += [flag, str(path)] if path else []
    return words


def evaluate_argv(
    models: Sequence[Path], data: Sequence[Path], out: Path, points: int
) -> list[str]:
    words = [*QUENCHED, "evaluate", models[0], *data]
    words += [word for model in models[1:] for word in ("--also", model)]
    return list(map(str, [*words, "--points", points, "--out", out]))
