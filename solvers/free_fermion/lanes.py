"""One piece of code for `LANES` nodes at once in floats, or for one at a time in wide numbers.

The type of an array's elements decides which. Arrays are contiguous and indexed as if flat.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import register_jitable

from solvers.free_fermion.wide import inlined_overload, narrow, wide
from solvers.operators import packs, simd

LANES = 32
"""Enough to hide the latency of a vector division."""


@register_jitable
def aligned(size: int, dtype: Any) -> np.ndarray:
    """An empty array, which starts at a cache line if it holds floats."""
    array = np.empty(size + 8, dtype)
    start = -np.int64(array.ctypes.data) // 8 % 8
    return array[start : start + size]


def width(array: np.ndarray) -> int:
    """How many elements `load` takes from such an array."""
    raise NotImplementedError("only in compiled code")


def load(array: np.ndarray, start: int) -> Any:
    raise NotImplementedError("only in compiled code")


def store(array: np.ndarray, start: int, value: Any) -> None:
    """A wide number may go into an array of floats too."""
    raise NotImplementedError("only in compiled code")


def total(value: Any) -> float:
    raise NotImplementedError("only in compiled code")


def at_least_one(value: Any) -> Any:
    raise NotImplementedError("only in compiled code")


@simd.intrinsic
def binade(typing: Any, pack: Any) -> Any:
    """For positive floats x, e = ⌊log₂ x⌋ and 2^−e, read from their bits."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = ir.VectorType(ir.IntType(64), pack.width)
        biased = builder.lshr(builder.bitcast(values[0], bits), bits(52))
        short = builder.trunc(
            builder.sub(biased, bits(1023)), ir.VectorType(ir.IntType(32), pack.width)
        )
        inverse = builder.shl(builder.sub(bits(2046), biased), bits(52))
        pair = builder.sitofp(short, pack.vector), builder.bitcast(inverse, pack.vector)
        return context.make_tuple(builder, signature.return_type, pair)

    return types.UniTuple(pack, 2)(pack), lower


@inlined_overload(width)
def _width(array: Any) -> Callable[..., Any]:
    count = LANES if array.dtype == types.float64 else 1
    return lambda array: count


@inlined_overload(load)
def _load(array: Any, start: Any) -> Callable[..., Any]:
    if array.dtype == types.float64:
        return lambda array, start: simd.load(array, start, LANES)
    return lambda array, start: array[start]


@inlined_overload(store)
def _store(array: Any, start: Any, value: Any) -> Callable[..., Any]:
    if isinstance(value, simd.Pack):
        return lambda array, start, value: simd.store(array, start, value)
    convert = narrow if array.dtype == types.float64 else wide

    def put(array: Any, start: int, value: Any) -> None:
        array[start] = convert(value)

    return put


@inlined_overload(total)
def _total(value: Any) -> Callable[..., Any]:
    if isinstance(value, simd.Pack):
        return lambda value: packs.total(value)
    return lambda value: narrow(value)


@inlined_overload(at_least_one)
def _at_least_one(value: Any) -> Callable[..., Any]:
    if isinstance(value, simd.Pack):
        return lambda value: value + (value < 1.0) * (1.0 - value)
    return lambda value: value if value > 1.0 else wide(1.0)
