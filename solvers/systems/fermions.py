"""Interacting spinless fermions in a random potential."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from solvers.runtime.errors import QuenchedError, unknown
from solvers.systems.charged import ChargedSystem
from solvers.systems.distributions import Coefficient
from solvers.systems.terms import Operator, Term

_MOST_SITES = 10_000
_LINES = ("ring", "chain")


class Fermions(ChargedSystem):
    """H = −Σ t_b (c†_i c_j + h.c.) + U Σ n_i n_j + Σ v_i n_i, over the bonds b = (i, j).

    t is `hopping`, a number or a distribution, and U is `interaction`. The input `potential` (v)
    is uniform in [−disorder, disorder], and `hoppings` is one too where t varies. Without
    `particles` an even lattice is half filled. An odd ring takes whichever of (N ± 1)/2 has the
    lower E − U·n, since U is its chemical potential at half filling. No other lattice guesses.

    >>> Fermions(sites=7, interaction=2.0).sectors
    (3, 4)
    """

    kind: ClassVar[str] = "fermions"
    declared: ClassVar[tuple[Term, ...]] = (
        Term(Operator.N, "potential", "disorder", always_stored=True, law="box"),
        Term(Operator.HOP, "hoppings", "hopping"),
        Term(Operator.NN, "", "interaction"),
    )
    conventions: ClassVar[str] = (
        "H = -sum_b t_b (c+_i c_j + h.c.) + U sum_b n_i n_j + sum_i v_i n_i; "
        "b = (i, j) runs over the bonds; periodic fermions; "
        "energy without the chemical potential; density_correlations = <n_i n_j>"
    )

    interaction: float = Field(description="U.")
    particles: int | None = Field(default=None, ge=0, description="[default: half filling]")
    hopping: Coefficient = Field(default=1.0, description="t.")
    disorder: float = Field(default=0.5, ge=0, description="The largest |v|.")

    if TYPE_CHECKING:

        def __init__(self, /, **fields: Any) -> None: ...

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.sites > _MOST_SITES:
            raise ValueError(f"sites = {self.sites} should be at most {_MOST_SITES}")
        if self.particles is not None and self.particles > self.sites:
            raise ValueError(f"{self.particles} particles do not fit on {self.sites} sites")
        if self.hopping == 0:
            raise ValueError("hopping should not be 0")
        if self.particles is None and self.sites % 2 and self.lattice.shape != "ring":
            raise ValueError(
                f"the {self.sites} sites of {self.lattice} cannot be half filled: "
                "give the number of particles (--particles)"
            )
        return self

    @property
    def beyond_rings(self) -> str | None:
        negative = isinstance(self.hopping, float) and self.hopping < 0
        return super().beyond_rings or ("a negative hopping" if negative else None)

    @property
    def sectors(self) -> tuple[int, ...]:
        if self.particles is not None:
            return (self.particles,)
        return tuple(sorted({self.sites // 2, (self.sites + 1) // 2}))

    @property
    def filling(self) -> Fraction:
        return Fraction(1, 2) if self.particles is None else Fraction(self.particles, self.sites)

    @property
    def physics(self) -> dict[str, Any]:
        physics = super().physics
        del physics["particles"]
        return {**physics, "filling": str(self.filling)}

    def named_potential(self, name: str, amplitude: float) -> np.ndarray:
        """A `structured_potential`. On a plane, one that follows the numbering would mislead."""
        if name in STRUCTURED_POTENTIALS.keys() - {"zero"} and self.lattice.shape not in _LINES:
            raise QuenchedError(
                f"the potential {name} is for rings and chains, not for {self.lattice}: "
                "give its values as an array (--input)"
            )
        return structured_potential(name, self.sites, amplitude)

    def resized(self, width: int) -> Self:
        particles = None
        if self.particles is not None:
            particles, left = divmod(self.particles * width, self.sites)
            if left and self.filling != Fraction(1, 2):
                raise QuenchedError(f"{width} sites cannot have the filling {self.filling}")
            particles = None if left else particles
        return self._with(lattice=self.lattice.resized(width), sites=width, particles=particles)


STRUCTURED_POTENTIALS: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "zero": lambda i, n: 0.0 * i,
    "staggered": lambda i, n: (-1.0) ** i,
    "well": lambda i, n: np.where(i == n // 2, -1.0, 0.0),
    "step": lambda i, n: np.where(i < n // 2, -1.0, 1.0),
    "ramp": lambda i, n: 2 * i / (n - 1) - 1,
    "harmonic": lambda i, n: 2 * (2 * i / (n - 1) - 1) ** 2 - 1,
    "cosine": lambda i, n: np.cos(2 * np.pi * i / n),
}


def structured_potential(name: str, sites: int, amplitude: float = 0.5) -> np.ndarray:
    """A named potential of shape (sites,), whose largest magnitude is `amplitude`."""
    if name not in STRUCTURED_POTENTIALS:
        raise unknown("potential", name, STRUCTURED_POTENTIALS)
    if sites < 3:
        raise QuenchedError(f"a ring has at least 3 sites, not {sites}")
    return amplitude * STRUCTURED_POTENTIALS[name](np.arange(sites), sites)
