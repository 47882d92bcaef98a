"""The online perceptron rule."""

import numpy as np
from numba import types
from numpy.typing import NDArray

from parallel_nn.kernels.compiler import array, helper, kernel
from parallel_nn.kernels.simd.memory import WIDTH
from parallel_nn.kernels.simd.vector import add, element, fill, fma, load, store

_WEIGHTS = array(types.float32, 2, writes=True)


@helper
def _dot(left: NDArray[np.float32], i: int, right: NDArray[np.float32], j: int) -> np.float32:
    """Row i of `left` times row j of `right`, in two chains of multiply-adds so that neither waits for the other."""
    even = odd = fill(0.0)
    for column in range(0, left.shape[1], 2 * WIDTH):
        even = fma(load(left, i, column), load(right, j, column), even)
        odd = fma(load(left, i, column + WIDTH), load(right, j, column + WIDTH), odd)
    sums, total = add(even, odd), types.float32(0)
    for place in range(WIDTH):
        total += element(sums, place)
    return total


@helper
def _add_row(weights: NDArray[np.float32], k: int, factor: float, rows: NDArray[np.float32], i: int) -> None:
    for column in range(0, rows.shape[1], WIDTH):
        store(weights, k, column, fma(factor, load(rows, i, column), load(weights, k, column)))


@kernel(_WEIGHTS, _WEIGHTS, array(types.float32, 2), array(types.int64, 1), types.boolean, types.intp, types.intp)
def learn(
    weights: NDArray[np.float32],
    mean: NDArray[np.float32],
    rows: NDArray[np.float32],
    labels: NDArray[np.int64],
    cascade: bool,
    done: int,
    count: int,
) -> None:
    """Show `rows` in order: where t w_k·x <= 0, add t x to w_k, with t = +1 for class k and -1 for any other.

    In a cascade, stage k sees no pattern of an earlier class. `mean` becomes the mean of the weights over a pass of
    `count` patterns, of which `done` came before these. Rows are a multiple of 2 WIDTH long.
    """
    for i in range(len(rows)):
        for k in range(labels[i] + 1 if cascade else len(weights)):
            target = 1.0 if k == labels[i] else -1.0
            if target * _dot(weights, k, rows, i) <= 0:
                _add_row(weights, k, target, rows, i)
                _add_row(mean, k, target * (count - done - i) / count, rows, i)
