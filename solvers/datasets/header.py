"""A dataset's attributes: what was solved, how, and with which software."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from solvers.datasets.columns import Column
from solvers.runtime.errors import differences
from solvers.systems import System, system_from
from solvers.systems.observables import OBSERVABLES

FORMAT = "quenched dataset"
FORMAT_VERSION = 1
REVISION = 2
"""Of the solvers. It rises when stored rows are found to be wrong; 0.1.0 wrote none, so has 1."""
MOST_SAMPLES = 10**8

_PACKAGES = ("quenched", "numpy", "scipy", "numba", "h5py", "mpi4py", "petsc4py", "slepc4py")


@dataclass(frozen=True)
class Header:
    """Everything about a dataset except its rows."""

    system: System
    method: str
    columns: Mapping[str, Column]
    samples: int
    first_row: int = 0
    """The number of the first instance: 0, except in a shard."""
    tolerance: float | None = None
    seed: int | None = None
    drawn: bool = False
    """Whether the inputs follow from the seed, rather than from a user's arrays."""
    distribution_source: str | None = None
    observable_tolerance: float | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    limits: Mapping[str, Any] = field(default_factory=dict)
    software: Mapping[str, str] = field(default_factory=dict)
    revision: int = REVISION
    """The oldest that any row comes from, unless those rows have been checked since."""

    @property
    def rows(self) -> range:
        return range(self.first_row, self.first_row + self.samples)

    @property
    def row_bytes(self) -> int:
        inputs = 8 * self.system.input_values
        return inputs + sum(column.nbytes for column in self.columns.values()) + 17

    def covering(self, rows: range) -> Header:
        return replace(self, first_row=rows.start, samples=len(rows))

    def differences(self, wanted: Header) -> list[str]:
        """Why rows made under this header cannot stand beside rows made under `wanted`."""
        return differences(self._identity(), wanted._identity())

    def _identity(self) -> dict[str, Any]:
        return {
            "system": {
                "kind": self.system.kind,
                **self.system.parameters(),
                "distribution": self.distribution_source,
            },
            "method": self.method,
            "tolerance": self.tolerance,
            "seed": self.seed,
            "inputs": "drawn" if self.drawn else "given",
            "options": self.options,
            "wavefunction": "wavefunction" in self.columns,
            "observables": ", ".join(name for name in OBSERVABLES if name in self.columns) or None,
            "observable tolerance": self.observable_tolerance,
        }

    def attributes(self) -> dict[str, Any]:
        attributes = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "system": json.dumps(self.system.record()),
            "conventions": self.system.conventions,
            "method": self.method,
            "tolerance": self.tolerance,
            "observable_tolerance": self.observable_tolerance,
            "seed": self.seed,
            "first_row": self.first_row,
            "drawn": int(self.drawn),
            "distribution_source": self.distribution_source,
            "options": json.dumps(self.options),
            "limits": json.dumps(self.limits),
            "revision": self.revision,
            "software": json.dumps(self.software or _software()),
        }
        return {name: value for name, value in attributes.items() if value is not None}

    @classmethod
    def from_attributes(
        cls, attributes: Mapping[str, Any], columns: Mapping[str, Column], samples: int
    ) -> Header:
        return cls(
            system=system_from(json.loads(attributes["system"])),
            method=attributes["method"],
            columns=columns,
            samples=samples,
            first_row=int(attributes["first_row"]),
            tolerance=float(attributes["tolerance"]) if "tolerance" in attributes else None,
            seed=int(attributes["seed"]) if "seed" in attributes else None,
            drawn=bool(attributes["drawn"]),
            distribution_source=attributes.get("distribution_source"),
            observable_tolerance=float(attributes.get("observable_tolerance", 0)) or None,
            options=json.loads(attributes["options"]),
            limits=json.loads(attributes["limits"]),
            software=json.loads(attributes["software"]),
            revision=int(attributes.get("revision", 1)),
        )


def _software() -> dict[str, str]:
    versions = {}
    for package in _PACKAGES:
        try:
            versions[package] = version(package)
        except PackageNotFoundError:
            continue
    return versions
