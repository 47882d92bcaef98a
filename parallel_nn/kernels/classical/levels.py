"""The bytes behind 8-bit values that were divided by 255, as images often are."""

import numpy as np
from numba import types
from numpy.typing import NDArray

from parallel_nn.kernels.compiler import array, helper, kernel

_BYTES, _PICKS = array(types.uint8, 2, writes=True), array(types.int64, 1)


@helper
def _recover(out: NDArray[np.uint8], x: NDArray[np.floating], picks: NDArray[np.int64], tolerance: float) -> bool:
    for i in range(len(picks)):
        row, levels, strays = x[picks[i]], out[i], 0
        for j in range(len(row)):
            scaled = 255 * np.float64(row[j])
            level = min(max(np.rint(scaled), 0.0), 255.0)
            strays += int(abs(scaled - level) > tolerance * level)
            levels[j] = np.int32(level)
        if strays:
            return False
    return True


@kernel(_BYTES, array(types.float32, 2), _PICKS)
def from_float32(out: NDArray[np.uint8], x: NDArray[np.float32], picks: NDArray[np.int64]) -> bool:
    """Fill `out` with 255 times the picked rows, if every value is a byte over 255 to within two roundings."""
    return _recover(out, x, picks, 2.0**-22)


@kernel(_BYTES, array(types.float64, 2), _PICKS)
def from_float64(out: NDArray[np.uint8], x: NDArray[np.float64], picks: NDArray[np.int64]) -> bool:
    return _recover(out, x, picks, 2.0**-51)
