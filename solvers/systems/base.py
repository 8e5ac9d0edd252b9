"""What all systems have in common."""

from __future__ import annotations

import reprlib
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from pydantic import Field, field_validator

from solvers.runtime import plugins
from solvers.runtime.errors import QuenchedError
from solvers.runtime.spec import Spec
from solvers.systems.edges import MOST_SITES
from solvers.systems.stream import Stream
from solvers.systems.terms import Operator

Arrays: TypeAlias = dict[str, np.ndarray]
"""Arrays by name, each with one row per instance."""

MOST_COLUMNS = MOST_SITES
"""The most sites or grid points of any system."""


class System(Spec):
    """A Hamiltonian with its disorder left open, and the distribution of that disorder.

    `distribution` names a user's own ``draw(generator, system)``, which returns the inputs of
    one instance: an array, or a dict of arrays by input name.
    """

    kind: ClassVar[str]
    conventions: ClassVar[str]
    width_field: ClassVar[str] = "sites"
    array_names: ClassVar[tuple[str, ...]] = ("potential",)
    """Every input array that a system of this kind can have."""

    distribution: str | None = Field(
        default=None, description="Your own disorder distribution, as FILE.py:NAME."
    )

    @field_validator("distribution")
    @classmethod
    def _locate(cls, reference: str | None) -> str | None:
        return reference and plugins.absolute(reference)

    @property
    def width(self) -> int:
        """The number of sites or grid points."""
        return getattr(self, self.width_field)

    @property
    def size(self) -> int | float:
        """The size that the papers plot against: N, or L in correlation lengths."""
        return self.width

    @property
    def states(self) -> int:
        """The length of a wave function."""
        return self.width

    @property
    def operators(self) -> frozenset[Operator]:
        """Those of the Hamiltonian's terms, for a system on a lattice."""
        return frozenset()

    @property
    def input_shapes(self) -> dict[str, tuple[int]]:
        """The arrays that make one instance."""
        return dict.fromkeys(self.array_names, (self.width,))

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(self.input_shapes)

    @property
    def input_values(self) -> int:
        """How many numbers make one instance."""
        return sum(width for (width,) in self.input_shapes.values())

    @property
    def accepted_shapes(self) -> dict[str, tuple[int]]:
        """The inputs, and the arrays that could take the place of a constant."""
        return self.input_shapes

    @property
    def constants(self) -> dict[str, float]:
        """The inputs that a user may leave out, with their values."""
        return {}

    def taking(self, names: Iterable[str]) -> Self:
        """The system in which these arrays are inputs, in place of any constants."""
        return self

    @property
    def physics(self) -> dict[str, Any]:
        """The kind and the parameters other than size: what a model belongs to."""
        physics = self.model_dump(mode="json", exclude={self.width_field})
        if self.distribution:  # by name, so that moving the file does not orphan a model
            physics["distribution"] = self.distribution.rpartition(":")[2]
        return {"kind": self.kind, **physics}

    def record(self) -> dict[str, Any]:
        """A JSON-ready description, which `system_from` turns back into the system."""
        return {"kind": self.kind, **self.model_dump(mode="json")}

    def identity(self) -> dict[str, Any]:
        """`record`, with a user's distribution given by its source rather than its place."""
        digest = self.distribution and plugins.source_digest(self.distribution)
        return {**self.record(), "distribution": digest}

    def parameters(self) -> dict[str, Any]:
        """The fields that have a value, short enough to show."""
        return self.model_dump(exclude_none=True)

    def flags(self, **changes: object) -> list[str]:
        """The words that name this system on the command line, with `changes` to their values."""
        words = [self.kind]
        for name, value in {**self.parameters(), **changes}.items():
            values = value if isinstance(value, tuple) else (value,)
            words += ["--" + name.replace("_", "-"), *map(str, values)]
        return words

    def resized(self, width: int) -> Self:
        """The same physics on `width` sites or grid points."""
        return type(self)(**{**self.model_dump(), self.width_field: width})

    def draw(self, seed: int, start: int, stop: int) -> Arrays:
        """Instances ``start`` to ``stop - 1`` of the sequence that `seed` defines."""
        if not 0 <= start <= stop:
            raise QuenchedError(f"cannot draw the instances from {start} to {stop}")
        stream = Stream(seed, self.kind, self._stream_size)
        if self.distribution is None:
            return self._draw(stream, start, stop)
        draw = plugins.load(self.distribution)
        inputs = {
            name: np.empty((stop - start, *shape)) for name, shape in self.input_shapes.items()
        }
        for row in range(start, stop):
            for name, values in self._checked(draw, stream.generator(row)).items():
                inputs[name][row - start] = values
        return inputs

    @property
    def _stream_size(self) -> float | str:
        return self.size

    @abstractmethod
    def _draw(self, stream: Stream, start: int, stop: int) -> Arrays:
        """Rows of the built-in distribution."""

    def _checked(self, draw: Any, generator: np.random.Generator) -> Arrays:
        try:
            drawn = draw(generator, self)
            named = drawn if isinstance(drawn, dict) else {self.input_names[0]: drawn}
            arrays = {
                name: np.asarray(values).astype(float, casting="same_kind")
                for name, values in named.items()
            }
        except Exception as error:
            raise QuenchedError(f"{self.distribution} failed: {error!r}") from error
        shapes = {name: values.shape for name, values in arrays.items()}
        if shapes != self.input_shapes:
            raise QuenchedError(f"{self.distribution} gave {shapes}, not {self.input_shapes}")
        if not all(np.isfinite(values).all() for values in arrays.values()):
            raise QuenchedError(f"{self.distribution} gave NaN or an infinity")
        return arrays

    def __repr__(self) -> str:
        """The call that makes this system, with a long list of bonds cut short."""
        fields = {name: value for name, value in self.record().items() if name != "kind"}
        words = (
            f"{name}={reprlib.repr(value) if isinstance(value, list) else repr(value)}"
            for name, value in fields.items()
        )
        return f"{type(self).__name__}({', '.join(words)})"

    def __str__(self) -> str:
        return " ".join(self.flags())
