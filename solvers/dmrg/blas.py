"""BLAS and LAPACK from compiled code, on views of flat arrays.

The routines are those that scipy was built with (MKL, OpenBLAS, ...). They are registered by name
with LLVM's linker, so compiled code holds no address and numba can cache it.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic
from numpy.lib.stride_tricks import as_strided

from solvers.runtime.kernels import kernel

_ROUTINES = {
    "scipy.linalg.cython_blas": ("sgemm", "dgemm", "dsyrk"),
    "scipy.linalg.cython_lapack": ("dsyevd", "dpstrf", "dgeqrf", "dorgqr"),
}
for _module, _names in _ROUTINES.items():
    for _name in _names:
        binding.add_symbol(f"quenched_{_name}", get_cython_function_address(_module, _name))

# Fortran's one-letter options. It sees the transpose of our row-major matrices.
PLAIN, TRANSPOSED, LOWER, VECTORS = map(ord, "NTLV")


def _fortran(typing: Any, routine: Any, arguments: Any) -> Any:
    """Call `routine` with a tuple of arguments, in the precision of the first array among them."""
    if not isinstance(routine, types.StringLiteral):
        return None
    real = next(kind.dtype for kind in arguments if isinstance(kind, types.Array))
    name = f"quenched_{'s' if real == types.float32 else 'd'}{routine.literal_value}"

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointers = []
        for kind, value in zip(arguments, cgutils.unpack_tuple(builder, values[1]), strict=True):
            if isinstance(kind, types.Array):
                pointer = context.make_array(kind)(context, builder, value).data
            else:
                # A 32-bit integer starts with its low byte, which serves as a letter too.
                target = real if isinstance(kind, types.Float) else types.int32
                value = context.cast(builder, value, kind, target)
                pointer = cgutils.alloca_once_value(builder, value)
            pointers.append(builder.bitcast(pointer, cgutils.voidptr_t))
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), pointers)

    return types.void(routine, arguments), emit


fortran: Any = intrinsic(prefer_literal=True)(_fortran)


@kernel
def view(flat: np.ndarray, start: int, rows: int, columns: int, stride: int) -> np.ndarray:
    """The row-major matrix at `flat[start]` whose rows lie `stride` elements apart."""
    return as_strided(flat[start:], (rows, columns), (stride * flat.itemsize, flat.itemsize))


@kernel
def gemm(alpha: float, a: np.ndarray, b: np.ndarray, beta: float, c: np.ndarray) -> None:
    """c = alpha a b + beta c, where a and b are views or their transposes."""
    size = c.itemsize
    rows, columns = c.shape
    inner = a.shape[1]
    if rows == 0 or columns == 0:
        return
    a_plain, b_plain = a.strides[1] == size, b.strides[1] == size
    lda = max(a.strides[0] // size, inner, 1) if a_plain else max(a.strides[1] // size, rows)
    ldb = max(b.strides[0] // size, columns) if b_plain else max(b.strides[1] // size, inner, 1)
    options = (PLAIN if b_plain else TRANSPOSED, PLAIN if a_plain else TRANSPOSED)
    operands = (alpha, b, ldb, a, lda, beta, c, c.strides[0] // size)
    fortran("gemm", (*options, columns, rows, inner, *operands))


@kernel
def eigh(flat: np.ndarray, size: int, values: np.ndarray) -> None:
    """Overwrite the symmetric matrix in `flat` with its eigenvectors as rows, in rising order."""
    work = np.empty(1 + 70 * size + 2 * size * size)
    integers = np.empty(4 + 5 * size, np.int32)
    space = (work, len(work), integers[1:], len(integers) - 1, integers)
    fortran("syevd", (VECTORS, LOWER, size, flat, size, values, *space))
    if integers[0]:
        raise ArithmeticError("LAPACK could not diagonalise a matrix in DMRG")
