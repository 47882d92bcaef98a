"""Operands of products, rounded to bfloat16: the upper half of a float32, with its range and 8 bits of precision.

The product of two such numbers is exact in float32. So the instruction `vdpbf16ps`, which adds two products to a
float32 sum one after the other, gives the same bits as two fused multiply-adds on the rounded values. Where `PAIRED`,
two successive terms share a 32-bit word, the earlier one in its upper half. Elsewhere each rounded value stays a
float32 in its usual place. Buffers have the size and type of float32 either way, so the models need not know which.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from parallel_nn.kernels.compiler import has
from parallel_nn.kernels.simd.memory import WIDTH
from parallel_nn.kernels.simd.vector import _FLOATS, _INTEGERS, _pointer, _shuffle, vector

PAIRED = has("avx512bf16") and has("sse4a")
"""Whether to use the instruction. Only AMD's CPUs, which alone have SSE4a, run it at the rate of a multiply-add."""

LEAST = 2.0**-50
"""Smaller operands become zero. No sum of products can then be denormal, which only the instruction would flush."""

_HALVES = ir.VectorType(ir.IntType(16), 2 * WIDTH)
_HALF_LINE = ir.VectorType(ir.IntType(16), WIDTH)


def _all(number: int) -> Any:
    return _INTEGERS([number] * WIDTH)


def _rounded(builder: Any, values: Any) -> Any:
    """Words whose upper halves are the nearest bfloat16, with ties away from zero. The lower halves are zero."""
    bits = builder.bitcast(values, _INTEGERS)
    large = builder.icmp_signed(">=", builder.and_(bits, _all(0x7FFFFFFF)), _all(int(np.float32(LEAST).view(np.int32))))
    return builder.and_(builder.select(large, builder.add(bits, _all(0x8000)), _all(0)), _all(-0x10000))


@intrinsic
def store_along(_: Any, array: Any, row: Any, term: Any, values: Any) -> Any:
    """Round and store WIDTH successive terms of a row, from an even `term` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        words, column = _rounded(builder, args[3]), args[2]
        if PAIRED:
            halves = builder.bitcast(words, _HALVES)
            words = _shuffle(builder, halves, halves, [2 * (place ^ 1) + 1 for place in range(WIDTH)])
            column = builder.lshr(column, column.type(1))
        address = _pointer(context, builder, array, args[0], args[1], column, _HALF_LINE if PAIRED else _INTEGERS)
        builder.store(words, address, align=1)

    return types.void(array, types.intp, types.intp, vector), emit


@intrinsic
def store_down(_: Any, array: Any, term: Any, column: Any, earlier: Any, later: Any) -> Any:
    """Round and store an even `term` and the next one, which are rows of the array, for WIDTH columns."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        row, one = args[1], args[1].type(1)
        upper, lower = (_rounded(builder, values) for values in args[3:])
        lines = [(row, upper), (builder.add(row, one), lower)]
        if PAIRED:
            lines = [(builder.lshr(row, one), builder.or_(upper, builder.lshr(lower, _all(16))))]
        for at, words in lines:
            address = _pointer(context, builder, array, args[0], at, args[2], _FLOATS)
            builder.store(builder.bitcast(words, _FLOATS), address, align=1)

    return types.void(array, types.intp, types.intp, vector, vector), emit
