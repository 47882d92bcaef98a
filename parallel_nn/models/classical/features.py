"""Where the features lie and how far they spread."""

import numpy as np

from parallel_nn.models.patterns import Array, Patterns
from parallel_nn.models.tiles import spans

SAMPLE = 1024
FLAG_WIDTH = 3
"""Within its range, a feature of two values varies about three times as much as a measurement, and would drown it."""


def sample(patterns: Patterns) -> Array:
    """Evenly spaced patterns, (at most SAMPLE, features)."""
    return patterns.select(slice(None, None, -(-len(patterns) // SAMPLE))).flat()


def centre(patterns: Patterns) -> Array:
    """A point (features,) amid the patterns. Measuring from it keeps the digits that a large offset would cost.

    It equals a constant feature exactly, which a mean need not.
    """
    rows = sample(patterns)
    return np.clip(rows.mean(axis=0, dtype=np.float64), rows.min(axis=0), rows.max(axis=0))


def ranges(patterns: Patterns) -> Array:
    """The unit of each feature, (features,): its largest value less its smallest.

    A constant feature gets the widest range. A flag among other features gets FLAG_WIDTH times its own.
    """
    blocks = (patterns.select(span).flat() for span in spans(len(patterns), int(np.prod(patterns.shape)), 2**19))
    lows, highs = zip(*((block.min(axis=0), block.max(axis=0)) for block in blocks), strict=True)
    low, high, rows = np.min(lows, axis=0), np.max(highs, axis=0), sample(patterns)
    widths, flags = np.subtract(high, low, dtype=np.float64), ((rows == low) | (rows == high)).all(axis=0)
    return np.where(widths > 0, widths * np.where(flags & ~flags.all(), FLAG_WIDTH, 1), widths.max() or 1.0)


def measured(rows: Array, origin: Array) -> Array:
    """rows - origin in float64. Converting first is faster than NumPy's subtraction of mixed types."""
    if rows.dtype == np.float64:
        return rows - origin
    values = rows.astype(np.float64)
    values -= origin
    return values


def class_runs(labels: Array) -> list[tuple[int, slice]]:
    """Each class that occurs in sorted labels, with where it lies."""
    counts = np.bincount(labels).tolist()
    ends = np.cumsum(counts).tolist()
    return [(k, slice(end - count, end)) for k, (count, end) in enumerate(zip(counts, ends, strict=True)) if count]
