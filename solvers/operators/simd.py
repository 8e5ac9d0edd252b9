"""Short vectors for numba kernels, whose permutations its auto-vectoriser would not find.

A pack holds a fixed number of an array's elements. LLVM splits it to the processor's width.
These functions work only in compiled code, on contiguous 1-D arrays, without bounds checks.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

intrinsic: Any = extending.intrinsic  # callers omit the typing context, which mypy cannot know

_INDEX = ir.IntType(32)


class Pack(types.Type):
    """The numba type of `width` numbers in registers."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(name=f"Pack({dtype}, {width})")

    @property
    def vector(self) -> Any:
        element = ir.FloatType() if self.dtype == types.float32 else ir.DoubleType()
        return ir.VectorType(element, self.width)


@register_model(Pack)
class _PackModel(models.PrimitiveModel):
    def __init__(self, manager: Any, pack: Pack) -> None:
        super().__init__(manager, pack, pack.vector)


def address(context: Any, builder: Any, pack: Pack, array: Any, value: Any, start: Any) -> Any:
    """The pointer to the pack that begins at an array's element `start`."""
    data = context.make_array(array)(context, builder, value).data
    return builder.bitcast(builder.gep(data, [start]), pack.vector.as_pointer())


def _numbers(values: Sequence[int]) -> Any:
    return ir.Constant(ir.VectorType(_INDEX, len(values)), list(values))


def _everywhere(builder: Any, like: Any, value: Any) -> Any:
    """A vector of the type of `like`, with `value` in every lane."""
    first = builder.insert_element(like, value, _INDEX(0))
    return builder.shuffle_vector(first, first, _numbers([0] * like.type.count))


def _pack_of(array: Any, width: Any) -> Pack | None:
    known = isinstance(width, types.IntegerLiteral)
    return Pack(array.dtype, width.literal_value) if known else None


@intrinsic(prefer_literal=True)
def zeros(typing: Any, array: Any, width: Any) -> Any:
    """A pack of zeros of the array's type."""
    pack = _pack_of(array, width)
    return pack and (pack(array, width), lambda *_: ir.Constant(pack.vector, None))


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, start: Any, width: Any) -> Any:
    """``array[start : start + width]``."""
    if not (pack := _pack_of(array, width)):
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = address(context, builder, pack, array, *values[:2])
        return builder.load(pointer, align=4, typ=pack.vector)

    return pack(array, types.intp, width), lower


def _masked_load(array: Any, width: Any, mask_of: Callable[[Any, int, Any], Any]) -> Any:
    if not (pack := _pack_of(array, width)):
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [
            address(context, builder, pack, array, *values[:2]),
            _INDEX(4),
            mask_of(builder, pack.width, values[2]),
            ir.Constant(pack.vector, None),
        ]
        kind = ir.FunctionType(pack.vector, [argument.type for argument in arguments])
        name = f"llvm.masked.load.v{pack.width}f{pack.dtype.bitwidth}.p0"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    return pack(array, types.intp, types.intp, width), lower


@intrinsic(prefer_literal=True)
def load_first(typing: Any, array: Any, start: Any, count: Any, width: Any) -> Any:
    """Like `load`, but only `count` elements are read, and the rest are zero."""

    def mask_of(builder: Any, size: int, count: Any) -> Any:
        lanes = _numbers(range(size))
        limit = _everywhere(builder, lanes, builder.trunc(count, _INDEX))
        return builder.icmp_signed("<", lanes, limit)

    return _masked_load(array, width, mask_of)


@intrinsic(prefer_literal=True)
def load_lanes(typing: Any, array: Any, start: Any, lanes: Any, width: Any) -> Any:
    """Like `load`, but element i is read only if bit i of `lanes` is set, and is else zero."""

    def mask_of(builder: Any, size: int, bits: Any) -> Any:
        flags = ir.VectorType(ir.IntType(1), size)
        return builder.bitcast(builder.trunc(bits, ir.IntType(size)), flags)

    return _masked_load(array, width, mask_of)


@intrinsic
def store(typing: Any, array: Any, start: Any, pack: Any) -> Any:
    """The inverse of `load`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], address(context, builder, pack, array, *values[:2]), align=4)

    return types.void(array, types.intp, pack), lower


@intrinsic
def add_scaled(typing: Any, total: Any, factor: Any, pack: Any) -> Any:
    """``total + factor·pack``, in one instruction where the processor has one."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        factors = _everywhere(builder, ir.Constant(pack.vector, None), values[1])
        product = builder.fmul(factors, values[2], flags=["contract"])
        return builder.fadd(values[0], product, flags=["contract"])

    return pack(pack, pack.dtype, pack), lower


@intrinsic(prefer_literal=True)
def flipped(typing: Any, pack: Any, mask: Any) -> Any:
    """The pack whose element i is element ``i ^ mask``."""
    if not isinstance(mask, types.IntegerLiteral):
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        order = _numbers([lane ^ mask.literal_value for lane in range(pack.width)])
        return builder.shuffle_vector(values[0], values[0], order)

    return pack(pack, mask), lower


@intrinsic
def transpose(
    typing: Any, source: Any, start: Any, stride: Any, target: Any, to: Any, step: Any
) -> Any:
    """``target[to + i·step + j] = source[start + j·stride + i]`` for i, j < 8, i ascending."""
    pack = Pack(source.dtype, 8)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def row(array: Any, place: Sequence[Any], number: int) -> Any:
            value, first, distance = place
            offset = builder.add(first, builder.mul(distance, distance.type(number)))
            return address(context, builder, pack, array, value, offset)

        rows = [
            builder.load(row(source, values[:3], j), align=4, typ=pack.vector) for j in range(8)
        ]
        for bit in (1, 2, 4):  # each stage swaps one bit of the row number with that of the lane
            upper = _numbers([8 + (lane ^ bit) if lane & bit else lane for lane in range(8)])
            lower = _numbers([8 + lane if lane & bit else lane ^ bit for lane in range(8)])
            rows = [
                builder.shuffle_vector(rows[j & ~bit], rows[j | bit], lower if j & bit else upper)
                for j in range(8)
            ]
        for i in range(8):
            builder.store(rows[i], row(target, values[3:], i), align=4)

    index = types.intp
    return types.void(source, index, index, target, index, index), lower
