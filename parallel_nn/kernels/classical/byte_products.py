"""Σ v vᵀ over 8-bit patterns with AVX-512's four-byte dot product, which does 64 multiply-adds an instruction.

The sums are exact, so they equal those that BLAS gives on CPUs without the instruction. It multiplies unsigned by
signed bytes, so what is summed is (v_i + 128) v_j, and `unfold` takes the excess away.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from parallel_nn.kernels.compiler import FEATURES, array, helper, kernel

SUPPORTED = "+avx512vnni" in FEATURES
TILE_ROWS = 8
TILE_COLUMNS = 48
DEPTH = 128
"""Words of four patterns in a packed block. A strip of TILE_COLUMNS of them stays in the first cache."""
MOST_ROWS = 2**16
"""255 x 128 times this fits an int32."""

_WORDS = ir.VectorType(ir.IntType(32), 16)


@intrinsic
def byte_tile(_: Any, totals: Any, words: Any, row: Any, column: Any, depth: Any, top: Any) -> Any:
    """totals[i - top, j] += Σ_q (unsigned bytes of words[q, i]) · (signed bytes of words[q, j]) over one tile."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def at(which: int, down: Any, across: Any, to: Any = _WORDS) -> Any:
            kind = signature.args[which]
            view = context.make_array(kind)(context, builder, args[which])
            place = cgutils.get_item_pointer(context, builder, kind, view, [down, across])
            return builder.bitcast(place, to.as_pointer())

        dot_type = ir.FunctionType(_WORDS, [_WORDS] * 3)
        dot = cgutils.get_or_insert_function(builder.module, dot_type, "llvm.x86.avx512.vpdpbusd.512")
        rows = [builder.add(args[2], args[2].type(i)) for i in range(TILE_ROWS)]
        columns = [builder.add(args[3], args[3].type(j)) for j in range(0, TILE_COLUMNS, _WORDS.count)]
        places = [at(0, builder.sub(i, args[5]), j) for i in rows for j in columns]
        sums = [cgutils.alloca_once_value(builder, builder.load(place, align=4)) for place in places]
        with cgutils.for_range(builder, args[4]) as loop:
            signs, running = _WORDS([0x80808080] * _WORDS.count), iter(sums)
            line = [builder.xor(builder.load(at(1, loop.index, j), align=4), signs) for j in columns]
            for i in rows:
                word = builder.load(at(1, loop.index, i, _WORDS.element))
                first = builder.insert_element(_WORDS(ir.Undefined), word, _WORDS.element(0))
                spread = builder.shuffle_vector(first, first, _WORDS([0] * _WORDS.count))
                for signed, total in zip(line, running, strict=False):
                    builder.store(builder.call(dot, [builder.load(total), spread, signed]), total)
        for place, total in zip(places, sums, strict=True):
            builder.store(builder.load(total), place, align=4)

    return types.void(totals, words, *[types.intp] * 4), emit


@helper
def _pack(
    line: NDArray[np.uint32],
    sums: NDArray[np.int32],
    x: NDArray[np.uint8],
    picks: NDArray[np.int64],
    labels: NDArray[np.int64],
    middle: int,
) -> None:
    """Put v + 128 of up to four patterns into the bytes of a line of words, and add their v to their classes' sums."""
    for j in range(len(line)):
        line[j] = 0x80808080  # four times v = 0, which stands in for missing patterns
    for i in range(len(picks)):
        pattern, total = x[picks[i]], sums[labels[i]]
        for j in range(len(pattern)):
            signed = np.uint8(pattern[j] ^ middle)
            line[j] = np.uint32(line[j] << 8) | np.uint8(signed ^ 0x80)
            total[j] += np.int8(signed)


def _add_products(
    totals: NDArray[np.int32],
    sums: NDArray[np.int32],
    words: NDArray[np.uint32],
    x: NDArray[np.uint8],
    picks: NDArray[np.int64],
    labels: NDArray[np.int64],
    middle: int,
) -> None:
    """Add the rows `picks` of x to the lower triangle of `totals` and to `sums` (classes, features)."""
    for start in range(0, len(picks), 4 * DEPTH):
        depth = min(DEPTH, (len(picks) - start + 3) // 4)
        for q in range(depth):
            first = start + 4 * q
            _pack(words[q], sums, x, picks[first : first + 4], labels[first : first + 4], middle)
        for column in range(0, x.shape[1], TILE_COLUMNS):
            for row in range(column, x.shape[1], TILE_ROWS):
                byte_tile(totals, words, row, column, depth, 0)


def _unfold(products: NDArray[np.float64], totals: NDArray[np.int32], sums: NDArray[np.float64]) -> None:
    """Add the whole symmetric Σ v vᵀ to `products`, given the lower triangle of Σ (v + 128) vᵀ, and Σ v."""
    for i in range(len(sums)):
        for j in range(i + 1):
            products[i, j] += totals[i, j] - 128 * sums[j]
        for j in range(i + 1, len(sums)):
            products[i, j] += totals[j, i] - 128 * sums[i]


if SUPPORTED:
    _TOTALS, _NUMBERS = array(types.int32, 2, writes=True), array(types.int64, 1)
    _BLOCK = array(types.uint32, 2, writes=True)
    add_products = kernel(_TOTALS, _TOTALS, _BLOCK, array(types.uint8, 2), _NUMBERS, _NUMBERS, types.int64)(
        _add_products
    )
    unfold = kernel(array(types.float64, 2, writes=True), array(types.int32, 2), array(types.float64, 1))(_unfold)
