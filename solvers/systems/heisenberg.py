"""Heisenberg and XXZ magnets, with random exchange and random fields."""

from __future__ import annotations

from fractions import Fraction
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import Field, model_validator

from solvers.runtime.errors import QuenchedError
from solvers.systems.charged import ChargedSystem
from solvers.systems.magnet import Coupling, CouplingRange, Magnet, ZField
from solvers.systems.terms import Operator, Term


class Heisenberg(Magnet, ChargedSystem):
    """H = Σ J_b (X_i X_j + Y_i Y_j + Δ Z_i Z_j) − Σ h_i Z_i, with Pauli matrices.

    J is `coupling` and h is `z_field`, each a number or a distribution, and Δ is `anisotropy`.
    The inputs are `couplings`, and `z_fields` where those vary. The ground state is that with the
    given `magnetisation` Σ Z_i. With Δ = 1 and no field every multiplet has a state of the
    smallest magnetisation, which is then the default.

    >>> Heisenberg(lattice="square:3x3:open").states
    126
    """

    kind: ClassVar[str] = "heisenberg"
    declared: ClassVar[tuple[Term, ...]] = (
        Term(Operator.XY, "couplings", "coupling", always_stored=True),
        Term(Operator.ZZ, "couplings", "coupling", -1, always_stored=True, scale="anisotropy"),
        Term(Operator.Z, "z_fields", "z_field"),
    )
    conventions: ClassVar[str] = (
        "H = sum_b J_b (X_i X_j + Y_i Y_j + anisotropy Z_i Z_j) - sum_i z_field_i Z_i; Pauli "
        "matrices; b = (i, j) runs over the bonds; magnetisation = sum_i Z_i; wavefunction: the "
        "states of that magnetisation in ascending order, with bit j set if spin j is down"
    )

    coupling_range: CouplingRange = (0.0, 1.0)
    coupling: Coupling = None
    anisotropy: float = Field(default=1.0, description="Δ.")
    z_field: ZField = 0.0
    magnetisation: int | None = Field(
        default=None, description="Σ Z.  [default: 0 or 1, if Δ = 1 and there is no z field]"
    )

    if TYPE_CHECKING:

        def __init__(self, /, **fields: Any) -> None: ...

    @model_validator(mode="after")
    def _check(self) -> Self:
        sites, total = self.sites, self.magnetisation
        if total is None and not self.isotropic:
            cause = "a z field" if self.z_field else "an anisotropy other than 1"
            raise ValueError(
                f"with {cause} the ground state can have any magnetisation: "
                f"give the sum of all Z (--magnetisation), such as {sites % 2}"
            )
        if total is not None and (abs(total) > sites or (sites - total) % 2):
            raise ValueError(
                f"{sites} spins cannot have the magnetisation {total}: "
                f"the sum of all Z goes from {-sites} to {sites} in steps of 2"
            )
        return self

    @property
    def isotropic(self) -> bool:
        """Whether H commutes with all rotations."""
        return self.anisotropy == 1 and not self.z_field

    @property
    def sectors(self) -> tuple[int, ...]:
        return ((self.sites - (self.magnetisation or 0)) // 2,)

    @property
    def physics(self) -> dict[str, Any]:
        return {**super().physics, "magnetisation": str(self._per_site)}

    @property
    def _per_site(self) -> Fraction:
        """The magnetisation of a site, which counts as zero when it is as small as can be."""
        total = self.magnetisation or 0
        return Fraction(0 if total == 1 else total, self.sites)

    def resized(self, width: int) -> Self:
        total = self._per_site * width or Fraction(width % 2)
        if total.denominator != 1 or (width - total) % 2:
            raise QuenchedError(
                f"{width} spins cannot have the magnetisation {self._per_site} each"
            )
        given = None if self.magnetisation is None else int(total)
        return self._with(lattice=self.lattice.resized(width), sites=width, magnetisation=given)
