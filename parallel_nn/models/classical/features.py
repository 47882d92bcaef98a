"""Where the features lie and how far they spread."""

import numpy as np

from parallel_nn.models.patterns import Array, Patterns

SAMPLE = 1024


def sample(patterns: Patterns) -> Array:
    """Evenly spaced patterns, (at most SAMPLE, features)."""
    return patterns.select(slice(None, None, -(-len(patterns) // SAMPLE))).flat()


def centre(patterns: Patterns) -> Array:
    """A point (features,) amid the patterns. Measuring from it keeps the digits that a large offset would cost.

    It equals a constant feature exactly, which a mean need not.
    """
    rows = sample(patterns)
    return np.clip(rows.mean(axis=0, dtype=np.float64), rows.min(axis=0), rows.max(axis=0))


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
