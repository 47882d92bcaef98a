"""The one matrix product of the Elman network, and the transposition that feeds it."""

from typing import Any

from numba import types

from parallel_nn.kernels.compiler import array, helper, kernel
from parallel_nn.kernels.simd.memory import WIDTH
from parallel_nn.kernels.simd.vector import REGISTER, tile, transpose_square

MATRIX = array(types.float32, 2, "A")
OUT = array(types.float32, 2, "A", writes=True)
NUMBERS = array(types.int64, 1)

WIDEST, HEIGHTS = (4, {4: 6, 3: 8, 2: 8, 1: 8}) if REGISTER == 16 else (3, {3: 4, 2: 6})
"""Tiles, as rows for each width in registers, that keep the multipliers busy and still fit in the registers."""
DEPTH = 128
"""Terms that a tile takes at once, so that its strip of the right matrix stays in the first-level cache."""


def _strip(registers: int) -> Any:
    """The product for a strip of columns this many registers wide."""
    registers = min(max(registers, min(HEIGHTS)), WIDEST)
    height = HEIGHTS[registers]

    @helper
    def strip(out: Any, left: Any, right: Any, column: int, depth: tuple[int, int, int, int]) -> None:
        row, rows = 0, out.shape[0]
        while rows - row >= height and (height != 6 or rows - row != 8):  # 4 + 4 rows beat 6 + 2
            tile(height, registers, out, left, right, (row, column), depth)
            row += height
        while rows - row >= 4:
            tile(4, registers, out, left, right, (row, column), depth)
            row += 4
        if rows - row >= 2:
            tile(2, registers, out, left, right, (row, column), depth)
            row += 2
        if rows > row:
            tile(1, registers, out, left, right, (row, column), depth)

    return strip


_ONE, _TWO, _THREE, _FOUR = map(_strip, (1, 2, 3, 4))


@helper
def even_share(count: int, most: int) -> int:
    """The size of the fewest equal pieces of `count` that are no larger than `most`."""
    return max(1, -(-count // max(1, -(-count // most))))


@helper
def multiply(out: Any, left: Any, right: Any, keep: bool) -> None:
    """out = left @ right, plus its old value if `keep`. The columns of `out` and `right` fill whole vectors.

    Each element is one chain of fused multiply-adds in the order of the inner index. So its bits depend neither on the
    tiles, nor on the CPU, nor on which other rows and columns are computed with it.
    """
    terms = left.shape[1]
    deep = even_share(terms, DEPTH)
    for first in range(0, max(terms, 1), deep):
        depth = (first, min(first + deep, terms), 1 if keep or first else 0, deep if first + deep < len(right) else 0)
        column = 0
        while column < out.shape[1]:
            rest = (out.shape[1] - column) // REGISTER
            registers = WIDEST - 1 if rest == WIDEST + 1 else min(rest, WIDEST)  # a strip of one register is slow
            if len(out) == 1 and rest % 8 == 0:  # one row needs more sums under way to hide their latency
                registers = 8
                tile(1, 8, out, left, right, (0, column), depth)
            elif WIDEST == 4 and registers == 4:
                _FOUR(out, left, right, column, depth)
            elif registers == 3:
                _THREE(out, left, right, column, depth)
            elif WIDEST == 4 and registers == 1:
                _ONE(out, left, right, column, depth)
            else:
                _TWO(out, left, right, column, depth)
            column += registers * REGISTER


@kernel(OUT, MATRIX, MATRIX, types.boolean)
def product(out: Any, left: Any, right: Any, keep: bool) -> None:
    multiply(out, left, right, keep)


@kernel(OUT, MATRIX)
def transpose(out: Any, source: Any) -> None:
    """out[:columns, :rows] = source.T"""
    rows, columns = source.shape
    if rows < WIDTH or columns < WIDTH:
        for row in range(rows):
            for column in range(columns):
                out[column, row] = source[row, column]
        return
    for row in range(0, rows, WIDTH):
        for column in range(0, columns, WIDTH):
            transpose_square(out, source, min(row, rows - WIDTH), min(column, columns - WIDTH))
