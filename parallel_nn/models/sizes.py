"""The sizes that a model can work with: of its memory, of its scores and of its inputs."""

import numpy as np

from parallel_nn.models.patterns import Array
from parallel_nn.resources.memory import GB, total_bytes

SCORES_AT_ONCE = 2**20
"""A table of patterns by classes is made in pieces of about this many values, however many classes there are."""
FAINT = 1e-30
"""Inputs below this are amplified. Further down float32 loses them, and below 1e-154 float64 loses their squares."""


def memory_limit(gigabytes: float | None) -> float:
    """The bytes that a rank may give to weights: what the user allows, or else 4 GB or half of what it can have."""
    return min(4 * GB, total_bytes() / 2) if gigabytes is None else gigabytes * GB


def gains_for(sizes: Array) -> Array:
    """For each faint size, the power of two that takes it to between 1/16 and 1/8; 1 for any other, and for zero.

    A power of two changes no digit. The result's range stays under 1, as that of the faint values was.
    """
    exponents = np.minimum(-3 - np.frexp(sizes)[1], np.finfo(float).maxexp - 1)
    return np.ldexp(1.0, np.where((sizes > 0) & (sizes < FAINT), exponents, 0))
