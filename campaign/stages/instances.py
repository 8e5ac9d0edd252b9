"""Where a dataset's instances come from: a seed, a file, arrays, or an earlier command."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from xxhash import xxh3_128_hexdigest

from campaign.checks import check_count
from campaign.stages.command import Output
from solvers.datasets.arrays import numeric
from solvers.datasets.blocks import blocks
from solvers.datasets.hashing import fingerprints
from solvers.datasets.instances import Instances, given_instances
from solvers.runtime.errors import QuenchedError, differences
from solvers.runtime.files import replacing
from solvers.systems import Arrays, Fermions, System


@dataclass(frozen=True)
class Drawn:
    instances: Instances

    @property
    def samples(self) -> int:
        return self.instances.samples

    def definition(self) -> Any:
        return "drawn"

    def stage(self, root: Path, work: Path) -> None:
        """Nothing: each job draws its own rows."""

    def flags(self, root: Path, work: Path) -> list[object]:
        return ["--samples", self.samples]


@dataclass(frozen=True)
class Given:
    """The user's numbers. They, and not their file's format or place, enter the identity."""

    instances: Instances
    file: Path | None

    @property
    def samples(self) -> int:
        return self.instances.samples

    def definition(self) -> Any:
        system = self.instances.system
        parts = blocks(self.samples, 8 * system.input_values)
        rows = np.concatenate([fingerprints(self.instances.inputs(part)) for part in parts])
        return xxh3_128_hexdigest(rows.tobytes())

    def stage(self, root: Path, work: Path) -> None:
        if self.file is None:
            constants = self.instances.system.constants
            arrays: dict[str, Any] = {
                name: rows
                for name, rows in self.instances.inputs().items()
                if name not in constants
            }
            with replacing(work / "inputs.npz") as draft:
                np.savez(draft, **arrays)

    def flags(self, root: Path, work: Path) -> list[object]:
        return ["--input", self.file or work / "inputs.npz"]


@dataclass(frozen=True)
class Produced:
    """Rows that a user's command will write. The script has to say how many."""

    output: Output
    system: System
    samples: int
    instances: None = None

    def definition(self) -> Any:
        return self.output.definition()

    def stage(self, root: Path, work: Path) -> None:
        found = given_instances(root / self.output.path, self.system)
        if found.samples != self.samples:
            raise QuenchedError(
                f"{self.output.path} holds {found.samples} instances, not {self.samples}"
            )
        if changed := differences(self.system.parameters(), found.system.parameters()):
            raise QuenchedError(
                f"{self.output.path} holds arrays in place of the system's constants, which must "
                f'then be "given": {"; ".join(changed)}'
            )

    def flags(self, root: Path, work: Path) -> list[object]:
        return ["--input", root / self.output.path]


Origin: TypeAlias = Drawn | Given | Produced


def origin_of(system: System, samples: Any, inputs: Any, seed: int) -> Origin:
    if isinstance(inputs, Output):
        if samples is None:
            raise QuenchedError("give samples too: the number of instances that the command writes")
        return Produced(inputs, system, check_count("samples", samples))
    if (samples is None) == (inputs is None):
        raise QuenchedError("give either samples or inputs")
    if inputs is None:
        drawn = Instances(system, check_count("samples", samples), seed)
        drawn.inputs(slice(0, 1))  # a faulty distribution fails now, not after hours in a queue
        return Drawn(drawn)
    given = given_instances(inputs, system)
    if isinstance(inputs, Path):
        return Given(given, inputs)
    # A copy, since a script may go on to fill the same array for its next dataset.
    arrays = {name: values.copy() for name, values in given.inputs().items()}
    return Given(Instances(given.system, given.samples, seed, arrays), None)


def structured_inputs(system: System, names: Sequence[str], amplitudes: Sequence[float]) -> Arrays:
    if not isinstance(system, Fermions):
        raise QuenchedError(f"structured potentials are for Fermions, not {system!r}")
    rows = [
        system.named_potential(name, amplitude)
        for name in ([names] if isinstance(names, str) else names)
        for amplitude in np.atleast_1d(amplitudes)
    ]
    return {"potential": np.array(rows)}


def inputs_around(
    system: System, pattern: Any, samples: int, amplitudes: Sequence[float], seed: int
) -> Arrays:
    """The system's own random potentials, each with a random multiple of `pattern` added."""
    if not isinstance(system, Fermions):
        raise QuenchedError(f"patterns are added to the potential of Fermions, not {system!r}")
    if isinstance(pattern, str):
        pattern = system.named_potential(pattern, 1.0)
    pattern, bounds = numeric(pattern, "the pattern"), numeric(amplitudes, "amplitudes")
    if pattern.shape != (system.sites,):
        raise QuenchedError(f"the pattern has shape {pattern.shape}, not ({system.sites},)")
    if bounds.shape != (2,) or bounds[0] > bounds[1]:
        raise QuenchedError(f"amplitudes must be a lowest and a highest, not {amplitudes!r}")
    disorder = Instances(system, check_count("samples", samples), seed).inputs()["potential"]
    strengths = np.random.default_rng(seed).uniform(*bounds, size=(samples, 1))
    return {"potential": disorder + strengths * pattern}
