"""Systems that are a lattice and a list of terms. All else about them follows from those two."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self, cast

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator, model_serializer, model_validator

from solvers.runtime.errors import QuenchedError
from solvers.systems.base import MOST_COLUMNS, Arrays, System
from solvers.systems.distributions import GIVEN, Distribution
from solvers.systems.lattice import Lattice
from solvers.systems.stream import Stream
from solvers.systems.terms import FERMION_OPERATORS, Hamiltonian, Operator, Term


class LatticeSystem(System):
    """A subclass has a field for each parameter, and its `declared` terms use them."""

    declared: ClassVar[tuple[Term, ...]] = ()
    """Every term that the Hamiltonian can have. `terms` are those that it has."""

    sites: int = Field(
        default=0, ge=2, le=MOST_COLUMNS, description="The sites of a ring, or of a file of bonds."
    )
    lattice: Annotated[Lattice, PlainValidator(lambda it: it), PlainSerializer(Lattice.record)] = (
        Field(
            default=cast(Any, None),
            description="ring:N, chain:N, square:AxB, triangular:AxB, cubic:AxBxC (each of these "
            "three with :open or :cylinder, or periodic), complete:N, or a file of bonds.",
        )
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **settings: Any) -> None:
        cls.array_names = tuple(dict.fromkeys(term.name for term in cls.declared if term.name))

    @model_validator(mode="after")
    def _place(self) -> Self:
        source = self.__dict__["lattice"]
        if source is None and not self.sites:
            raise ValueError("give a number of sites or a lattice")
        if source is None and self.sites < 3:
            raise ValueError(f"sites = {self.sites} should be at least 3 on a ring")
        lattice = Lattice.of(f"ring:{self.sites}" if source is None else source, self.sites or None)
        if lattice.far_range != (far_range := getattr(self, "far_range", None)):
            lattice = replace(lattice, far_range=far_range)
        self.__dict__.update(lattice=lattice, sites=lattice.sites)
        return self

    @model_serializer(mode="wrap")
    def _dump(self, handler: Any) -> dict[str, Any]:
        return {key: value for key, value in handler(self).items() if key not in self._unrecorded}

    @property
    def _unrecorded(self) -> set[str]:
        """Fields that say nothing new. Records are hashed, so those of rings must never grow."""
        return {"lattice"} if self.lattice.shape == "ring" else set()

    @property
    def _possible_terms(self) -> list[Term]:
        return [term for term in self.declared if term.group in self.lattice.counts]

    def value(self, term: Term) -> float | Distribution:
        value = getattr(self, term.parameter)
        return Distribution(term.law, (value,)) if term.law else value

    def _is_input(self, term: Term) -> bool:
        value = self.value(term)
        if term.always_stored or isinstance(value, Distribution):
            return True
        # Solvers take no negative transverse field, and only an input is rotated for them.
        return term.operator is Operator.X and term.factor * value < 0

    @property
    def terms(self) -> tuple[Term, ...]:
        return tuple(
            term for term in self._possible_terms if self._is_input(term) or self.value(term)
        )

    @property
    def operators(self) -> frozenset[Operator]:
        return frozenset(term.operator for term in self.terms)

    @property
    def bonds(self) -> np.ndarray:
        return self.lattice.bonds

    @property
    def conserved(self) -> Literal["particles", "magnetisation", "parity"] | None:
        """The charge with which all terms commute."""
        operators = self.operators
        if operators <= FERMION_OPERATORS:
            return "particles"
        if Operator.X not in operators:
            return "magnetisation"
        return None if Operator.Z in operators else "parity"

    @property
    def states(self) -> int:
        return 1 << self.sites

    @property
    def beyond_rings(self) -> str | None:
        """What this system has that the papers' rings lack, if anything."""
        if self.lattice.shape != "ring":
            return f"the lattice {self.lattice}"
        if Operator.XY in self.operators:
            return "Heisenberg exchange"
        if Operator.Z in self.operators:
            return "a z field"
        varying = (term for term in self.terms if self._is_input(term) and not term.always_stored)
        return next((f"{term.name} that are not uniform" for term in varying), None)

    def _shapes(self, terms: Iterable[Term]) -> dict[str, tuple[int]]:
        return {term.name: (self.lattice.counts[term.group],) for term in terms if term.name}

    @property
    def input_shapes(self) -> dict[str, tuple[int]]:
        return self._shapes(filter(self._is_input, self.terms))

    @property
    def accepted_shapes(self) -> dict[str, tuple[int]]:
        return self._shapes(self._possible_terms)

    @property
    def constants(self) -> dict[str, float]:
        values = {term.name: self.value(term) for term in self.terms if self._is_input(term)}
        return {name: value for name, value in values.items() if isinstance(value, float)}

    def taking(self, names: Iterable[str]) -> Self:
        given = set(names)
        replaced = {
            term.parameter: GIVEN
            for term in self._possible_terms
            if term.name in given and not isinstance(self.value(term), Distribution)
        }
        return self._with(**replaced) if replaced else self

    def _with(self, **changes: Any) -> Self:
        fields = self.model_dump(exclude={"lattice", "sites"})
        return type(self)(**{**fields, "lattice": self.lattice, **changes})

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Built anew, since a plain copy would keep the old lattice beside a new size."""
        changes = dict(update or {})
        if "lattice" not in changes:
            changes["lattice"] = self.lattice.resized(changes.get("sites", self.sites))
        return self._with(**changes)

    def resized(self, width: int) -> Self:
        return self._with(lattice=self.lattice.resized(width), sites=width)

    @property
    def physics(self) -> dict[str, Any]:
        physics = super().physics
        return {**physics, "lattice": self.lattice.family} if "lattice" in physics else physics

    def parameters(self) -> dict[str, Any]:
        found = super().parameters()
        return {**found, "lattice": str(self.lattice)} if "lattice" in found else found

    def hamiltonian(self, inputs: Arrays) -> Hamiltonian:
        """The instances whose `inputs` are given, each of shape (instances, width)."""
        rows = inputs[self.input_names[0]].shape[:-1]
        coefficients = {
            operator: self._coefficient(operator, inputs, rows) for operator in self.operators
        }
        return Hamiltonian(self.lattice, coefficients, rows)

    def _coefficient(self, operator: Operator, inputs: Arrays, rows: tuple[int, ...]) -> Any:
        count = self.lattice.bond_count if operator.on_bonds else self.sites
        parts = []
        for term in self.terms:
            if term.operator is operator:
                values: Any = inputs[term.name] if self._is_input(term) else self.value(term)
                factor = term.factor * (getattr(self, term.scale) if term.scale else 1)
                # A survey passes infinite values, which a factor of zero must still remove.
                scaled = values if factor == 1 else factor * values if factor else 0.0
                parts.append((self.lattice.span(term.group), scaled))
        if len(parts) == 1 and parts[0][0] == slice(0, count):
            return parts[0][1]
        total = np.zeros((*rows, count))
        for span, values in parts:
            total[..., span] += values
        return total

    def bond_couplings(self, inputs: Arrays) -> np.ndarray:
        """The coefficient of −Z_i Z_j on each of `bonds`, shape (instances, bonds)."""
        return self.hamiltonian(inputs).couplings

    @property
    def _stream_size(self) -> float | str:
        return self.sites if self.lattice.shape == "ring" else str(self.lattice)

    def _draw(self, stream: Stream, start: int, stop: int) -> Arrays:
        inputs = {}
        for term in filter(self._is_input, self.terms):
            value, width = self.value(term), self.lattice.counts[term.group]
            if value == GIVEN:
                raise QuenchedError(
                    f"{term.name} are given, so they need --input and not --samples"
                )
            if isinstance(value, Distribution):
                inputs[term.name] = value.quantile(stream.uniform(term.name, start, stop, width))
            else:
                inputs[term.name] = np.full((stop - start, width), value)
        return inputs
