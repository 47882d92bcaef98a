"""Vector operations on bits, for numba: the counterpart of `vector.py` for the associative memories.

Nothing here checks bounds.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from parallel_nn.kernels.compiler import FEATURES
from parallel_nn.kernels.simd.vector import _pointer, _spread, vector

ROWS = 4
COLUMNS = 16 if "+avx512vpopcntdq" in FEATURES else 4
"""A tile's counts fill eight registers with vector popcount, and four without, which leaves room for its stand-in."""


@intrinsic
def bytes_above(_: Any, array: Any, row: Any, column: Any, flip: Any, cut: Any) -> Any:
    """The word whose bit i says whether (array[row, column + i] XOR flip) > cut, for unsigned bytes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = _pointer(context, builder, array, args[0], args[1], args[2], ir.VectorType(ir.IntType(8), 64))
        values = builder.load(place, align=1)
        flipped = builder.xor(values, _spread(builder, args[3], 64))
        return builder.bitcast(builder.icmp_unsigned(">", flipped, _spread(builder, args[4], 64)), ir.IntType(64))

    return types.uint64(array, types.intp, types.intp, types.uint8, types.uint8), emit


@intrinsic
def any_nonzero(_: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = args[0].type
        mask = builder.bitcast(builder.fcmp_ordered("!=", args[0], kind([0] * kind.count)), ir.IntType(kind.count))
        return cgutils.is_true(builder, mask)

    return types.boolean(vector), emit


@intrinsic
def count_differences(_: Any, counts: Any, left: Any, right: Any, corner: Any, words: Any) -> Any:
    """counts[i, j] += sum over k of popcount(left[k, i] XOR right[k, j]), in registers.

    For the ROWS x COLUMNS tile at corner = (i, j), and words = (first k, end).
    """
    line = ir.VectorType(ir.IntType(64), COLUMNS)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        (row, column), (first, end) = (cgutils.unpack_tuple(builder, pair) for pair in args[3:])
        popcount = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(line, [line]), f"llvm.ctpop.v{COLUMNS}i64"
        )
        rows = [builder.add(row, row.type(i)) for i in range(ROWS)]
        places = [_pointer(context, builder, counts, args[0], i, column, line) for i in rows]
        sums = [cgutils.alloca_once_value(builder, builder.load(place, align=8)) for place in places]
        with cgutils.for_range(builder, end, start=first) as loop:
            theirs = builder.load(_pointer(context, builder, right, args[2], loop.index, column, line), align=8)
            for i, total in zip(rows, sums, strict=True):
                word = builder.load(_pointer(context, builder, left, args[1], loop.index, i, line.element))
                differences = builder.call(popcount, [builder.xor(theirs, _spread(builder, word, COLUMNS))])
                builder.store(builder.add(builder.load(total), differences), total)
        for place, total in zip(places, sums, strict=True):
            builder.store(builder.load(total), place, align=8)

    pair = types.UniTuple(types.intp, 2)
    return types.void(counts, left, right, pair, pair), emit


@intrinsic
def less_bits(_: Any, a: Any, b: Any) -> Any:
    """A word whose bit i is set where a[i] < b[i]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        less = builder.fcmp_ordered("<", *args)
        return builder.zext(builder.bitcast(less, ir.IntType(less.type.count)), ir.IntType(64))

    return types.uint64(a, b), emit
