"""The flags that the spin systems share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Self, TypeAlias

from pydantic import Field, model_validator

from solvers.systems.distributions import GIVEN, Coefficient, Distribution, bounds_of
from solvers.systems.lattice_system import LatticeSystem

CouplingRange: TypeAlias = Annotated[
    tuple[float, float], Field(description="Short for --coupling uniform:A:B.")
]
Coupling: TypeAlias = Annotated[Coefficient, Field(description="J.  [default: uniform:0:1]")]
ZField: TypeAlias = Annotated[Coefficient, Field(description="h, the longitudinal field.")]


class Magnet(LatticeSystem):
    """A subclass declares these three fields, so that it sets their order in its record."""

    if TYPE_CHECKING:
        coupling_range: CouplingRange
        coupling: Coupling
        z_field: ZField

    @model_validator(mode="after")
    def _settle_coupling(self) -> Self:
        coupling = self.coupling
        if coupling is None:
            try:
                coupling = Distribution.of("uniform:{}:{}".format(*self.coupling_range))
            except ValueError as error:
                raise ValueError(f"coupling_range {self.coupling_range} {error}") from None
        elif "coupling_range" in self.model_fields_set and self.coupling_range != bounds_of(
            coupling
        ):
            raise ValueError("give a coupling or a coupling_range, and not both")
        bounds = self.coupling_range if coupling == GIVEN else bounds_of(coupling)
        self.__dict__.update(coupling=coupling, coupling_range=bounds)
        return self

    @property
    def _unrecorded(self) -> set[str]:
        uniform = isinstance(self.coupling, Distribution) and self.coupling.law == "uniform"
        silent = {"coupling" if uniform else "coupling_range"}
        return super()._unrecorded | silent | (set() if self.z_field else {"z_field"})
