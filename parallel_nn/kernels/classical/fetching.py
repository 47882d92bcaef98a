"""Asking for picked rows ahead of their use."""

import numpy as np
from numpy.typing import NDArray

from parallel_nn.kernels.compiler import helper
from parallel_nn.kernels.simd.memory import LINE, Numbers
from parallel_nn.kernels.simd.vector import prefetch

FETCHED = 1024
"""Bytes of a row after which the CPU has caught on."""


@helper
def fetch_row(x: NDArray[np.uint8], picks: Numbers, place: int) -> None:
    """Picked rows lie apart, where the CPU does not look ahead by itself."""
    if place < len(picks):
        for at in range(0, min(x.shape[1], FETCHED), LINE):
            prefetch(x, picks[place], at)
