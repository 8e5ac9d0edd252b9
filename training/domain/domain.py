"""A model's domain: all that it was trained on, and which rows lie outside it. Free of torch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import TypeAdapter, ValidationError

from solvers.runtime.errors import QuenchedError
from solvers.systems import Arrays, Fermions, Speckle, System
from training.domain.densities import Modulation
from training.domain.disorder import Disorder
from training.domain.potentials import Level, Spectrum
from training.domain.statistics import Findings

_SAME_BAND = 0.1
"""Regions of potentials are comparable if they were blurred alike, to within this share."""


class Sample(NamedTuple):
    """Some inputs of a network, and their system."""

    inputs: Arrays
    system: System


@dataclass(frozen=True)
class Domain:
    """A row is inside if it is like the rows of any one of the `regions`, one for each dataset."""

    regions: list[Disorder | Modulation] = field(default_factory=list)
    parities: list[str] = field(default_factory=list)
    """The kinds of fermion ring, which differ physically at every size."""
    level: Level | None = None
    spectrum: Spectrum | None = None
    unknown: str = ""
    """Why there are no regions, so that every row is outside."""

    @classmethod
    def fit(
        cls, references: Sequence[Sample], own: Sample, systems: Sequence[System], band: float
    ) -> Self:
        """A region for each of `references`. `own` are rows of the first of the `systems`.

        `band` is the highest frequency of a continuous potential that the network reads.
        """
        domain = cls(parities=sorted({kind for system in systems if (kind := parity(system))}))
        first, trained = references[0], systems[0]
        if "density" in first.inputs:
            return replace(domain, regions=[Modulation.fit(*sample) for sample in references])
        if isinstance(first.system, Speckle) and isinstance(trained, Speckle):
            spectrum = Spectrum.fit(first.inputs["potential"], first.system, band, trained.spacing)
            domain = replace(domain, spectrum=spectrum)
        if "potential" in first.inputs:
            domain = replace(
                domain, level=Level.fit(domain._seen(*own)[0]["potential"], trained.size)
            )
        regions = [Disorder.fit(domain._seen(*sample)[0], sample.system) for sample in references]
        return replace(domain, regions=[*regions])

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        try:
            return TypeAdapter(cls).validate_python(record)
        except ValidationError:
            raise QuenchedError("the model is damaged: its domain cannot be read") from None

    def record(self) -> dict[str, Any]:
        return asdict(self)

    def including(self, earlier: Domain) -> Domain:
        """This domain and that of a model of the same physics which was refined on it."""
        if not self.regions:
            return earlier
        bands = [domain.spectrum.band if domain.spectrum else 1 for domain in (self, earlier)]
        if max(bands) > (1 + _SAME_BAND) * min(bands):
            return self
        regions = self.regions + [it for it in earlier.regions if it not in self.regions]
        return replace(self, regions=regions, parities=sorted({*self.parities, *earlier.parities}))

    def judge(self, inputs: Arrays, system: System) -> tuple[np.ndarray, np.ndarray]:
        """For each row, why it is outside or "", and what to take off its potential."""
        with np.errstate(all="ignore"):  # absurd values overflow, and are outside every range
            seen, measured = self._seen(inputs, system)
            count = len(next(iter(seen.values())))
            offsets = np.zeros(count)
            # With two particle numbers to choose from, an offset would change the choice.
            if self.level and len(getattr(system, "sectors", (1,))) == 1:
                offsets = self.level.offsets(seen["potential"], measured, system.size)
                seen["potential"] = seen["potential"] - offsets[:, None]
            reasons = _first(self._unlike_all(inputs, seen, measured, system), count)
            pending, nearest = np.flatnonzero(reasons == ""), np.full(count, self.unknown, object)
            for region in reversed(self.regions):
                if len(pending):
                    rows = {name: values[pending] for name, values in seen.items()}
                    nearest[pending] = _first(region.outside(rows, system), len(pending))
                    pending = pending[nearest[pending] != ""]
            reasons[pending] = nearest[pending]
            if self.spectrum:  # the exact bounds leave a flat potential one energy
                reasons[np.ptp(inputs["potential"], axis=1) == 0] = ""
        return reasons, offsets

    def _seen(self, inputs: Arrays, system: System) -> tuple[Arrays, np.ndarray | bool]:
        """The inputs as the regions test them, and which rows have noise or a seam."""
        if self.spectrum and isinstance(system, Speckle):
            blurred, measured = self.spectrum.blurred(inputs["potential"], system)
            return {"potential": blurred}, measured
        return dict(inputs), False

    def _unlike_all(
        self, inputs: Arrays, seen: Arrays, measured: np.ndarray | bool, system: System
    ) -> Findings:
        """The tests that all regions share."""
        if self.spectrum and isinstance(system, Speckle):
            yield from self.spectrum.outside(inputs["potential"], measured, system)
        if self.level:
            yield from self.level.outside(seen["potential"], measured, system.size)
        if self.parities and (kind := parity(system)) not in self.parities:
            reason = f"the ring has {kind}, but the model saw only {' and '.join(self.parities)}"
            yield from ((row, reason) for row in range(len(next(iter(inputs.values())))))


def parity(system: System) -> str | None:
    """An even number of fermions has a doublet, and an odd ring at half filling a domain wall."""
    if not isinstance(system, Fermions):
        return None
    if 2 * system.filling == 1 and system.sites % 2:
        return "an odd number of sites"
    return f"an {'odd' if system.sectors[0] % 2 else 'even'} number of particles"


def _first(findings: Findings, count: int) -> np.ndarray:
    """The first reason for each of `count` rows. Tests stop once all rows have one."""
    reasons, left = np.full(count, "", object), count
    for row, reason in findings:
        if not reasons[row]:
            reasons[row], left = reason, left - 1
            if not left:
                break
    return reasons
