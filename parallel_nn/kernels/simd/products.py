"""The one matrix product of the recurrent network, and the copies that feed it."""

from numba import types

from parallel_nn.kernels.compiler import array, helper, kernel
from parallel_nn.kernels.simd.bfloat16 import PAIRED, store_along, store_down
from parallel_nn.kernels.simd.memory import WIDTH, Floats
from parallel_nn.kernels.simd.tile import LONE_ROW, REGISTER, TALLEST, WIDEST, tile
from parallel_nn.kernels.simd.vector import fill, load, load_some, transpose_square

MATRIX = array(types.float32, 2, "A")
OUT = array(types.float32, 2, "A", writes=True)
NUMBERS = array(types.int64, 1)

DEPTH = 128
"""Words of the inner index that a tile takes at once, so that its strip of `right` stays in the first-level cache."""


@helper
def even_share(count: int, most: int) -> int:
    """The size of the fewest equal pieces of `count` that are no larger than `most`."""
    return count + (count == 0) if count <= most else -(-count // -(-count // most))


@helper
def _strip_width(rows: int, registers_left: int) -> int:
    if rows == 1 and registers_left % LONE_ROW == 0:
        return LONE_ROW
    return WIDEST - 1 if registers_left == WIDEST + 1 else min(registers_left, WIDEST)  # one register alone is slow


@helper
def multiply(out: Floats, start: Floats, left: Floats, right: Floats, rounded: bool) -> None:
    """out = start + left @ right. The columns of `out`, `start` and `right` fill whole vectors.

    `start` is `out` itself, another matrix, one row for all, or has no rows for zeros. With `rounded`, the operands
    were stored as `bfloat16` says: `right` by `store_down`, and `left` by `store_along`, or by `store_down` and then
    transposed. Each element is one chain of multiply-adds in the order of the inner index. So its bits depend neither
    on the tiles, nor on the CPU, nor on which other rows and columns are computed with it.
    """
    paired, rows = int(PAIRED and rounded), len(out)
    words = (left.shape[1] + paired) >> paired
    deep = even_share(words, DEPTH)
    for first in range(0, max(words, 1), deep):
        depth, column = (first, min(deep, words - first)), 0
        following = first + deep if first + deep < len(right) >> paired else first
        while column < out.shape[1]:
            registers = _strip_width(rows, (out.shape[1] - column) // REGISTER)
            row, line, tallest = 0, 0, TALLEST[registers]
            while row < rows:
                rest = rows - row
                height = tallest if rest >= 2 * tallest else rest if rest <= tallest else (rest + 1) // 2
                # The tiles of a strip take turns to fetch the lines of the next words' strip.
                size, ahead = (paired, registers, height), (following, column + line)
                tile(size, out, out if first else start, left, right, (row, column), depth, ahead)
                row, line = row + height, line + WIDTH if line + WIDTH < registers * REGISTER else 0
            column += registers * REGISTER


@helper
def row_of(term: int, rounded: bool) -> int:
    """The row of a right operand that holds an even `term`."""
    return term >> int(PAIRED and rounded)


@kernel(OUT, MATRIX, MATRIX, MATRIX)
def product(out: Floats, start: Floats, left: Floats, right: Floats) -> None:
    """`multiply` in float32."""
    multiply(out, start, left, right, False)


@helper
def round_left(out: Floats, values: Floats) -> None:
    """Store a matrix as a rounded left operand."""
    for row in range(len(values)):
        for at in range(0, values.shape[1], WIDTH):
            store_along(out, row, at, load_some(values, row, at, values.shape[1] - at))


@helper
def round_down(out: Floats, values: Floats) -> None:
    """Store a matrix of whole vectors as a rounded right operand, maybe in place. `out` has an even number of rows."""
    for row in range(0, len(values), 2):
        for at in range(0, values.shape[1], WIDTH):
            later = load(values, row + 1, at) if row + 1 < len(values) else fill(0.0)
            store_down(out, row, at, load(values, row, at), later)


@kernel(OUT, MATRIX)
def round_right(out: Floats, values: Floats) -> None:
    round_down(out, values)


@helper
def transpose_into(out: Floats, source: Floats) -> None:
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


@kernel(OUT, MATRIX)
def transpose(out: Floats, source: Floats) -> None:
    transpose_into(out, source)
