"""The products of rows of bytes with each other, on the tile of `byte_products`.

They are apart from it because transposing loads the float32 tile too, which Bayes and least squares do without.
"""

import numpy as np
from numba import types
from numpy.typing import NDArray

from parallel_nn.kernels.classical.byte_products import DEPTH, SUPPORTED, TILE_COLUMNS, TILE_ROWS, byte_tile
from parallel_nn.kernels.compiler import array, kernel
from parallel_nn.kernels.simd.memory import Floats
from parallel_nn.kernels.simd.products import MATRIX, transpose_into


def _add_row_products(totals: NDArray[np.int32], words: Floats, x: Floats, first: int) -> None:
    """Add b_i . (b_j - 128) to totals[i - first, j], for the rows b of bytes with i >= first and j <= i.

    The bytes come four to a float32, as which they are only moved.
    """
    for start in range(0, x.shape[1], DEPTH):
        depth = min(DEPTH, x.shape[1] - start)
        transpose_into(words, x[:, start : start + depth])
        for column in range(0, len(x), TILE_COLUMNS):
            for row in range(max(first, column), len(x), TILE_ROWS):
                byte_tile(totals, words, row, column, depth, first)


if SUPPORTED:
    _TOTALS, _WORDS = array(types.int32, 2, writes=True), array(types.float32, 2, writes=True)
    add_row_products = kernel(_TOTALS, _WORDS, MATRIX, types.intp)(_add_row_products)
