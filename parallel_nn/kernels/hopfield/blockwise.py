"""The asynchronous updates of `settling`, for factors so wide that their products belong on the register tile.

A sweep takes BLOCK neurons at a time. Their fields are one matrix product with the probes' overlaps. Then each probe
visits them in order: a flip corrects the block's other fields by a row of W, and the overlaps by a row of `right`.
"""

import numpy as np
from numba import types
from numpy.typing import NDArray

from parallel_nn.kernels.compiler import array, helper, kernel
from parallel_nn.kernels.simd import products
from parallel_nn.kernels.simd.memory import WIDTH, Floats, Numbers
from parallel_nn.kernels.simd.vector import fma, load, prefetch, store

BLOCK = 4 * WIDTH
_STACK, _MATRIX = array(types.float32, 3), array(types.float32, 2, writes=True)
_NUMBERS, _ROOM = array(types.int64, 1), array(types.int64, 1, writes=True)


@helper
def _visit(
    fields: Floats, probe: int, spins: NDArray[np.int8], within: Floats, limits: Floats, flipped: Numbers
) -> int:
    """Update one probe's spins of a block, and list the places that flipped."""
    own, thresholds, line, opposed = limits[0], limits[1], fields[probe], 0
    for place in range(len(spins)):
        opposed |= int((line[place] - thresholds[place]) * np.float32(spins[place]) < own[place])
    count = 0
    for place in range(len(spins) if opposed else 0):
        if (line[place] - thresholds[place]) * np.float32(spins[place]) < own[place]:
            spins[place] = -spins[place]
            flipped[count], count = place, count + 1
            for at in range(0, BLOCK, WIDTH):
                store(fields, probe, at, fma(2 * spins[place], load(within, place, at), load(fields, probe, at)))
    return count


@helper
def _follow(overlaps: Floats, probe: int, right: Floats, neurons: Numbers, spins: NDArray, flipped: Numbers) -> None:
    """Add each flipped neuron's row of `right`, times its change, to a probe's overlaps; two rows in a pass."""
    for pair in range(0, len(flipped), 2):
        first, second = flipped[pair], flipped[min(pair + 1, len(flipped) - 1)]
        one, other = np.float32(2 * spins[first]), np.float32(2 * spins[second] * (second != first))
        row, other_row = neurons[first], neurons[second]
        for at in range(0, overlaps.shape[1], WIDTH):
            moved = fma(one, load(right, row, at), load(overlaps, probe, at))
            store(overlaps, probe, at, fma(other, load(right, other_row, at), moved))


@kernel(
    array(types.int8, 2, writes=True),
    _MATRIX,
    _STACK,
    _STACK,
    _STACK,
    array(types.float32, 2),
    _NUMBERS,
    _MATRIX,
    _ROOM,
)
def sweep(
    spins: NDArray[np.int8],
    overlaps: Floats,
    left: Floats,
    within: Floats,
    limits: Floats,
    right: Floats,
    order: Numbers,
    fields: Floats,
    flipped: Numbers,
) -> None:
    """One sweep of the probes `spins` (n, N), whose neurons are in the sweep's order, and of their `overlaps` (n, K).

    For each block, left: (K, BLOCK); within: (BLOCK, BLOCK); limits: own - tolerance above the thresholds, (2, BLOCK).
    `fields` (n, BLOCK) and `flipped` (BLOCK,) are room to work in.
    """
    for block in range(len(left)):
        products.multiply(fields, fields[:0], overlaps, left[block], False)
        span = slice(block * BLOCK, (block + 1) * BLOCK)
        for probe in range(len(spins)):
            own = spins[probe][span]
            count = _visit(fields, probe, own, within[block], limits[block], flipped)
            for place in flipped[:count]:
                prefetch(right, order[span][place], 0)
            _follow(overlaps, probe, right, order[span], own, flipped[:count])
