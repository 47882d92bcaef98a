"""A layer's passes through time, over sequences that `packing` has laid out.

`states` has a row for each sequence's first context, in the order of their ranks, and then the packed rows. It is as
wide as the layer, while `sums` and `deltas` hold only the neurons of this rank, which start at `column`.
"""

from typing import Any

import numpy as np
from numba import types

from parallel_nn.kernels.compiler import array, kernel
from parallel_nn.kernels.simd import products
from parallel_nn.kernels.simd.functions import activate, flushed, slope
from parallel_nn.kernels.simd.memory import WIDTH
from parallel_nn.kernels.simd.products import MATRIX, NUMBERS, OUT
from parallel_nn.kernels.simd.vector import add, fill, load, multiply, store

TABLE = array(types.int64, 2)
INT = types.int64
LEAST_DELTA = 1e-24


@kernel(OUT, OUT, MATRIX, NUMBERS, INT, INT, INT, INT, types.boolean)
def forward(
    states: Any, sums: Any, recurrent: Any, step_rows: Any, first: int, end: int, column: int, unit: int, blank: bool
) -> None:
    """h_t = f(sums_t + h_(t-1) R) for steps first to end - 1. `blank` promises that the first context is zero."""
    count = step_rows[1]
    for step in range(first, end):
        top, bottom = step_rows[step], step_rows[step + 1]
        before = count + step_rows[step - 1] if step else 0
        if step or not blank:
            products.multiply(
                sums[top:bottom], states[before : before + bottom - top, : len(recurrent)], recurrent, True
            )
        for row in range(top, bottom):
            for at in range(0, sums.shape[1], WIDTH):
                store(states, count + row, column + at, activate(load(sums, row, at), unit))


@kernel(OUT, OUT, MATRIX, TABLE, NUMBERS, INT)
def pool(last: Any, mean: Any, outputs: Any, by_pattern: Any, step_rows: Any, column: int) -> None:
    """Each sequence's last row of `outputs`, and the mean of its rows."""
    lengths, order = by_pattern[0], by_pattern[1]
    for step in range(len(step_rows) - 1):
        for rank in range(step_rows[step + 1] - step_rows[step]):
            pattern = order[rank]
            for at in range(0, last.shape[1], WIDTH):
                value = load(outputs, step_rows[step] + rank, column + at)
                total = add(load(mean, pattern, at), value) if step else value
                if step == lengths[pattern] - 1:
                    store(last, pattern, at, value)
                    total = multiply(total, np.float32(1 / lengths[pattern]))
                store(mean, pattern, at, total)


@kernel(OUT, OUT, MATRIX, MATRIX, MATRIX, MATRIX, TABLE, NUMBERS, types.UniTuple(INT, 2), types.UniTuple(INT, 3))
def backward(
    deltas: Any,
    carry: Any,
    states: Any,
    transposed: Any,
    of_last: Any,
    of_mean: Any,
    by_pattern: Any,
    step_rows: Any,
    steps: tuple[int, int],
    layer: tuple[int, int, int],
) -> None:
    """delta_t = (e_t + delta_(t+1) R') f'(h_t), back from step steps[1] - 1 to steps[0]; layer = (column, unit, cut).

    e_t is the error from above: that of the last state and of the mean, for each sequence, or where these have no
    rows, what `deltas` holds at first. Every `cut` steps from a sequence's end, unless that is 0, the second term is
    dropped. It passes through `carry`, which the caller fills instead if `transposed`, R', has no rows.
    """
    column, unit, cut = layer
    lengths, order, count, pooled = by_pattern[0], by_pattern[1], step_rows[1], len(of_last) > 0
    for step in range(steps[1] - 1, steps[0] - 1, -1):
        top, bottom = step_rows[step], step_rows[step + 1]
        for rank in range(bottom - top):
            pattern, row = order[rank], top + rank
            later, share = lengths[pattern] - 1 - step, fill(np.float32(1) / np.float32(lengths[pattern]))
            carried = later > 0 and (cut == 0 or later % cut > 0)
            for at in range(0, deltas.shape[1], WIDTH):
                error = multiply(load(of_mean, pattern, at), share) if pooled else load(deltas, row, at)
                if carried:
                    error = add(error, load(carry, rank, at))
                elif pooled and later == 0:
                    error = add(error, load(of_last, pattern, at))
                delta = multiply(error, slope(load(states, count + row, column + at), unit))
                store(deltas, row, at, flushed(delta, LEAST_DELTA))
        if step and len(transposed):
            products.multiply(carry[: bottom - top], deltas[top:bottom, : len(transposed)], transposed, False)
