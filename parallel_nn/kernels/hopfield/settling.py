"""Asynchronous Hopfield updates, for 32 probes at once: each vector element is a probe, and all visit the same neuron.

The weights come as W = left right^T - diag(own), with left and right (N, K). A probe's K overlaps right^T s stay in
the first-level cache; a field is K multiply-adds, and so is a flip. Without `right`, `left` is W itself and the
overlaps are the state. No element depends on another, so a probe's bits do not depend on its neighbours or the CPU.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import float32, int8, int32, int64, intp
from numba.types import NamedTuple as Record
from numba.types import NamedUniTuple
from numpy.typing import NDArray

from parallel_nn.kernels.compiler import array, helper, kernel
from parallel_nn.kernels.simd import products
from parallel_nn.kernels.simd.bit_vector import any_nonzero
from parallel_nn.kernels.simd.memory import WIDTH, Floats
from parallel_nn.kernels.simd.vector import (
    add,
    element,
    fill,
    fma,
    if_less,
    load,
    multiply,
    store,
    subtract,
    transpose_square,
)

GROUP = 2 * WIDTH
"""Probes that settle together: a front and a back vector of them."""
Vector = Any
"""WIDTH floats in a register, which only compiled code can hold."""


class Network(NamedTuple):
    left: Floats
    right: Floats
    """(N, K), or (0, 0) where `left` is W itself."""
    own: Floats
    thresholds: Floats
    order: NDArray[np.int64]
    """The order in which a sweep visits the neurons."""
    tolerance: np.float32
    """The largest field that counts as zero."""


class Buffers(NamedTuple):
    """Zeros to work in, with N padded to whole vectors and K to fours."""

    rows: Floats
    """(GROUP, N): probes on their way into and out of `spins`."""
    spins: Floats
    """(N, GROUP)"""
    overlaps: Floats
    """(K, GROUP)"""
    jolts: Floats
    """(N, GROUP): the noise in the fields. It has no rows if there is none."""


@helper
def _transpose(out: Floats, source: Floats, rows: int, columns: int) -> None:
    for row in range(0, rows, WIDTH):
        for column in range(0, columns, WIDTH):
            transpose_square(out, source, row, column)


@helper
def _gather(source: NDArray[np.number], picks: NDArray[np.int64], rows: Floats, out: Floats) -> None:
    """out[i, lane] = source[picks[lane], i], through the buffer `rows`. Spare lanes repeat the last probe."""
    for lane in range(GROUP):
        line, values = rows[lane], source[picks[min(lane, len(picks) - 1)]]
        for neuron in range(len(values)):
            line[neuron] = values[neuron]
    _transpose(out, rows, GROUP, len(out))


@helper
def _scatter(spins: Floats, picks: NDArray[np.int64], rows: Floats, states: NDArray[np.int8]) -> None:
    _transpose(rows, spins, len(spins), GROUP)
    for lane in range(len(picks)):
        line, values = rows[lane], states[picks[lane]]
        for neuron in range(len(values)):
            values[neuron] = int8(line[neuron])


@helper
def _fields(weights: Floats, overlaps: Floats) -> tuple[Vector, Vector]:
    """weights . overlaps for both halves of the group. Odd and even terms go apart, to hide the latency."""
    a = b = c = d = fill(0)
    for pair in range(len(weights) // 2):
        k = 2 * pair
        a, b = fma(weights[k], load(overlaps, k, 0), a), fma(weights[k], load(overlaps, k, WIDTH), b)
        c, d = fma(weights[k + 1], load(overlaps, k + 1, 0), c), fma(weights[k + 1], load(overlaps, k + 1, WIDTH), d)
    return add(a, c), add(b, d)


@helper
def _moved(overlaps: Floats, k: int, half: int, weight: np.float32, change: Vector) -> Vector:
    values = fma(weight, change, load(overlaps, k, half))
    store(overlaps, k, half, values)
    return values


@helper
def _fields_after(
    weights: Floats, overlaps: Floats, flipped: Floats, front: Vector, back: Vector
) -> tuple[Vector, Vector]:
    """As `_fields`, while adding the last neuron's changes times its row `flipped` to the overlaps in the same pass."""
    a = b = c = d = fill(0)
    for pair in range(len(weights) // 2):
        k = 2 * pair
        even, odd, even_weight, odd_weight = flipped[k], flipped[k + 1], weights[k], weights[k + 1]
        a = fma(even_weight, _moved(overlaps, k, 0, even, front), a)
        b = fma(even_weight, _moved(overlaps, k, WIDTH, even, back), b)
        c = fma(odd_weight, _moved(overlaps, k + 1, 0, odd, front), c)
        d = fma(odd_weight, _moved(overlaps, k + 1, WIDTH, odd, back), d)
    return add(a, c), add(b, d)


@helper
def _flip(spins: Floats, neuron: int, half: int, field: Vector, own: np.float32, tolerance: np.float32) -> Vector:
    """Turn the spins that oppose their field, less their own share of it. Returns their change."""
    spin = load(spins, neuron, half)
    change = if_less(multiply(spin, fma(-own, spin, field)), -tolerance, multiply(spin, -2), 0)
    store(spins, neuron, half, add(spin, change))
    return change


@helper
def _sweep(network: Network, sweeps: int, spins: Floats, overlaps: Floats, jolts: Floats) -> tuple[Vector, Vector]:
    """Update until nothing moves. Returns each probe's last sweep with a flip, for both halves of the group."""
    left, right, own, thresholds, order, tolerance = network
    front = back = front_last = back_last = fill(0)
    pending, quiet = -1, 0
    for sweep in range(1, sweeps + 1):
        for neuron in order:
            if pending < 0:
                a, b = _fields(left[neuron], overlaps)
            else:
                a, b = _fields_after(left[neuron], overlaps, right[pending], front, back)
            if len(jolts):
                a, b = add(a, load(jolts, neuron, 0)), add(b, load(jolts, neuron, WIDTH))
            front = _flip(spins, neuron, 0, subtract(a, thresholds[neuron]), own[neuron], tolerance)
            back = _flip(spins, neuron, WIDTH, subtract(b, thresholds[neuron]), own[neuron], tolerance)
            pending, quiet = -1, quiet + 1
            if any_nonzero(front) | any_nonzero(back):
                pending, quiet = neuron if len(right) else -1, 0
                front_last = if_less(0, multiply(front, front), sweep, front_last)
                back_last = if_less(0, multiply(back, back), sweep, back_last)
            elif quiet == len(order):
                return front_last, back_last
    return front_last, back_last


# numba converts nothing inside a named tuple, so its arrays are declared as they come: writable.
_MATRIX, _VECTOR = array(float32, 2, writes=True), array(float32, 1, writes=True)


@kernel(
    Record((_MATRIX, _MATRIX, _VECTOR, _VECTOR, array(int64, 1, writes=True), float32), Network),
    array(int8, 2, writes=True),
    array(float32, 2),
    array(int64, 1),
    intp,
    array(int32, 1, writes=True),
    NamedUniTuple(_MATRIX, 4, Buffers),
)
def settle(
    network: Network,
    states: NDArray[np.int8],
    noise: Floats,
    picks: NDArray[np.int64],
    sweeps: int,
    last: NDArray[np.int32],
    buffers: Buffers,
) -> None:
    """Give the rows `picks` of `states` up to `sweeps` sweeps; last[n] is the n-th one's last with a flip, or 0.

    noise: added to the fields, shaped like `states`; or without rows.
    """
    rows, spins, overlaps, jolts = buffers
    right = network.right
    for start in range(0, len(picks), GROUP):
        group = picks[start : start + GROUP]
        _gather(states, group, rows, spins)
        if len(noise):
            _gather(noise, group, rows, jolts)
        if len(right):
            products.multiply(overlaps[: right.shape[1]], overlaps[:0], right.T, spins, False)
        front, back = _sweep(network, sweeps, spins, overlaps if len(right) else spins, jolts)
        _scatter(spins, group, rows, states)
        for lane in range(len(group)):
            last[start + lane] = element(front, lane) if lane < WIDTH else element(back, lane - WIDTH)
