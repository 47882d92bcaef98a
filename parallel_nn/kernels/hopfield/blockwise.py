"""The asynchronous updates of `settling`, for factors so wide that their products belong on the register tile.

A sweep takes BLOCK neurons at a time. Their fields are one matrix product with the probes' overlaps. Then each probe
visits them in order: a flip corrects the block's other fields by a row of W, and the overlaps by a row of `right`.
"""

import numpy as np
from numba import types
from numpy.typing import NDArray

from parallel_nn.kernels.compiler import array, helper, kernel
from parallel_nn.kernels.simd import products
from parallel_nn.kernels.simd.bit_vector import less_bits
from parallel_nn.kernels.simd.memory import WIDTH, Floats, Numbers
from parallel_nn.kernels.simd.vector import fma, if_less, load, popcount, store, subtract

BLOCK = 4 * WIDTH
UP, DOWN = 1, 255
"""The int8 spins +1 and -1, as the bytes that a vector loads."""
Bytes = NDArray[np.uint8]
_STACK, _MATRIX = array(types.float32, 3), array(types.float32, 2, writes=True)
_NUMBERS, _ROOM = array(types.int64, 1), array(types.int64, 1, writes=True)


@helper
def _opposed(fields: Floats, spins: Bytes, probe: int, first: int, limits: Floats) -> np.uint64:
    """A bit for each of the block's spins that opposes its field, less its own share of that."""
    found = np.uint64(0)
    for at in range(0, BLOCK, WIDTH):
        field = subtract(load(fields, probe, at), load(limits, 1, at))
        along = if_less(load(spins, probe, first + at), DOWN, field, subtract(0.0, field))
        found |= less_bits(along, load(limits, 0, at)) << np.uint64(at)
    return found


@helper
def _visit(
    fields: Floats, spins: Bytes, probe: int, first: int, within: Floats, limits: Floats, flipped: Numbers
) -> int:
    """Update one probe's spins of a block in order. Lists the places that flipped, and returns their number."""
    count, one, opposed = 0, np.uint64(1), _opposed(fields, spins, probe, first, limits)
    while opposed:
        visited = opposed ^ (opposed - one)  # up to the lowest set bit
        place = np.int64(popcount(visited)) - 1
        change = np.float32(-2 * np.int8(spins[probe, first + place]))
        for at in range(0, BLOCK, WIDTH):
            store(fields, probe, at, fma(change, load(within, place, at), load(fields, probe, at)))
        flipped[count], count = place, count + 1
        opposed = _opposed(fields, spins, probe, first, limits) & ~visited
    for place in flipped[:count]:
        spins[probe, first + place] ^= UP ^ DOWN
    return count


@helper
def _follow(overlaps: Floats, probe: int, right: Floats, neurons: Numbers, spins: Bytes, flipped: Numbers) -> None:
    """Add each flipped neuron's row of `right`, times its change, to a probe's overlaps; two rows in a pass."""
    for pair in range(0, len(flipped), 2):
        first, second = flipped[pair], flipped[min(pair + 1, len(flipped) - 1)]
        one, other = np.float32(2 * np.int8(spins[first])), np.float32(2 * np.int8(spins[second]) * (second != first))
        row, other_row = neurons[first], neurons[second]
        for at in range(0, overlaps.shape[1], WIDTH):
            moved = fma(one, load(right, row, at), load(overlaps, probe, at))
            store(overlaps, probe, at, fma(other, load(right, other_row, at), moved))


@kernel(
    array(types.uint8, 2, "A", writes=True), _MATRIX, _STACK, _STACK, _STACK, products.MATRIX, _NUMBERS, _MATRIX, _ROOM
)
def sweep(
    spins: Bytes,
    overlaps: Floats,
    left: Floats,
    within: Floats,
    limits: Floats,
    right: Floats,
    order: Numbers,
    fields: Floats,
    flipped: Numbers,
) -> None:
    """Visit some blocks for the probes `spins` (n, blocks x BLOCK), whose columns are the neurons `order`.

    overlaps: (n, K). For each block, left: (K, BLOCK); within: (BLOCK, BLOCK); limits: own - tolerance above the
    thresholds, (2, BLOCK), and zeros for neurons that only fill it up. `fields` (n, BLOCK) and `flipped` are room.
    """
    for block in range(len(left)):
        products.multiply(fields, fields[:0], overlaps, left[block], False)
        first = block * BLOCK
        for probe in range(len(spins)):
            count = _visit(fields, spins, probe, first, within[block], limits[block], flipped)
            if count:
                _follow(overlaps, probe, right, order[first:], spins[probe, first:], flipped[:count])
