"""The distributions that a coupling or a field can follow, and their spellings."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np
from pydantic import AfterValidator, PlainSerializer, PlainValidator

from solvers.runtime.errors import QuenchedError, unknown

_LEAST_UNIFORM = 2.0**-54
"""Stands in for a drawn 0, whose normal quantile is infinite."""
_WIDEST_NORMAL = 9.0
"""No drawn number lies further from the mean, in standard deviations."""


class _Law(NamedTuple):
    form: str
    rule: str
    holds: Callable[..., bool]
    quantile: Callable[..., np.ndarray]
    """Turns uniform numbers in [0, 1) into the law's. It is part of the dataset format."""
    bounds: Callable[..., tuple[float, float]]


def _normal(uniform: np.ndarray, mean: float, deviation: float) -> np.ndarray:
    from scipy.special import ndtri

    return mean + deviation * ndtri(np.maximum(uniform, _LEAST_UNIFORM))


_LAWS = {
    "uniform": _Law(
        "uniform:A:B",
        "must go from low to high, by a finite step",
        lambda a, b: 0 <= b - a < math.inf,
        lambda u, a, b: a + (b - a) * u,
        lambda a, b: (a, b),
    ),
    "box": _Law(
        "box:W",
        "needs a W of at least 0",
        lambda w: w >= 0,
        lambda u, w: w * (2 * u - 1),
        lambda w: (-w, w),
    ),
    "normal": _Law(
        "normal:MEAN:SD",
        "needs an SD of at least 0, whose multiples stay finite",
        lambda mean, sd: sd >= 0 and abs(mean) + _WIDEST_NORMAL * sd < math.inf,
        _normal,
        lambda mean, sd: (mean - _WIDEST_NORMAL * sd, mean + _WIDEST_NORMAL * sd),
    ),
    "log-uniform": _Law(
        "log-uniform:A:B",
        "must go from low to high, above 0",
        lambda a, b: 0 < a <= b,
        lambda u, a, b: np.exp(math.log(a) + (math.log(b) - math.log(a)) * u),
        lambda a, b: (a, b),
    ),
    "binary": _Law(
        "binary:A:B[:P]",
        "needs a P from 0 to 1",
        lambda a, b, p: 0 <= p <= 1,
        lambda u, a, b, p: np.where(u < p, a, b),
        lambda a, b, p: (min(a, b), max(a, b)),
    ),
}


@dataclass(frozen=True)
class Distribution:
    """Independent values on each site or bond.

    >>> str(Distribution.of("Binary:-1:1"))
    'binary:-1:1:0.5'
    """

    law: str
    parameters: tuple[float, ...] = ()

    @classmethod
    def of(cls, text: str) -> Distribution:
        law, *words = (word.strip() for word in text.lower().split(":"))
        law = law.replace("_", "-")
        if law == GIVEN.law and not words:
            return GIVEN
        if law not in _LAWS:
            raise unknown("distribution", law, _LAWS)
        known = _LAWS[law]
        if law == "binary" and len(words) == 2:
            words.append("0.5")
        parameters = [number for number in map(_number, words) if number is not None]
        if not len(words) == len(parameters) == known.form.count(":"):
            raise QuenchedError(f"write the distribution as {known.form}; {text!r} is not")
        if not all(map(math.isfinite, parameters)) or not known.holds(*parameters):
            raise ValueError(f"{known.rule}, with finite numbers")
        return cls(law, tuple(parameters))

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and highest value that can be drawn."""
        return (-math.inf, math.inf) if self == GIVEN else _LAWS[self.law].bounds(*self.parameters)

    def quantile(self, uniform: np.ndarray) -> np.ndarray:
        return _LAWS[self.law].quantile(uniform, *self.parameters)

    def __str__(self) -> str:
        return ":".join([self.law, *(repr(it + 0.0).removesuffix(".0") for it in self.parameters)])

    def __repr__(self) -> str:
        return repr(str(self))


GIVEN = Distribution("given")
"""Values that come from the user's arrays, or from the user's own function."""


def bounds_of(value: float | Distribution) -> tuple[float, float]:
    return value.bounds if isinstance(value, Distribution) else (value, value)


def coefficient(value: Any) -> float | Distribution:
    """A number or a distribution, from either one or from its spelling."""
    if isinstance(value, str):
        number = _number(value)
        value = Distribution.of(value) if number is None else number
    if isinstance(value, Distribution):
        return value
    if not isinstance(value, Real) and getattr(value, "shape", None) != ():
        raise ValueError("should be a number or a distribution; arrays belong in the inputs")
    if not math.isfinite(value):
        raise ValueError("should be a finite number")
    return float(value)


def _number(text: str) -> float | None:
    try:
        return float(text.replace("−", "-"))
    except ValueError:
        return None


def _positive(value: float | Distribution) -> float | Distribution:
    if not isinstance(value, Distribution) and value <= 0:
        raise ValueError("should be greater than 0")
    return value


Coefficient: TypeAlias = Annotated[
    Any,
    PlainValidator(coefficient),
    PlainSerializer(lambda value: str(value) if isinstance(value, Distribution) else value),
]
"""A field of a system that holds a float or a `Distribution`."""
Positive: TypeAlias = Annotated[Coefficient, AfterValidator(_positive)]
"""The same, where a constant must be above 0."""
