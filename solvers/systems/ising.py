"""The transverse-field Ising model, with random couplings and fields."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import Field

from solvers.runtime.errors import QuenchedError
from solvers.systems.base import MOST_COLUMNS
from solvers.systems.distributions import Positive
from solvers.systems.magnet import Coupling, CouplingRange, Magnet, ZField
from solvers.systems.terms import Operator, Term

_SETUPS: dict[int, tuple[float, int | None, tuple[float, float]]] = {
    1: (0.5, None, (-1, 1)),
    2: (0.36792, None, (0, 1)),
    3: (1.0, 2, (0, 1)),
    4: (1.0, 10, (0, 1)),
    5: (1.0, 10, (-1, 1)),
}


class Ising(Magnet):
    """H = −Σ J_b Z_i Z_j − Σ Γ_i X_i − Σ h_i Z_i, with Pauli matrices, over the bonds b = (i, j).

    J is `coupling`, Γ is `field` and h is `z_field`, each a number or a distribution. The inputs
    are `couplings`, and `fields` and `z_fields` where those vary. On a ring, `far_range` d adds
    the bonds (j, j + d), whose input is `far_couplings`.

    >>> Ising(lattice="square:3x4", field="uniform:0:2").input_shapes
    {'couplings': (24,), 'fields': (12,)}
    """

    kind: ClassVar[str] = "ising"
    declared: ClassVar[tuple[Term, ...]] = (
        Term(Operator.ZZ, "couplings", "coupling", always_stored=True),
        Term(Operator.ZZ, "far_couplings", "coupling", group="far_bonds", always_stored=True),
        Term(Operator.X, "fields", "field"),
        Term(Operator.Z, "z_fields", "z_field"),
    )
    conventions: ClassVar[str] = (
        "H = -sum_b J_b Z_i Z_j - sum_i field_i X_i - sum_i z_field_i Z_i; Pauli matrices; "
        "b = (i, j) runs over the bonds; wavefunction: bit j of the index is set if spin j is down"
    )

    field: Positive = Field(description="Γ, the transverse field.")
    far_range: int | None = Field(
        default=None, ge=2, le=MOST_COLUMNS, description="d of a ring's far couplings."
    )
    coupling_range: CouplingRange = (0.0, 1.0)
    coupling: Coupling = None
    z_field: ZField = 0.0

    if TYPE_CHECKING:

        def __init__(self, /, **fields: Any) -> None: ...

    @classmethod
    def setup(cls, number: int, sites: int) -> Self:
        """One of the five setups of Saraceni, Cantori and Pilati (2020)."""
        if number not in _SETUPS:
            raise QuenchedError(f"the Ising setups are numbered 1 to 5, not {number!r}")
        field, far_range, coupling_range = _SETUPS[number]
        return cls(sites=sites, field=field, far_range=far_range, coupling_range=coupling_range)
