"""Bipolar patterns as bits, and their exact products: a . b = length - 2 popcount(a XOR b).

A pattern is a row of uint64 words, +1 being a set bit, lowest bit first, padded with zeros. Products take their
operands in panels (panel, word, 16): the same word of 16 neighbouring bit strings fills two cache lines.
"""

import numpy as np
from numba import boolean, float64, int16, int32, int64, intp, uint8, uint64
from numpy.typing import NDArray

from parallel_nn.kernels.compiler import array, helper, kernel
from parallel_nn.kernels.simd.bit_vector import COLUMNS, ROWS, bytes_above, count_differences
from parallel_nn.kernels.simd.memory import WIDTH

DEPTH = 128
"""Words of two panels that lie in the first-level cache together."""
BAND_BYTES = 2**18
"""Panels of this size in all stay in the second-level cache while the other operand streams past."""
SQUARE = 32


@kernel(array(uint8, 2), array(int64, 1), uint8, array(uint64, 2, writes=True), array(float64, 2, writes=True))
def pack(
    x: NDArray[np.uint8], picks: NDArray[np.int64], flip: int, bits: NDArray[np.uint64], extremes: NDArray[np.float64]
) -> None:
    """Rows `picks` of x as bits, and each one's (least, greatest) value. `flip` is 128 for int8 and 0 for uint8.

    A row with values on both sides of zero, or with one value only, is cut at zero, and any other at mid-range.
    """
    neurons = x.shape[1]
    for number in range(len(picks)):
        row = x[picks[number]]
        least, greatest = uint8(255), uint8(0)
        for neuron in range(neurons):
            value = uint8(row[neuron] ^ flip)
            least, greatest = min(least, value), max(greatest, value)
        cut = flip if least < flip < greatest or least == greatest else uint8((least + greatest) // 2)
        for word in range(neurons // 64):
            bits[number, word] = bytes_above(x, picks[number], 64 * word, flip, cut)
        if neurons % 64:
            last = uint64(0)
            for bit in range(neurons % 64):
                last |= uint64(uint8(row[neurons // 64 * 64 + bit] ^ flip) > cut) << uint64(bit)
            bits[number, neurons // 64] = last
        extremes[number, 0], extremes[number, 1] = float64(least) - flip, float64(greatest) - flip


@helper
def _swap_corners(square: NDArray[np.uint64], half: int, mask: np.uint64) -> None:
    """One round of a 64 x 64 bit transposition, on WIDTH squares side by side."""
    for start in range(0, 64, 2 * half):
        for row in range(start, start + half):
            upper, lower = square[row], square[row + half]
            for lane in range(WIDTH):
                differences = ((upper[lane] >> uint64(half)) ^ lower[lane]) & mask
                upper[lane] ^= differences << uint64(half)
                lower[lane] ^= differences


@kernel(array(uint64, 2), array(uint64, 3, writes=True), array(uint64, 2, writes=True))
def transpose(bits: NDArray[np.uint64], panels: NDArray[np.uint64], square: NDArray[np.uint64]) -> None:
    """Patterns (P, words) into panels (4 words, ceil(P / 64), 16) of each neuron's P bits. square: (64, 16)."""
    for group in range(panels.shape[1]):
        count = min(64, len(bits) - 64 * group)
        for first in range(0, bits.shape[1], WIDTH):
            lanes = min(WIDTH, bits.shape[1] - first)
            for row in range(64):
                for lane in range(lanes):
                    square[row, lane] = bits[64 * group + row, first + lane] if row < count else uint64(0)
            half, mask = 32, uint64(0xFFFFFFFF)
            while half:
                _swap_corners(square, half, mask)
                half //= 2
                mask ^= mask << uint64(half)
            for lane in range(lanes):
                for quarter in range(4):
                    for neuron in range(WIDTH):
                        panels[4 * (first + lane) + quarter, group, neuron] = square[WIDTH * quarter + neuron, lane]


@helper
def _differences(left: NDArray[np.uint64], right: NDArray[np.uint64], counts: NDArray[np.int64]) -> None:
    for i in range(WIDTH):
        for j in range(WIDTH):
            counts[i, j] = 0
    for first in range(0, len(left), DEPTH):
        for i in range(0, WIDTH, ROWS):
            for j in range(0, WIDTH, COLUMNS):
                count_differences(counts, left, right, (i, j), (first, min(first + DEPTH, len(left))))


@kernel(array(uint64, 3), array(uint64, 3), intp, boolean, array(int32, 2, writes=True), array(int64, 2, writes=True))
def products(
    left: NDArray[np.uint64],
    right: NDArray[np.uint64],
    length: int,
    upper: bool,
    out: NDArray[np.int32],
    counts: NDArray[np.int64],
) -> None:
    """out[i, j] = left string i . right string j, for whole panels. `upper` skips those below the diagonal."""
    band = max(4, BAND_BYTES // (8 * WIDTH * max(1, left.shape[1])))
    for first in range(0, len(right), band):
        for row in range(len(left)):
            for column in range(max(first, row) if upper else first, min(first + band, len(right))):
                _differences(left[row], right[column], counts)
                for i in range(WIDTH):
                    line = out[WIDTH * row + i][WIDTH * column :]
                    for j in range(WIDTH):
                        line[j] = length - 2 * counts[i, j]


@helper
def _mirror(slab: NDArray[np.int32], matrix: NDArray[np.signedinteger], first: int) -> None:
    size = len(matrix) - first
    for top in range(0, min(len(slab), size), SQUARE):
        height = min(SQUARE, len(slab) - top, size - top)
        for i in range(top, top + height):
            source, line = slab[i][i:], matrix[first + i][first + i :]
            for j in range(len(line)):
                line[j] = source[j]
            line[0] = 0
        for j in range(top + 1, size):
            line = matrix[first + j][first + top :]
            for i in range(min(height, j - top)):
                line[i] = slab[np.uintp(top + i), np.uintp(j)]


@kernel(array(int32, 2), array(int16, 2, writes=True), intp)
def mirror_int16(slab: NDArray[np.int32], matrix: NDArray[np.int16], first: int) -> None:
    """Copy what lies above a slab's diagonal to matrix[first:, first:], and its mirror image. The diagonal is zero."""
    _mirror(slab, matrix, first)


@kernel(array(int32, 2), array(int32, 2, writes=True), intp)
def mirror_int32(slab: NDArray[np.int32], matrix: NDArray[np.int32], first: int) -> None:
    """As `mirror_int16`."""
    _mirror(slab, matrix, first)
