"""Bilinear resizing of grey images, across and then down, to Pillow's bits in a fraction of its instructions.

Both passes are sums of whole rows, which vectorise; the pass along the rows runs on the transposed image.
"""

import numpy as np
from numba import int32, uint8
from numpy.typing import NDArray

from parallel_nn.kernels.compiler import array, helper, kernel

_FRACTION_BITS = 22


@helper
def _transpose(source: NDArray[np.uint8], out: NDArray[np.uint8]) -> None:
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            out[row, column] = source[column, row]


@helper
def _mix_rows(source: NDArray[np.uint8], out: NDArray[np.uint8], sums: NDArray[np.int32]) -> None:
    """Each row of `out` is a mean of rows of `source` under a triangle, which widens when the image shrinks."""
    scale = len(source) / len(out)
    reach = max(scale, 1.0)
    for row in range(len(out)):
        centre = (row + 0.5) * scale
        first, end = max(int(centre - reach + 0.5), 0), min(int(centre + reach + 0.5), len(source))
        total = 0.0
        for tap in range(first, end):
            total += _triangle(tap, centre, reach)
        for column in range(out.shape[1]):
            sums[column] = 1 << (_FRACTION_BITS - 1)
        for tap in range(first, end):
            weight = int32(0.5 + _triangle(tap, centre, reach) / total * (1 << _FRACTION_BITS))
            for column in range(out.shape[1]):
                sums[column] += weight * int32(source[tap, column])
        for column in range(out.shape[1]):
            out[row, column] = min(sums[column] >> _FRACTION_BITS, 255)


@helper
def _triangle(tap: int, centre: float, reach: float) -> float:
    return max(0.0, 1.0 - abs((tap - centre + 0.5) * (1.0 / reach)))


@kernel(array(uint8, 2), *[array(uint8, 2, writes=True)] * 4, array(int32, 1, writes=True))
def _resize(
    source: NDArray[np.uint8],
    turned: NDArray[np.uint8],
    stretched: NDArray[np.uint8],
    upright: NDArray[np.uint8],
    out: NDArray[np.uint8],
    sums: NDArray[np.int32],
) -> None:
    _transpose(source, turned)
    _mix_rows(turned, stretched, sums)
    _transpose(stretched, upright)
    _mix_rows(upright, out, sums)


def resize(source: np.ndarray, out: np.ndarray) -> None:
    """Stretch one uint8 image (height, width) to fill another. Both are C-contiguous."""
    height, width = len(source), out.shape[1]
    turned = np.empty(source.shape[::-1], np.uint8)
    stretched, upright = np.empty((width, height), np.uint8), np.empty((height, width), np.uint8)
    _resize(source, turned, stretched, upright, out, np.empty(max(height, width), np.int32))
