"""Gaps in recordings and series, filled from their neighbours in time."""

import numpy as np

from parallel_nn.models.patterns import Array


def bridged(values: Array, starts: Array) -> Array:
    """Steps of recordings with each gap filled by the value before it or, at a recording's start, the one after."""
    values = carried_forward(values, starts)
    return carried_forward(values[::-1], len(values) - starts[::-1])[::-1]


def carried_forward(values: Array, starts: Array) -> Array:
    """Steps (rows, columns) with each gap filled by the last value before it in its recording, if there is one."""
    missing = np.isnan(values)
    if not missing.any():
        return values
    missing[starts[:-1]] = False
    source = np.maximum.accumulate(np.where(missing, 0, np.arange(len(values))[:, None]), axis=0)
    return np.take_along_axis(values, source, axis=0)
