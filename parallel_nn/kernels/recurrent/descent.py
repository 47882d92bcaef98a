"""Steps of gradient descent. Weights, gradients and moments are each one row of whole vectors."""

import numpy as np
from numba import types
from numpy.typing import NDArray

from parallel_nn.kernels.compiler import array, kernel
from parallel_nn.kernels.recurrent.records import Stride
from parallel_nn.kernels.simd.functions import flushed
from parallel_nn.kernels.simd.memory import WIDTH, Floats, Numbers
from parallel_nn.kernels.simd.products import MATRIX, NUMBERS, OUT
from parallel_nn.kernels.simd.vector import add, divide, element, fill, fma, load, multiply, prefetch, root, store

STRIDE = types.NamedUniTuple(types.float64, len(Stride._fields), Stride)

LEAST_GRADIENT, LEAST_MOMENT, LEAST_SQUARE = 1e-16, 1e-30, 1e-37
"""Smaller values become zero, on their way to being denormal."""
SUMMED_ROWS = 64
"""Rows whose squares are added in float32 before they join the float64 total."""
AHEAD = 1024
"""Values to fetch ahead, in a gradient too large for the cache."""


@kernel(MATRIX, NUMBERS, array(types.float64, 1, writes=True))
def squares(values: Floats, edges: Numbers, totals: NDArray[np.float64]) -> None:
    """Add to each total the squares of the columns between two edges, in an order that only their shape decides."""
    for top in range(0, len(values), SUMMED_ROWS):
        for block in range(len(edges) - 1):
            first, end = edges[block], edges[block + 1]
            whole, sums, rest = end - (end - first) % WIDTH, fill(0.0), 0.0
            for row in range(top, min(top + SUMMED_ROWS, len(values))):
                line, tail = fill(0.0), 0.0
                for at in range(first, whole, WIDTH):
                    some = load(values, row, at)
                    prefetch(values, row, at + AHEAD)
                    line = fma(some, some, line)
                for at in range(whole, end):
                    tail += values[row, at] * values[row, at]
                sums, rest = add(sums, line), rest + tail
            for place in range(WIDTH):
                rest += element(sums, place)
            totals[block] += rest


@kernel(OUT, MATRIX, OUT, OUT, STRIDE, types.float64, types.float64, checked=False)
def adam(
    weights: Floats, gradient: Floats, first: Floats, second: Floats, stride: Stride, beta_2: float, epsilon: float
) -> None:
    """g = scale x gradient; m = b1 m + (1 - b1) g; v = b2 v + (1 - b2) g^2; w = shrink w - rate m / (v^1/2 + eps)."""
    scale, rate, shrink, beta_1 = stride
    for at in range(0, weights.shape[1], WIDTH):
        g = flushed(multiply(load(gradient, 0, at), scale), LEAST_GRADIENT)
        m = flushed(fma(load(first, 0, at), beta_1, multiply(g, 1 - beta_1)), LEAST_MOMENT)
        v = flushed(fma(load(second, 0, at), beta_2, multiply(multiply(g, g), 1 - beta_2)), LEAST_SQUARE)
        store(first, 0, at, m)
        store(second, 0, at, v)
        store(weights, 0, at, fma(divide(m, add(root(v), epsilon)), -rate, multiply(load(weights, 0, at), shrink)))


@kernel(OUT, MATRIX, OUT, STRIDE, checked=False)
def momentum(weights: Floats, gradient: Floats, velocity: Floats, stride: Stride) -> None:
    """v = keep v + scale x gradient; w = shrink w - rate v."""
    scale, rate, shrink, keep = stride
    for at in range(0, weights.shape[1], WIDTH):
        v = flushed(fma(load(velocity, 0, at), keep, multiply(load(gradient, 0, at), scale)), LEAST_MOMENT)
        store(velocity, 0, at, v)
        store(weights, 0, at, fma(v, -rate, multiply(load(weights, 0, at), shrink)))
