"""Buffers as the kernels want them."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.float32]
Numbers = NDArray[np.int64]

LINE = 64
WIDTH = 16
"""The float32 values in a vector and in a cache line, on every CPU."""


def aligned(shape: tuple[int, ...], dtype: DTypeLike = np.float32, *, cleared: bool = True) -> NDArray[Any]:
    """Zeros, or else any values, that start on a cache line: a load that straddles two costs double."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = (np.zeros if cleared else np.empty)(size + LINE, np.uint8)
    start = -room.ctypes.data % LINE
    return room[start : start + size].view(dtype).reshape(shape)


def padded(columns: int) -> int:
    """Columns rounded up to whole vectors."""
    return -(-columns // WIDTH) * WIDTH


def pitch(columns: int) -> int:
    """A row length for that many columns which keeps a tall strip of them from crowding into a few cache sets."""
    whole = padded(columns)
    return whole + WIDTH if whole >= 256 and whole % 128 == 0 else whole


def odd_pitch(columns: int) -> int:
    """A row length with at least one vector to spare. It is an odd number of cache lines, so a tall strip of such rows
    falls into every cache set in turn."""
    return (padded(columns) // WIDTH + 1 | 1) * WIDTH


def matrix(rows: int, columns: int) -> Floats:
    """Aligned zeros, padded to whole vectors, whose rows are an `odd_pitch` apart."""
    return aligned((rows, odd_pitch(columns)))[:, : padded(columns)]
