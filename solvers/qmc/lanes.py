"""Arithmetic on packs of one float32 for each of `LANES` walkers, kept in SIMD registers.

With it a kernel reads like scalar code for one walker and runs for a whole block. LLVM splits the
vector to whatever width the processor has. Arithmetic takes two vectors, or a vector and a number.
The functions here can be called only from compiled code.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from solvers.operators.packs import broadcast
from solvers.operators.packs import total as total
from solvers.operators.simd import Pack, address, intrinsic
from solvers.runtime.kernels import kernel

LANES = 32

_lanes = Pack(types.float32, LANES)
_FLOATS = _lanes.vector
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


_vector = partial(broadcast, _lanes)


def _call(builder: Any, name: str, vector: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, [vector])


def _unary(emit: Callable[..., Any]) -> Any:
    @intrinsic
    def function(typing: Any, value: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, _vector(context, builder, values[0], value))

        return _lanes(value), lower

    return function


@intrinsic
def clip(typing: Any, value: Any, low: Any, high: Any) -> Any:
    """`value`, or the bound that it passes. NaN gives `high`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        vector, least, most = (_vector(context, builder, *pair) for pair in pairs)
        for comparison, bound in (("<", most), (">", least)):
            vector = builder.select(builder.fcmp_ordered(comparison, vector, bound), vector, bound)
        return vector

    return _lanes(value, low, high), lower


def _power_of_two(builder: Any, whole: Any) -> Any:
    exponent = builder.add(builder.fptosi(whole, _INTEGERS), ir.Constant(_INTEGERS, 127))
    return builder.bitcast(builder.shl(exponent, ir.Constant(_INTEGERS, 23)), _FLOATS)


def _floor_log2(builder: Any, vector: Any) -> Any:
    biased = builder.lshr(builder.bitcast(vector, _INTEGERS), ir.Constant(_INTEGERS, 23))
    return builder.sitofp(builder.sub(biased, ir.Constant(_INTEGERS, 127)), _FLOATS)


spread = _unary(lambda builder, vector: vector)
absolute = _unary(lambda builder, vector: _call(builder, "fabs", vector))
sqrt = _unary(lambda builder, vector: _call(builder, "sqrt", vector))
_rounded = _unary(lambda builder, vector: _call(builder, "rint", vector))
_two_to = _unary(_power_of_two)
_exponent = _unary(_floor_log2)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    start = builder.mul(row, row.type(LANES))
    return address(context, builder, _lanes, signature.args[0], values[0], start)


def _is_block(array: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(typing: Any, array: Any, row: Any) -> Any:
    """Row `row` of a contiguous float32 array of shape (rows, LANES)."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4, typ=_FLOATS)

    return (_lanes(array, row), lower) if _is_block(array) else None


@intrinsic
def store(typing: Any, array: Any, row: Any, vector: Any) -> Any:
    """The inverse of `load`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return (types.void(array, row, _lanes), lower) if _is_block(array) else None


@kernel(inline="always")
def exp(x: Any) -> Any:
    """e^x to float32 rounding for |x| ≤ 80, and constant beyond."""
    bounded = clip(x, -80.0, 80.0)
    whole = _rounded(bounded * 1.4426950408889634)
    # ln 2 in two parts, the first so short that its product with `whole` is exact.
    r = bounded - whole * 0.693359375 + whole * 2.1219444005469057e-4
    tail = 1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040)))
    return (1.0 + r * (1.0 + r * (0.5 + r * (1 / 6 + r * tail)))) * _two_to(whole)


@kernel(inline="always")
def log(x: Any) -> Any:
    """ln x to float32 rounding, for positive normal x."""
    whole = _exponent(x * 1.4142135623730951)
    mantissa = x * _two_to(0.0 - whole)
    z = (mantissa - 1.0) / (mantissa + 1.0)
    y = z * z
    return whole * 0.6931471805599453 + z * (2.0 + y * (2 / 3 + y * (2 / 5 + y * (2 / 7))))


@kernel
def block(rows: int) -> np.ndarray:
    """Ones of shape (rows, LANES). Arrays made in compiled code are aligned for SIMD."""
    return np.ones((rows, LANES), np.float32)


@kernel
def draw(counter: np.ndarray, uniforms: np.ndarray) -> None:
    """Fill two rows with uniform numbers in (0, 1), by SplitMix64 from the uint64 `counter[0]`."""
    start, step = counter[0], np.uint64(0x9E3779B97F4A7C15)
    for lane in range(LANES):
        z = start + np.uint64(lane) * step
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        z ^= z >> np.uint64(31)
        uniforms[0, lane] = np.int32(z >> np.uint64(40) | np.uint64(1)) * np.float32(2.0**-24)
        uniforms[1, lane] = np.int32(z & np.uint64(0xFFFFFF) | np.uint64(1)) * np.float32(2.0**-24)
    counter[0] = start + np.uint64(LANES) * step
