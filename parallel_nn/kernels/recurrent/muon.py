"""Muon (K. Jordan and others, 2024): a step along the orthogonalised momentum of a matrix.

    M = keep M + (1 - keep) G;  X = (1 - keep) G + keep M, over its Frobenius norm
    five times:  A = X' X;  X = X (a + b A + c A A)
    W = shrink W - rate X

The iteration takes all singular values of X to about 1. X is transposed if it is wide, so that A is the smaller square.
"""

import math

from numba import types

from parallel_nn.kernels.compiler import helper, kernel
from parallel_nn.kernels.recurrent.descent import LEAST_MOMENT, STRIDE
from parallel_nn.kernels.recurrent.records import MuonRoom, Stride
from parallel_nn.kernels.simd import products
from parallel_nn.kernels.simd.functions import flushed
from parallel_nn.kernels.simd.memory import WIDTH, Floats
from parallel_nn.kernels.simd.named_tuples import NamedTupleOf
from parallel_nn.kernels.simd.products import MATRIX, OUT
from parallel_nn.kernels.simd.vector import element, fill, fma, load, multiply, store

ITERATIONS, CONSTANT, LINEAR, QUADRATIC = 5, 3.4445, -4.775, 2.0315
LEAST_VALUE = 1e-16
"""Smaller values become zero, so that no product of two is denormal."""

ROOM = NamedTupleOf(MuonRoom, **dict.fromkeys(MuonRoom._fields, OUT))


@helper
def _look_ahead(out: Floats, momentum: Floats, gradient: Floats, stride: Stride) -> float:
    """Update the momentum, write Nesterov's direction to `out`, and return the sum of its squares."""
    total = 0.0
    for row in range(len(gradient)):
        squares = fill(0.0)
        for at in range(0, gradient.shape[1], WIDTH):
            fresh = multiply(load(gradient, row, at), stride.scale * (1 - stride.keep))
            moment = flushed(fma(load(momentum, row, at), stride.keep, fresh), LEAST_MOMENT)
            direction = flushed(fma(moment, stride.keep, fresh), LEAST_VALUE)
            store(momentum, row, at, moment)
            store(out, row, at, direction)
            squares = fma(direction, direction, squares)
        for place in range(WIDTH):
            total += element(squares, place)
    return total


@helper
def _blend(out: Floats, weight: float, other: Floats, other_weight: float) -> None:
    """out = weight out + other_weight other"""
    for row in range(len(out)):
        for at in range(0, out.shape[1], WIDTH):
            blend = fma(load(other, row, at), other_weight, multiply(load(out, row, at), weight))
            store(out, row, at, flushed(blend, LEAST_VALUE))


@helper
def _gram(out: Floats, x: Floats, operand: Floats, rounded: bool) -> None:
    """out = x' x"""
    if rounded:
        products.round_down(operand, x)
        x = operand[: len(x)]
    products.multiply(out, out[:0], x[:, : len(out)].T, x, rounded)


@kernel(OUT, MATRIX, OUT, ROOM, STRIDE, types.boolean)
def step(weights: Floats, gradient: Floats, momentum: Floats, room: MuonRoom, stride: Stride, rounded: bool) -> None:
    x, gram, polynomial, side = room.x, room.gram, room.polynomial, len(room.gram)
    is_wide = len(room.wide) > 0
    direction = room.wide if is_wide else x
    norm = math.sqrt(_look_ahead(direction, momentum, gradient, stride))
    if is_wide:
        products.transpose_into(x, direction)
    _blend(x, 1 / norm if norm else 0.0, x, 0.0)
    for _ in range(ITERATIONS):
        _gram(gram, x, room.operand, rounded)
        _gram(polynomial, gram, room.operand, rounded)
        _blend(polynomial, QUADRATIC, gram, LINEAR)
        for place in range(side):
            polynomial[place, place] += CONSTANT
        if rounded:
            products.round_down(polynomial, polynomial)
            products.round_left(room.operand, x)
        else:
            _blend(room.operand[: len(x)], 0.0, x, 1.0)
        products.multiply(x, x[:0], room.operand[: len(x), :side], polynomial, rounded)
    if is_wide:
        products.transpose_into(direction, x[:, :side])
    _blend(weights, stride.shrink, direction, -stride.rate)
