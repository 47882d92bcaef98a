"""Muon (K. Jordan and others, 2024): a step along the orthogonalised momentum of a matrix.

    M = keep M + (1 - keep) G;  X = (1 - keep) G + keep M, over its Frobenius norm
    five times:  A = X' X;  X = X (a + b A + c A A)
    W = shrink W - rate X

The iteration takes all singular values of X to about 1. X is transposed if it is wide, so that A is the smaller square.

Several ranks can share a step. Each forms some rows of every product, which changes no bit, and they meet between one
phase and the next.
"""

import math

from numba import types

from parallel_nn.kernels.compiler import array, helper, kernel, named_tuple
from parallel_nn.kernels.recurrent.descent import LEAST_MOMENT, STRIDE
from parallel_nn.kernels.recurrent.records import MUON_PHASES, MuonRoom, Stride
from parallel_nn.kernels.simd import products
from parallel_nn.kernels.simd.functions import flushed
from parallel_nn.kernels.simd.meeting import meet
from parallel_nn.kernels.simd.memory import WIDTH, Floats, Numbers
from parallel_nn.kernels.simd.products import MATRIX, OUT
from parallel_nn.kernels.simd.vector import element, fill, fma, load, multiply, prefetch, store

CONSTANT, LINEAR, QUADRATIC = 3.4445, -4.775, 2.0315
LEAST_VALUE = 1e-16
"""Smaller values become zero, so that no product of two is denormal."""

ROOM = named_tuple(MuonRoom, **dict.fromkeys(MuonRoom._fields, OUT))


@helper
def _own_rows(count: int, place: int, sharers: int) -> slice:
    """A run that starts on an even row, since `bfloat16` pairs them."""
    pairs = (count + 1) // 2
    return slice(2 * (pairs * place // sharers), min(count, 2 * (pairs * (place + 1) // sharers)))


@helper
def _look_ahead(out: Floats, row_squares: Floats, momentum: Floats, gradient: Floats, stride: Stride) -> None:
    """Update the momentum, and write Nesterov's direction and the sum of each of its rows' squares."""
    for row in range(len(gradient)):
        squares, total = fill(0.0), 0.0
        for at in range(0, gradient.shape[1], WIDTH):
            fresh = multiply(load(gradient, row, at), stride.scale * (1 - stride.keep))
            moment = flushed(fma(load(momentum, row, at), stride.keep, fresh), LEAST_MOMENT)
            direction = flushed(fma(moment, stride.keep, fresh), LEAST_VALUE)
            store(momentum, row, at, moment)
            store(out, row, at, direction)
            squares = fma(direction, direction, squares)
        for place in range(WIDTH):
            total += element(squares, place)
        row_squares[row] = total


@helper
def _blend(out: Floats, weight: float, other: Floats, other_weight: float) -> None:
    """out = weight out + other_weight other"""
    for row in range(len(out)):
        for at in range(0, out.shape[1], WIDTH):
            blend = fma(load(other, row, at), other_weight, multiply(load(out, row, at), weight))
            store(out, row, at, flushed(blend, LEAST_VALUE))


@helper
def _offer(operand: Floats, values: Floats, rows: slice, rounded: bool) -> None:
    """Store some rows of a matrix as those of a right operand, for all sharers to read in the next phase."""
    if rounded:
        products.round_down(operand[products.row_of(rows.start, rounded) :], values[rows])
    else:
        _blend(operand[rows], 0.0, values[rows], 1.0)


@helper
def _fetch(operand: Floats, rounded: bool) -> None:
    """Ask for all of what the others have offered at once. The product would wait for one line after another."""
    for row in range(products.row_of(len(operand) + 1, rounded)):
        for at in range(0, operand.shape[1], WIDTH):
            prefetch(operand, row, at)


@helper
def _iterate(room: MuonRoom, stage: int, long: slice, short: slice, rounded: bool) -> None:
    """One of an iteration's three products, for this sharer's rows of the long and of the short side."""
    side = len(room.gram)
    if short.stop - short.start < side:
        _fetch((room.x_operand, room.gram_operand, room.polynomial_operand)[stage], rounded)
    if stage == 2:
        if rounded:
            products.round_left(room.left[long], room.x[long])
        else:
            _blend(room.left[long], 0.0, room.x[long], 1.0)
        products.multiply(room.x[long], room.x[:0], room.left[long, :side], room.polynomial_operand, rounded)
        return _offer(room.x_operand, room.x, long, rounded)
    out, factor = (room.polynomial, room.gram_operand) if stage else (room.gram, room.x_operand)
    products.multiply(out[short], out[:0], factor[:, short].T, factor, rounded)
    if stage:
        _blend(out[short], QUADRATIC, room.gram[short], LINEAR)
        for row in range(short.start, short.stop):
            out[row, row] += CONSTANT
    return _offer(room.polynomial_operand if stage else room.gram_operand, out, short, rounded)


@kernel(
    OUT,
    MATRIX,
    OUT,
    ROOM,
    STRIDE,
    types.boolean,
    array(types.int64, 2, writes=True),
    types.int64,
    types.int64,
    checked=False,
)
def step(
    weights: Floats,
    gradient: Floats,
    momentum: Floats,
    room: MuonRoom,
    stride: Stride,
    rounded: bool,
    counts: Numbers,
    place: int,
    first_phase: int,
) -> int:
    """Do this sharer's part from `first_phase` on. Returns the phase to go on from if a meeting is not yet complete."""
    x, side, is_wide = room.x, len(room.gram), len(room.wide) > 0
    direction, stored = room.wide if is_wide else x, _own_rows(len(weights), place, len(counts))
    long, short = _own_rows(len(x), place, len(counts)), _own_rows(side, place, len(counts))
    for phase in range(first_phase, MUON_PHASES - 1):
        if phase == 0:
            _look_ahead(direction[stored], room.row_squares[0, stored], momentum[stored], gradient[stored], stride)
        elif phase == 1:
            squares = 0.0
            for row in range(len(weights)):
                squares += room.row_squares[0, row]
            if is_wide:
                products.transpose_into(x[long], direction[:, long])
            _blend(x[long], 1 / math.sqrt(squares) if squares else 0.0, x[long], 0.0)
            _offer(room.x_operand, x, long, rounded)
        else:
            _iterate(room, (phase - 2) % 3, long, short, rounded)
        if is_wide and phase == MUON_PHASES - 2:
            products.transpose_into(direction[:, long], x[long, :side])
        if len(counts) > 1 and not meet(counts, place):
            return phase + 1
    _blend(weights[stored], stride.shrink, direction[stored], -stride.rate)
    return MUON_PHASES
