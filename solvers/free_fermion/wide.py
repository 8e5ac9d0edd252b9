"""Numbers with a float's digits and an unlimited exponent, for compiled code.

A gap can be far below the smallest float. A `Wide` number is m·2^(512 e), with m kept within
2^±256, and has the operators of a float. Code that keeps to those operators and to the functions
here runs on wide numbers when it is compiled, and on `Decimal` numbers when it is not.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

intrinsic: Any = extending.intrinsic  # callers omit the typing context, which mypy cannot know

_UNIT, _LARGE, _SMALL = 2.0**512, 2.0**256, 2.0**-256
_LOG_UNIT = 512 * math.log(2)
_EXPONENT_OF_ZERO = -(2**60)
_INLINED: Any = {"forceinline": True, "error_model": "numpy"}
inlined_overload = partial(extending.overload, jit_options=_INLINED, strict=False)


class Wide(types.Type):
    """The numba type of a wide number."""

    def __init__(self) -> None:
        super().__init__(name="Wide")


_WIDE = Wide()


@register_model(Wide)
class _WideModel(models.StructModel):
    def __init__(self, manager: Any, kind: Wide) -> None:
        super().__init__(manager, kind, [("mantissa", types.float64), ("exponent", types.int64)])


extending.make_attribute_wrapper(Wide, "mantissa", "mantissa")
extending.make_attribute_wrapper(Wide, "exponent", "exponent")


@intrinsic
def _pack(typing: Any, mantissa: Any, exponent: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.make_anonymous_struct(builder, values)

    return _WIDE(types.float64, types.int64), emit


@intrinsic
def dtype_of(typing: Any, number: Any) -> Any:
    """The dtype with which `np.empty` holds such numbers."""
    return types.DType(number)(number), lambda context, *_: context.get_dummy_value()


@extending.register_jitable(**_INLINED)
def _normal(mantissa: float, exponent: int) -> Any:
    if abs(mantissa) < _SMALL:
        mantissa, exponent = mantissa * _UNIT, exponent - 1 if mantissa else _EXPONENT_OF_ZERO
    elif abs(mantissa) >= _LARGE:
        mantissa, exponent = mantissa / _UNIT, exponent + 1
    return _pack(mantissa, exponent)


def wide(number: Any) -> Any:
    """A number in the widest type at hand."""
    return Decimal(number)


def narrow(number: Any) -> float:
    """The nearest float, which may be zero or infinite."""
    return float(number)


def sqrt(number: Any) -> Any:
    return number.sqrt()


def log(number: Any) -> float:
    """The natural logarithm as a float, and −∞ for what is not positive."""
    if number <= 0:
        return -math.inf
    power = number.adjusted()
    return math.log(number.scaleb(-power)) + power * math.log(10)


@inlined_overload(wide)
def _wide(number: Any) -> Callable[..., Any]:
    if number == _WIDE:
        return lambda number: number

    def convert(number: Any) -> Any:
        once = _normal(np.float64(number), 0)
        return _normal(once.mantissa, once.exponent)

    return convert


@inlined_overload(narrow)
def _narrow(number: Any) -> Callable[..., Any]:
    if number != _WIDE:
        return lambda number: number

    def convert(number: Any) -> float:
        value = number.mantissa
        for _ in range(min(abs(number.exponent), 3)):
            value *= _UNIT if number.exponent > 0 else 1 / _UNIT
        return value

    return convert


@inlined_overload(sqrt)
def _sqrt(number: Any) -> Callable[..., Any]:
    def root(number: Any) -> Any:
        odd = number.exponent & 1
        return _normal(math.sqrt(number.mantissa) * (_LARGE if odd else 1.0), number.exponent >> 1)

    return root


@inlined_overload(log)
def _log(number: Any) -> Callable[..., Any]:
    def logarithm(number: Any) -> float:
        if number.mantissa <= 0:
            return -math.inf
        return math.log(number.mantissa) + number.exponent * _LOG_UNIT

    return logarithm


@extending.register_jitable
def exp(logarithm: float) -> Any:
    """The wide number that has a given natural logarithm."""
    if logarithm == -math.inf:
        return wide(0.0)
    exponent = round(logarithm / _LOG_UNIT)
    return _normal(math.exp(logarithm - exponent * _LOG_UNIT), exponent)


@extending.register_jitable
def power_of_two(power: int) -> Any:
    return _normal(2.0 ** (power & 511), power >> 9)


def _add(a: Any, b: Any) -> Any:
    if a.exponent == b.exponent:
        return _normal(a.mantissa + b.mantissa, a.exponent)
    if a.exponent < b.exponent:
        a, b = b, a
    if a.exponent > b.exponent + 1:
        return a
    return _normal(a.mantissa + b.mantissa / _UNIT, a.exponent)


def _operate(operation: Callable[..., Any], definition: Callable[..., Any]) -> None:
    """Define a binary operator on wide numbers, either of which may be a plain number."""

    @inlined_overload(operation)
    def implement(a: Any, b: Any) -> Callable[..., Any] | None:
        if a == b == _WIDE:
            return definition
        if _WIDE in (a, b):
            return lambda a, b: operation(wide(a), wide(b))
        return None


_operate(operator.add, _add)
_operate(operator.sub, lambda a, b: a + -b)
_operate(operator.mul, lambda a, b: _normal(a.mantissa * b.mantissa, a.exponent + b.exponent))
_operate(operator.truediv, lambda a, b: _normal(a.mantissa / b.mantissa, a.exponent - b.exponent))
_operate(operator.lt, lambda a, b: (a - b).mantissa < 0)
_operate(operator.le, lambda a, b: (a - b).mantissa <= 0)
_operate(operator.gt, lambda a, b: b < a)


@inlined_overload(operator.neg)
def _negative(a: Any) -> Callable[..., Any] | None:
    return (lambda a: _pack(-a.mantissa, a.exponent)) if a == _WIDE else None


@inlined_overload(abs)
def _absolute(a: Any) -> Callable[..., Any] | None:
    return (lambda a: _pack(abs(a.mantissa), a.exponent)) if a == _WIDE else None


@inlined_overload(bool)
def _nonzero(a: Any) -> Callable[..., Any] | None:
    return (lambda a: a.mantissa != 0) if a == _WIDE else None
