"""What the three systems have in common."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from pydantic import field_validator

from solvers.runtime import plugins
from solvers.runtime.errors import QuenchedError
from solvers.runtime.spec import Spec
from solvers.systems.stream import Stream

Arrays: TypeAlias = dict[str, np.ndarray]
"""Arrays by name, each with one row per instance."""

MOST_COLUMNS = 10**7
"""The most sites or grid points of any system."""


class System(Spec):
    """A Hamiltonian with its disorder left open, and the distribution of that disorder.

    `distribution` names a user's own ``draw(generator, system)``, which returns the inputs of
    one instance: an array, or a dict of arrays by input name.
    """

    kind: ClassVar[str]
    conventions: ClassVar[str]
    width_field: ClassVar[str] = "sites"

    distribution: str | None = None

    @field_validator("distribution")
    @classmethod
    def _locate(cls, reference: str | None) -> str | None:
        return reference and plugins.absolute(reference)

    @property
    def width(self) -> int:
        """The length of each input of one instance: sites or grid points."""
        return getattr(self, self.width_field)

    @property
    def size(self) -> int | float:
        """The size that the papers plot against: N, or L in correlation lengths."""
        return self.width

    @property
    def input_names(self) -> tuple[str, ...]:
        return ("potential",)

    @property
    def input_shapes(self) -> dict[str, tuple[int]]:
        return dict.fromkeys(self.input_names, (self.width,))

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

    def flags(self) -> list[str]:
        """The words that name this system on the command line."""
        words = [self.kind]
        for name, value in self.model_dump(exclude_none=True).items():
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
        stream = Stream(seed, self.kind, self.size)
        if self.distribution is None:
            return self._draw(stream, start, stop)
        draw = plugins.load(self.distribution)
        inputs = {name: np.empty((stop - start, self.width)) for name in self.input_names}
        for row in range(start, stop):
            for name, values in self._checked(draw, stream.generator(row)).items():
                inputs[name][row - start] = values
        return inputs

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

    def __str__(self) -> str:
        return " ".join(self.flags())
