"""Σ v vᵀ in float32 on the register tile, of which only the lower triangle is formed."""

import numpy as np
from numba import types
from numpy.typing import NDArray

from parallel_nn.kernels.compiler import array, kernel
from parallel_nn.kernels.simd import products
from parallel_nn.kernels.simd.memory import Floats

STRIP = 64
"""Columns that are formed together."""


@kernel(products.OUT, products.MATRIX)
def add_lower(square: Floats, rows: Floats) -> None:
    """Add rowsᵀ rows to the strips that cover the lower triangle of `square`. The rows are whole vectors."""
    for start in range(0, len(rows), products.DEPTH):
        run = rows[start : start + products.DEPTH]
        for first in range(0, rows.shape[1], STRIP):
            strip = square[first:, first : first + STRIP]
            products.multiply(strip, strip, run[:, first:].T, run[:, first : first + STRIP], False)


@kernel(array(types.float64, 2, writes=True), products.MATRIX)
def add_mirrored(out: NDArray[np.float64], square: Floats) -> None:
    """Add the symmetric matrix that has the lower triangle of `square`."""
    for i in range(len(out)):
        line, along, down = out[i], square[i], square[:, i]
        for j in range(i):
            line[j] += along[j]
        for j in range(i, len(out)):
            line[j] += down[j]
