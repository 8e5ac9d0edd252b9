"""Arithmetic on the packs of `simd`, so that a kernel reads like scalar code for one lane.

An operator takes two packs of one type, or a pack and a number. ``<`` gives 1 or 0 in each lane.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from solvers.operators.simd import Pack, intrinsic


def broadcast(pack: Pack, context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """The LLVM vector for a value of the type `kind`, which is `pack` or a number."""
    if kind == pack:
        return value
    number = context.cast(builder, value, kind, pack.dtype)
    first = builder.insert_element(ir.Constant(pack.vector, None), number, ir.IntType(32)(0))
    places = ir.Constant(ir.VectorType(ir.IntType(32), pack.width), None)
    return builder.shuffle_vector(first, first, places)


def _binary(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    @type_callable(function)
    def infer(context: Any) -> Any:
        return lambda left, right: next((it for it in (left, right) if isinstance(it, Pack)), None)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pack, pairs = signature.return_type, zip(values, signature.args, strict=True)
        return emit(builder, *(broadcast(pack, context, builder, *pair) for pair in pairs))

    for kinds in ((Pack, Pack), (Pack, types.Number), (types.Number, Pack)):
        lower_builtin(function, *kinds)(lower)


_FUSE = ("contract",)
for _functions, _emit in (
    ((operator.add, operator.iadd), lambda b, x, y: b.fadd(x, y, flags=_FUSE)),
    ((operator.sub, operator.isub), lambda b, x, y: b.fsub(x, y, flags=_FUSE)),
    ((operator.mul, operator.imul), lambda b, x, y: b.fmul(x, y, flags=_FUSE)),
    ((operator.truediv,), lambda b, x, y: b.fdiv(x, y)),
    ((operator.lt,), lambda b, x, y: b.uitofp(b.fcmp_ordered("<", x, y), x.type)),
):
    for _function in _functions:
        _binary(_function, _emit)


@intrinsic
def total(typing: Any, pack: Any) -> Any:
    """The sum over the lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = pack.vector.element
        kind = ir.FunctionType(element, [element, pack.vector])
        name = f"llvm.vector.reduce.fadd.v{pack.width}f{pack.dtype.bitwidth}"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [element(-0.0), values[0]], fastmath=("reassoc",))

    return pack.dtype(pack), lower
